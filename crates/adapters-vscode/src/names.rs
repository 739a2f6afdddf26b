//! VS Code's URI formats, and the paths of the databases that the URIs refer to.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chatalog_domain::{ChatId, SessionUri};
use chatalog_sqlite_support::{Failure, Result};
use percent_encoding::percent_decode_str;

const CHAT: &str = "ahp-chat://";
const NEUTRAL: &str = "ahp-session:/";

/// A user data directory of VS Code.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Profile<'a>(pub(crate) &'a Path);

impl Profile<'_> {
    /// The canonical path, or `None` if the folder is not a profile.
    pub(crate) fn locate(self) -> Option<PathBuf> {
        let is_profile = self.central().is_file();
        is_profile.then(|| self.0.canonicalize().ok())?
    }

    pub(crate) fn central(self) -> PathBuf {
        self.0.join("User/globalStorage/agent-host.db")
    }

    pub(crate) fn folders(self) -> PathBuf {
        self.0.join("agentSessionData")
    }

    /// The database of the session or chat that VS Code calls `uri`.
    pub(crate) fn database(self, uri: &str) -> Result<PathBuf> {
        self.database_in(&folder_name(uri))
    }

    /// The database in a session's folder. Rejects a name that would escape `agentSessionData`.
    pub(crate) fn database_in(self, folder: &str) -> Result<PathBuf> {
        match folder {
            "" | "." | ".." => Err(Failure::Undecodable("the name of a session's folder")),
            _ => Ok(self.folders().join(folder).join("session.db")),
        }
    }
}

/// The folder name for a URI: its authority and path, with a hyphen for each UTF-16 unit that is
/// not allowed in a name.
pub(crate) fn folder_name(uri: &str) -> String {
    let rest = uri.split_once(':').map_or(uri, |(_, rest)| rest);
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let relative = rest.strip_prefix("//").or(rest.strip_prefix('/'));
    let decoded = percent_decode_str(relative.unwrap_or(rest)).decode_utf8_lossy();
    let is_kept = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let unit = |unit| {
        let kept = u8::try_from(unit).ok().filter(is_kept);
        kept.map_or('-', char::from)
    };
    decoded.encode_utf16().map(unit).collect()
}

/// The URIs that a profile may use for a session: the usual form, then the provider-neutral one.
pub(crate) fn uri_forms(session: &SessionUri) -> [String; 2] {
    let id = SessionUri::encode_id(session.id().as_str()).replace("%2F", "/");
    let provider = session.provider();
    [format!("{provider}:/{id}"), format!("{NEUTRAL}{id}")]
}

/// Parses VS Code's URI of a session. The provider-neutral form needs `provider`.
pub(crate) fn session(uri: &str, provider: Option<&str>) -> Option<SessionUri> {
    match uri.strip_prefix(NEUTRAL) {
        Some(id) => format!("{}:/{id}", provider?).parse().ok(),
        None => uri.parse().ok(),
    }
}

pub(crate) fn is_subagent(uri: &str) -> bool {
    uri.contains("/subagent/")
}

/// The suffix of the URIs and folder names of a session's chats.
pub(crate) fn chat_suffix(session: &str) -> String {
    URL_SAFE_NO_PAD.encode(session)
}

pub(crate) fn chat_uri(session: &str, chat: &ChatId) -> String {
    let id = SessionUri::encode_id(chat.as_str());
    format!("{CHAT}{id}/{}", chat_suffix(session))
}

/// Parses a chat's URI into the chat's id and VS Code's URI of its session.
pub(crate) fn chat(uri: &str) -> Option<(ChatId, String)> {
    let (id, rest) = uri.strip_prefix(CHAT)?.split_once('/')?;
    let encoded = rest.split(['/', '?']).next()?;
    let session = URL_SAFE_NO_PAD.decode(encoded).ok()?;
    let id = percent_decode_str(id).decode_utf8().ok()?.parse().ok()?;
    Some((id, String::from_utf8(session).ok()?))
}
