//! Action logs in a form that does not depend on ids, chunking or times, and their comparison.

mod projection;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use self::projection::Entry;
use super::InvalidLine;

/// An action log, normalised so that two runs of the same conversation are equal.
///
/// Parse it from JSON lines of the form `{"channel": …, "action": {"type": …}}`. It displays as one
/// line for each action, chat by chat.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ActionLog {
    entries: Vec<Entry>,
}

/// Which order of actions two logs must share.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// The order within each chat. Chats may interleave in any way.
    #[default]
    PerChat,
    /// The order of the whole log.
    Strict,
}

/// The first place where two logs differ.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The chat's name in both logs, such as `chat0`, or `chat0/call1` for a subagent.
    pub chat: String,
    /// The chat's URI in the first log that has an action at `index`.
    pub channel: String,
    /// The action's index in the chat, counted from 1.
    pub index: usize,
    /// The first log's action at that index, if any.
    pub first: Option<DifferingAction>,
    /// The second log's action at that index, if any.
    pub second: Option<DifferingAction>,
}

/// One side of a [`Difference`].
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DifferingAction {
    /// The action's line in the log, counted from 1.
    pub line: usize,
    /// The name of the action's chat. The two sides can differ only in a strict comparison.
    pub chat: String,
    /// The normalised action, as JSON.
    pub action: String,
}

impl ActionLog {
    /// The first difference from `other`, or `None` if the two are equal.
    pub fn compare(&self, other: &Self, order: Order) -> Option<Difference> {
        let (ours, theirs) = (self.chats(), other.chats());
        let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        let within_chats = names.into_iter().find_map(|name| {
            let [a, b] = [&ours, &theirs].map(|it| it.get(name).map_or(&[][..], Vec::as_slice));
            first_difference(a, b)
        });
        if within_chats.is_some() || order == Order::PerChat {
            return within_chats;
        }
        let [a, b] = [self, other].map(|it| it.entries.iter().collect::<Vec<_>>());
        first_difference(&a, &b)
    }

    fn chats(&self) -> BTreeMap<&str, Vec<&Entry>> {
        let mut chats = BTreeMap::<_, Vec<_>>::new();
        for entry in &self.entries {
            chats.entry(entry.chat.as_str()).or_default().push(entry);
        }
        chats
    }
}

fn first_difference(a: &[&Entry], b: &[&Entry]) -> Option<Difference> {
    let same = |(a, b): &(&&Entry, &&Entry)| a.chat == b.chat && a.action == b.action;
    let at = a.iter().zip(b).take_while(same).count();
    let entry = a.get(at).or(b.get(at))?;
    let side = |entries: &[&Entry]| {
        entries.get(at).map(|it| DifferingAction {
            line: it.line,
            chat: it.chat.clone(),
            action: it.action.clone(),
        })
    };
    Some(Difference {
        chat: entry.chat.clone(),
        channel: entry.channel.clone(),
        index: 1 + a[..at].iter().filter(|it| it.chat == entry.chat).count(),
        first: side(a),
        second: side(b),
    })
}

impl FromStr for ActionLog {
    type Err = InvalidLine;

    fn from_str(log: &str) -> Result<Self, InvalidLine> {
        projection::project(log).map(|entries| Self { entries })
    }
}

impl fmt::Display for ActionLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut entries = self.chats().into_values().flatten();
        entries.try_for_each(|entry| writeln!(f, "{} {}", entry.chat, entry.action))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) ", self.chat, self.channel)?;
        write!(f, "differs at its action {}", self.index)?;
        let common = (self.first.as_ref().zip(self.second.as_ref())).map_or(0, |(a, b)| {
            let pairs = a.action.chars().zip(b.action.chars());
            pairs.take_while(|(a, b)| a == b).count()
        });
        for (log, side) in [("first", &self.first), ("second", &self.second)] {
            match side {
                Some(DifferingAction { line, chat, action }) => {
                    let action = excerpt(action, common);
                    write!(f, "\n  {log} log, line {line}: {chat} {action}")?;
                }
                None => write!(f, "\n  {log} log: nothing more")?,
            }
        }
        Ok(())
    }
}

/// The start of a long action, and the characters around `focus`.
fn excerpt(action: &str, focus: usize) -> String {
    const CONTEXT_CHARS: usize = 120;
    let is_shown = |at: usize| at < CONTEXT_CHARS || at.abs_diff(focus) < CONTEXT_CHARS;
    let shown = action.chars().enumerate().filter_map(|(at, c)| match at {
        _ if is_shown(at) => Some(c),
        _ => is_shown(at - 1).then_some('…'),
    });
    shown.collect()
}
