//! Titles, and who chose them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{InvalidValue, ensure, limits};

/// The title of a session or chat: not blank, and at most [`limits::NAME_CHARS`] characters.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Title(String);

/// Who chose a title.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TitleSource {
    /// A person.
    User,
    /// A model.
    Agent,
    /// Derived from the start of the first prompt.
    #[default]
    Auto,
}

/// The kind of message that an automatic title was made from, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TitleBasis {
    /// A prompt that a person typed.
    Prompt,
    /// A slash command.
    Command,
    /// A message from the harness or another agent.
    Other,
}

impl Title {
    const PROMPT_CHARS: u64 = 200;

    /// Converts another program's title to one line within the limit. `None` if `text` is blank.
    pub fn shortened(text: &str) -> Option<Self> {
        Self::one_line(text, limits::NAME_CHARS)
    }

    /// A title made from the start of a prompt. `None` if `text` is blank.
    #[doc(hidden)]
    pub fn from_prompt(text: &str) -> Option<Self> {
        Self::one_line(text, Self::PROMPT_CHARS)
    }

    /// A shortened copy for the list payload, which can hold a thousand chats.
    pub(crate) fn abridged(&self) -> Self {
        Self::from_prompt(&self.0).unwrap_or_else(|| self.clone())
    }

    /// The title as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn one_line(text: &str, limit: u64) -> Option<Self> {
        let spaced = text.split_whitespace().flat_map(|word| [" ", word]);
        let mut chars = spaced.skip(1).flat_map(str::chars);
        let mut line = String::with_capacity(text.len().min(256));
        line.extend((0..limit).map_while(|_| chars.next()));
        if chars.next().is_some() {
            line.pop();
            line.push('…');
        }
        (!line.is_empty()).then_some(Self(line))
    }
}

impl TryFrom<String> for Title {
    type Error = InvalidValue;

    fn try_from(text: String) -> Result<Self, InvalidValue> {
        ensure(!text.trim().is_empty(), "a title cannot be blank")?;
        if text.chars().count() as u64 > limits::NAME_CHARS {
            let rule = format!("a title has at most {} characters", limits::NAME_CHARS);
            return Err(InvalidValue::new(rule));
        }
        Ok(Self(text))
    }
}

impl std::str::FromStr for Title {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Title {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_given_title_is_checked_in_characters() {
        assert!(Title::try_from("📦".repeat(1024)).is_ok());
        assert!(Title::try_from("a".repeat(1025)).is_err());
        assert!(Title::try_from(" \n".to_owned()).is_err());
    }

    #[test]
    fn an_imported_title_is_shortened_instead() {
        let exact = "📦".repeat(1024);
        assert_eq!(Title::shortened(&exact).unwrap().as_str(), exact);
        let cut = Title::shortened(&"📦".repeat(1025)).unwrap();
        assert_eq!(cut.as_str(), "📦".repeat(1023) + "…");
    }

    #[test]
    fn a_prompt_becomes_one_short_line() {
        let title = Title::from_prompt("  Fix\n\tthe  basket ").unwrap();
        assert_eq!(title.as_str(), "Fix the basket");
        let long = Title::from_prompt(&"word ".repeat(100)).unwrap();
        assert_eq!(long.as_str().chars().count(), 200);
        assert_eq!(Title::from_prompt("\n"), None);
    }
}
