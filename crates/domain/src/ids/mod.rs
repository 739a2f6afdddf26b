//! One type for each kind of id, so that they cannot be mixed up.

pub(crate) mod folder;
pub(crate) mod link;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::limits;

/// Text that is not a valid id, URI or link.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not a valid {kind}: {rule}")]
pub struct InvalidId {
    pub(crate) kind: &'static str,
    pub(crate) rule: &'static str,
}

/// Declares a string id. With `checked by`, every constructor runs the given validator.
macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        id!(@common $(#[$meta])* #[serde(transparent)] $name);

        impl $name {
            /// Wraps the text of an id.
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }
        }
    };
    ($(#[$meta:meta])* $name:ident, $kind:literal checked by $check:path) => {
        id!(@common $(#[$meta])* #[serde(try_from = "String")] $name);

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                $check(&text).map_err(|rule| InvalidId { kind: $kind, rule })?;
                Ok(Self(text))
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.to_owned().try_into()
            }
        }
    };
    (@common $(#[$meta:meta])* $name:ident) => {
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        $(#[$meta])*
        pub struct $name(String);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// The agent that runs a session. Also the scheme of the session's URI.
    ProviderId, "provider" checked by check_scheme
}
id! {
    /// A provider's own id for a conversation.
    NativeId, "conversation id" checked by check_printable
}
id! {
    /// Identifies a chat within its session.
    ChatId, "chat id" checked by check_printable
}
id! {
    /// Identifies a turn within its chat. Importing the turn again gives the same id.
    TurnId
}
id! {
    /// Identifies a text part within its turn.
    PartId
}
id! {
    /// The provider's id for a tool call.
    ToolCallId
}
id! {
    /// Distinguishes a session from an earlier, deleted session with the same URI. Revisions are
    /// comparable only within a generation.
    Generation
}
id! {
    /// The store's id for a session's or chat's database. Never derived from another id.
    StorageId
}

fn check_scheme(text: &str) -> Result<(), &'static str> {
    let allowed = |c: u8| c.is_ascii_alphanumeric() || b"-_.+".contains(&c);
    let valid = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.len() <= 64
        && text.bytes().all(allowed);
    let rule = "it must be a letter followed by at most 63 letters, digits or `-_.+`";
    valid.then_some(()).ok_or(rule)
}

pub(crate) fn check_printable(text: &str) -> Result<(), &'static str> {
    let valid = (1..=limits::ID_BYTES).contains(&text.len()) && !text.contains(char::is_control);
    let rule = "it must have 1 to 512 bytes and no control characters";
    valid.then_some(()).ok_or(rule)
}

impl ProviderId {
    /// Claude Code.
    pub fn claude() -> Self {
        Self("claude".to_owned())
    }

    /// Codex.
    pub fn codex() -> Self {
        Self("codex".to_owned())
    }

    /// Copilot CLI.
    pub fn copilot() -> Self {
        Self("copilotcli".to_owned())
    }

    /// Gemini CLI.
    pub fn gemini() -> Self {
        Self("gemini".to_owned())
    }

    /// OpenCode.
    pub fn opencode() -> Self {
        Self("opencode".to_owned())
    }

    /// The provider of sessions that have no agent.
    pub fn local() -> Self {
        Self("local".to_owned())
    }
}

impl NativeId {
    /// The end of the id, for display. Codex ids start with a timestamp, so prefixes look alike.
    pub fn short(&self) -> &str {
        short(&self.0)
    }
}

fn short(id: &str) -> &str {
    let start = id.char_indices().nth_back(7).map_or(0, |(at, _)| at);
    // A leading dash would be parsed as an option when pasted into a command. A slash ends `subagent/`.
    match id[start..].trim_start_matches(['-', '/']) {
        "" => id,
        short => short,
    }
}

impl TurnId {
    const PROVISIONAL: &str = "unnamed-";

    /// An id for a turn that has no id in its transcript.
    #[doc(hidden)]
    pub fn provisional(number: i64) -> Self {
        Self::new(format!("{}{number}", Self::PROVISIONAL))
    }

    /// Whether an import generated the id.
    #[doc(hidden)]
    pub fn is_provisional(&self) -> bool {
        self.0.starts_with(Self::PROVISIONAL)
    }

    /// Validates an id that a host chose.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), InvalidId> {
        let kind = "turn id";
        check_printable(&self.0).map_err(|rule| InvalidId { kind, rule })
    }
}

impl ChatId {
    const DEFAULT: &str = "default";
    const SUBAGENT: &str = "subagent/";

    /// The chat that every session has.
    pub fn default_chat() -> Self {
        Self(Self::DEFAULT.to_owned())
    }

    /// The chat of the subagent whose provider id is `agent`.
    pub fn subagent(agent: &NativeId) -> Result<Self, InvalidId> {
        format!("{}{agent}", Self::SUBAGENT).try_into()
    }

    /// The end of the id, for display.
    pub fn short(&self) -> &str {
        short(&self.0)
    }

    /// Whether this is the default chat.
    pub fn is_default(&self) -> bool {
        self.0 == Self::DEFAULT
    }

    /// Whether this is the id of a subagent's chat.
    pub fn is_subagent(&self) -> bool {
        self.subagent_name().is_some()
    }

    /// The provider's id for the subagent, if this is a subagent's chat.
    #[doc(hidden)]
    pub fn subagent_name(&self) -> Option<&str> {
        self.0.strip_prefix(Self::SUBAGENT)
    }
}

/// Counts the changes to a payload or to a list of chats.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(pub i64);

impl Revision {
    /// The revision after this one.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_must_be_usable_as_a_scheme() {
        for good in ["claude", "my-agent", "a1.b_c"] {
            assert_eq!(good.parse::<ProviderId>().unwrap().as_str(), good);
        }
        for bad in ["", "1st", "a/b", "a:b", "ü", &"a".repeat(65)] {
            assert!(bad.parse::<ProviderId>().is_err(), "{bad}");
        }
    }

    #[test]
    fn copilot_is_an_alias() {
        assert_eq!(ProviderId::from_name("copilot"), "copilotcli".parse());
    }

    #[test]
    fn decoding_checks_an_id_too() {
        assert!(serde_json::from_str::<NativeId>(r#""""#).is_err());
        assert!(serde_json::from_str::<NativeId>(r#""a\u001bb""#).is_err());
    }

    #[test]
    fn the_short_form_is_a_suffix_that_cannot_pass_for_an_option() {
        for (id, short) in [
            ("01a2ab6f-5214-72f0-b87c-3ac7dd9a8e17", "dd9a8e17"),
            ("abc", "abc"),
            ("レジに進むレジに進む", "に進むレジに進む"),
            ("my-session", "session"),
        ] {
            assert_eq!(id.parse::<NativeId>().unwrap().short(), short);
        }
    }
}
