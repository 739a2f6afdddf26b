//! Working directories, as URIs.

use std::collections::HashSet;
use std::fmt;
use std::iter;
use std::path::Path;
use std::str::FromStr;

use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use validator::ValidationError;

use super::link::RESERVED;
use crate::{InvalidValue, ProviderId, limits};

const PATH: &AsciiSet = &RESERVED.remove(b'/').remove(b':');

/// The URI of a working directory, such as `file:///srv/shop`.
///
/// A transcript may come from another operating system, so a path's style is detected from its
/// text. `file:` URIs are normalised, so equal folders compare as equal strings.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FolderUri(String);

impl FolderUri {
    /// Parses an absolute path (POSIX, drive letter or UNC) or a URI.
    pub fn parse(text: &str) -> Result<Self, InvalidValue> {
        let uri = if let Some(rest) = text.strip_prefix("file://") {
            let rest = percent_decode_str(rest).decode_utf8_lossy();
            let (host, path) = rest.split_once('/').unwrap_or((&rest, ""));
            file_uri(host, path)
        } else if let Some(path) = text.strip_prefix("file:/") {
            file_uri("", &percent_decode_str(path).decode_utf8_lossy())
        } else if let Some(path) = text.strip_prefix('/') {
            file_uri("", path)
        } else if let Some(path) = text.strip_prefix(r"\\?\").filter(|path| has_drive(path)) {
            file_uri("", &path.replace('\\', "/"))
        } else if let Some(share) = text.strip_prefix(r"\\") {
            let share = share.strip_prefix(r"?\UNC\").unwrap_or(share);
            let share = share.replace('\\', "/");
            let (host, path) = share.split_once('/').unwrap_or((&share, ""));
            file_uri(host, path)
        } else if has_drive(text) {
            file_uri("", &text.replace('\\', "/"))
        } else if has_scheme(text) {
            text.to_owned()
        } else {
            return Err(InvalidValue::new("a folder is an absolute path or a URI"));
        };
        if uri.len() as u64 > limits::URI_CHARS {
            let limit = limits::URI_CHARS;
            let rule = format!("a folder's URI has at most {limit} characters");
            return Err(InvalidValue::new(rule));
        }
        Ok(Self(uri))
    }

    /// The URI as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The folder for display: a path for a `file:` URI, and otherwise the URI.
    pub fn display_path(&self) -> String {
        let Some(rest) = self.0.strip_prefix("file://") else {
            return self.0.clone();
        };
        let rest = percent_decode_str(rest).decode_utf8_lossy();
        match rest.strip_prefix('/') {
            Some(path) if has_drive(path) => path.replace('/', r"\"),
            Some(_) => rest.into_owned(),
            None => format!(r"\\{}", rest.replace('/', r"\")),
        }
    }

    /// The last part of the folder's path, by which lists name a project.
    pub fn name(&self) -> String {
        let path = self.display_path();
        let name = path.rsplit(['/', '\\']).find(|name| !name.is_empty());
        name.unwrap_or(&path).to_owned()
    }

    /// Whether this folder is `other` or a descendant of `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        let other = other.0.trim_end_matches('/');
        self.ancestors().any(|folder| folder == other)
    }

    /// The URIs of this folder and its ancestors, innermost first, without trailing slashes.
    #[doc(hidden)]
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        let root = self.0.find("://").map_or(0, |at| at + "://".len());
        iter::successors(Some(self.0.trim_end_matches('/')), move |uri| {
            let at = uri.rfind('/').filter(|&at| at >= root)?;
            Some(uri[..at].trim_end_matches('/'))
        })
    }
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

fn has_scheme(text: &str) -> bool {
    text.split_once(":/")
        .is_some_and(|(scheme, _)| scheme.parse::<ProviderId>().is_ok())
        && !text.contains(char::is_control)
}

fn file_uri(host: &str, path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let mut path = segments.join("/");
    if has_drive(&path) {
        path[..1].make_ascii_lowercase();
    }
    let host = utf8_percent_encode(host, PATH);
    let path = utf8_percent_encode(&path, PATH);
    format!("file://{host}/{path}")
}

impl TryFrom<&Path> for FolderUri {
    type Error = InvalidValue;

    fn try_from(path: &Path) -> Result<Self, InvalidValue> {
        Self::parse(&path.to_string_lossy())
    }
}

impl FromStr for FolderUri {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        Self::parse(text)
    }
}

impl TryFrom<String> for FolderUri {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        Self::parse(&text)
    }
}

impl fmt::Display for FolderUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Checks that a list of folders is within the limit and has no duplicates.
pub(crate) fn check_working_directories(folders: &[FolderUri]) -> Result<(), ValidationError> {
    if folders.len() as u64 > limits::WORKING_DIRECTORIES {
        return Err(ValidationError::new("a session has at most 1,000 folders"));
    }
    if folders.len() > 1 && folders.iter().collect::<HashSet<_>>().len() < folders.len() {
        return Err(ValidationError::new("a folder is listed twice"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_normalised() {
        for (given, uri, path) in [
            ("/srv/shop/", "file:///srv/shop", "/srv/shop"),
            ("/srv//a/../b/.", "file:///srv/b", "/srv/b"),
            ("/", "file:///", "/"),
            ("file:/srv/a%20b", "file:///srv/a%20b", "/srv/a b"),
            ("/é #1%", "file:///%C3%A9%20%231%25", "/é #1%"),
            (r"C:\Work\app", "file:///c:/Work/app", r"c:\Work\app"),
            (r"\\?\C:\Work", "file:///c:/Work", r"c:\Work"),
            ("file:///C%3A/Work/", "file:///c:/Work", r"c:\Work"),
            (r"\\nas\code\a", "file://nas/code/a", r"\\nas\code\a"),
            (r"\\nas/../\code", "file://nas/code", r"\\nas\code"),
            ("ssh://box/app", "ssh://box/app", "ssh://box/app"),
        ] {
            let folder = FolderUri::parse(given).unwrap();
            assert_eq!((folder.as_str(), &*folder.display_path()), (uri, path));
            assert_eq!(FolderUri::parse(uri), Ok(folder));
        }
    }

    #[test]
    fn relative_and_overlong_paths_are_refused() {
        for text in ["", "shop", "./shop", &"/a".repeat(3000)] {
            assert!(FolderUri::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ancestors_end_at_the_root() {
        let ancestors = |text| {
            let folder = FolderUri::parse(text).unwrap();
            folder.ancestors().collect::<Vec<_>>().join(" ")
        };
        assert_eq!(ancestors("/a/b"), "file:///a/b file:///a file:");
        assert_eq!(ancestors("/"), "file:");
        assert_eq!(ancestors("ssh://box/app/"), "ssh://box/app ssh://box");
    }
}
