//! What a reader made of a record, and the test that keeps it from dropping words in silence.

use crate::json::{Json, Object};

/// The members in which agents keep what was said.
const WORD_MEMBERS: [&str; 7] = [
    "body", "content", "message", "prompt", "refusal", "text", "thinking",
];
/// A string of this many words is speech, in whichever member it is.
const SENTENCE_WORDS: usize = 4;
/// The same, in letters, for scripts that are written without spaces.
const SENTENCE_LETTERS: usize = 8;
/// Those scripts begin here, with Thai.
const FIRST_UNSPACED_LETTER: char = '\u{e00}';
/// How many levels of a record are searched for words.
const DEPTH: u8 = 8;

/// What a reader made of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// The reader kept what the record says.
    Used,
    /// The reader dropped the record on purpose.
    LeftOut(Rule),
    /// The record gave nothing to a chat. It is reported if it holds words.
    Unused,
    /// Like [`Unused`](Self::Unused), and counted because its type is not known.
    Unknown,
    /// The record should hold conversation, but has this fault.
    Malformed(&'static str),
    /// Neither the record nor anything after it is wanted.
    Stop,
}

impl Verdict {
    /// For a block of an unknown type that holds words, in a message that is otherwise read.
    pub(crate) const UNKNOWN_PART: Self =
        Self::Malformed("a part of the message is of an unknown type, and its words were left out");

    /// This verdict, unless the record was unused, for which `rule` is then the reason.
    pub(crate) fn or_left_out(self, rule: Rule) -> Self {
        match self {
            Self::Unused => Self::LeftOut(rule),
            other => other,
        }
    }
}

/// A reason to leave out a record that may hold words. `docs/providers.md` lists the names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Text that the harness gave the model, or wrote in the model's name.
    Injected,
    /// The harness's account of its own state, such as progress, hooks and settings.
    Status,
    /// Another record of the session says the same, or is a later form of this one.
    Duplicate,
    /// A subagent's copy of its parent's history.
    Inherited,
    /// An operation on the queue of messages. A message that no other record has is shown.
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

/// Whether a record of any type has text that a person or an agent may have written.
pub(crate) fn holds_words(record: &Object<'_>) -> bool {
    any_member_is_words(record, DEPTH)
}

fn any_member_is_words(object: &Object<'_>, depth: u8) -> bool {
    let mut members = object.members();
    members.any(|(name, value)| is_words(value, WORD_MEMBERS.contains(&&*name), depth))
}

fn is_words(value: Json<'_>, is_word_member: bool, depth: u8) -> bool {
    if let Some(text) = value.str() {
        // A path can have spaces, but no sentence opens with one.
        let is_path = (text.split(' ').next()).is_some_and(|first| first.contains(['/', '\\']));
        let mut letters =
            (text.chars()).filter(|c| *c >= FIRST_UNSPACED_LETTER && c.is_alphabetic());
        let is_long = text.split_whitespace().nth(SENTENCE_WORDS - 1).is_some()
            || letters.nth(SENTENCE_LETTERS - 1).is_some();
        return is_long && !is_path || is_word_member && !text.trim().is_empty();
    }
    depth.checked_sub(1).is_some_and(|depth| {
        any_member_is_words(&value.object(), depth)
            || (value.items()).any(|item| is_words(item, is_word_member, depth))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_known_by_their_member_or_by_their_length() {
        for (record, expected) in [
            (r#"{"text":"ok"}"#, true),
            (r#"{"data":{"content":["ok"]}}"#, true),
            (r#"{"parts":[{"note":"Leave the ledger alone"}]}"#, true),
            (r#"{"note":"请不要修改这个账本"}"#, true),
            (r#"{"message":7,"text":" ","content":[]}"#, false),
            (r#"{"message":{"role":"user","id":"m1"}}"#, false),
            (r#"{"cwd":"/home/a/My long folder name"}"#, false),
        ] {
            assert_eq!(holds_words(&Object::parse(record).unwrap()), expected);
        }
    }
}
