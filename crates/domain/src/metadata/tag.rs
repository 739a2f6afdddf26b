//! Tags, by which people group sessions.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{InvalidValue, ensure, limits};

/// A label on a session: up to 64 characters, without spaces or commas.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Tag(String);

impl Tag {
    /// The tag as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Tag {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        let is_separator = |c: char| c == ',' || c.is_whitespace() || c.is_control();
        ensure(
            (1..=limits::TAG_CHARS).contains(&text.chars().count()) && !text.contains(is_separator),
            "a tag has 1 to 64 characters, and no space or comma",
        )?;
        Ok(Self(text))
    }
}

impl FromStr for Tag {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::MetadataValue;

    #[test]
    fn a_tag_is_one_short_word() {
        for text in ["bug", "v1.2/ü", &"📦".repeat(64)] {
            assert_eq!(text.parse::<Tag>().unwrap().as_str(), text);
        }
        for text in ["", "a b", "a,b", "\u{1b}[1m", &"a".repeat(65)] {
            assert!(text.parse::<Tag>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_session_has_at_most_64() {
        let tags = |count: u8| {
            (0..count)
                .map(|it| Tag(it.to_string()))
                .collect::<BTreeSet<_>>()
        };
        let read = |count| BTreeSet::<Tag>::decode(&tags(count).encode().unwrap());
        assert_eq!(read(64), Ok(tags(64)));
        assert!(read(65).is_err());
    }
}
