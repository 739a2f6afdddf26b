//! How a reader handled a record, and the check that no prose is dropped silently.

use crate::json::{Json, Object};

/// The members that usually hold a message's text. Any non-blank string in them counts as prose.
const TEXT_MEMBERS: [&str; 7] = [
    "body", "content", "message", "prompt", "refusal", "text", "thinking",
];
/// In any other member, a string counts as prose if it has at least this many words.
const SENTENCE_WORDS: usize = 4;
/// The equivalent number of letters, for scripts that are written without spaces.
const SENTENCE_LETTERS: usize = 8;
/// The first code point of the scripts without spaces, which begin with Thai.
const FIRST_UNSPACED_LETTER: char = '\u{e00}';
/// How many levels of a record are searched for prose.
const DEPTH: u8 = 8;

/// How a reader handled a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The reader kept the record's content.
    Used,
    /// The reader dropped the record on purpose.
    LeftOut(Rule),
    /// The record added nothing to a chat. It is reported if it contains prose.
    Unused,
    /// Like [`Unused`](Self::Unused), and also counted as a record of an unknown type.
    Unknown,
    /// The record should contain conversation, but is invalid for the given reason.
    Malformed(&'static str),
    /// Stops the read before this record.
    Stop,
}

impl Verdict {
    pub(crate) const NO_CONTENT: Self =
        Self::Malformed("the message has no content, and was left out");

    /// For a message that was read except for a block of an unknown type that contains prose.
    pub(crate) const UNKNOWN_PART: Self =
        Self::Malformed("a part of the message is of an unknown type, and its words were left out");

    /// Turns [`Unused`](Self::Unused) into `LeftOut(rule)`, and returns any other verdict
    /// unchanged.
    pub(crate) fn or_left_out(self, rule: Rule) -> Self {
        match self {
            Self::Unused => Self::LeftOut(rule),
            other => other,
        }
    }
}

/// A reason to leave out a record that may contain prose. `docs/providers.md` lists the names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Text that the harness sent to the model, or wrote on the model's behalf.
    Injected,
    /// The harness's own state, such as progress, hooks and settings.
    Status,
    /// Another record of the session has the same content, or supersedes this record.
    Duplicate,
    /// A subagent's copy of its parent's history.
    Inherited,
    /// An operation on the message queue. A queued message without a record of its own is still
    /// shown.
    Queue,
    /// An agent that the harness ran for its own purposes, such as warming a cache.
    Housekeeping,
    /// A transcript in which no prompt was sent and nothing was answered.
    NoConversation,
}

impl Rule {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Injected => "injected",
            Self::Status => "status",
            Self::Duplicate => "duplicate",
            Self::Inherited => "inherited",
            Self::Queue => "queue",
            Self::Housekeeping => "housekeeping",
            Self::NoConversation => "noConversation",
        }
    }
}

/// Whether a record of any type contains text that a person or an agent may have written.
pub(crate) fn contains_prose(record: &Object<'_>) -> bool {
    any_member_is_prose(record, DEPTH)
}

fn any_member_is_prose(object: &Object<'_>, depth: u8) -> bool {
    let mut members = object.members();
    members.any(|(name, value)| is_prose(value, TEXT_MEMBERS.contains(&&*name), depth))
}

fn is_prose(value: Json<'_>, is_text_member: bool, depth: u8) -> bool {
    if let Some(text) = value.str() {
        // A path can contain spaces, but a sentence rarely starts with a path.
        let is_path = (text.split(' ').next()).is_some_and(|first| first.contains(['/', '\\']));
        let mut letters =
            (text.chars()).filter(|c| *c >= FIRST_UNSPACED_LETTER && c.is_alphabetic());
        let is_long = text.split_whitespace().nth(SENTENCE_WORDS - 1).is_some()
            || letters.nth(SENTENCE_LETTERS - 1).is_some();
        return is_long && !is_path || is_text_member && !text.trim().is_empty();
    }
    depth.checked_sub(1).is_some_and(|depth| {
        any_member_is_prose(&value.object(), depth)
            || (value.items()).any(|item| is_prose(item, is_text_member, depth))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_detected_by_its_member_or_its_length() {
        for (record, expected) in [
            (r#"{"text":"ok"}"#, true),
            (r#"{"data":{"content":["ok"]}}"#, true),
            (r#"{"parts":[{"note":"Leave the ledger alone"}]}"#, true),
            (r#"{"note":"请不要修改这个账本"}"#, true),
            (r#"{"message":7,"text":" ","content":[]}"#, false),
            (r#"{"message":{"role":"user","id":"m1"}}"#, false),
            (r#"{"cwd":"/home/a/My long folder name"}"#, false),
        ] {
            assert_eq!(contains_prose(&Object::parse(record).unwrap()), expected);
        }
    }
}
