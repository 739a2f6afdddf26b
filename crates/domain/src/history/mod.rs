//! The turns read from a transcript, and how they are merged with the stored turns.

mod correction;
mod interrupted;
mod merge;
mod pairing;
mod partial;
pub(crate) mod problem;
#[cfg(test)]
mod properties;
mod recorded;
mod reread;
mod reused_ids;
#[cfg(test)]
mod tests;
pub(crate) mod transcript;

use std::collections::HashMap;

pub use correction::Correction;

use crate::chat::queue::without_sender_line;
use crate::{Activity, MessageOrigin, Timestamp, Title, Turn, TurnState};

/// A turn with its storage attributes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredTurn {
    /// The index in the chat, from 0. `None` if the turn was rewound: hidden, but not erased.
    pub position: Option<u32>,
    /// Whether a host wrote the turn. An import never replaces or rewinds a recorded turn, but may
    /// complete an interrupted recording.
    pub recorded: bool,
    /// The turn.
    pub turn: Turn,
}

/// The result of reading one chat's transcript. Turn ids are unique.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct History {
    /// The conversation as its user last saw it.
    pub turns: Vec<Turn>,
    /// Turns that the transcript still holds, but that were undone.
    pub rewound: Vec<Turn>,
    /// Whether the agent undoes turns by removing them from its file. If so, stored turns that are
    /// missing from the end count as rewound once a new turn has replaced them.
    pub rewinds_by_removal: bool,
    /// The time of the last conversation activity.
    pub last_activity: Option<Timestamp>,
    /// The times of the records that were read, including those that were left out.
    pub record_times: Vec<Timestamp>,
}

impl History {
    /// Whether the transcript holds no turn at all.
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.rewound.is_empty()
    }

    /// The current turns, then the rewound turns.
    fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(&self.rewound)
    }
}

impl StoredTurn {
    /// A recorded turn whose position the caller will assign.
    pub(crate) fn unplaced(turn: Turn) -> Self {
        Self {
            position: None,
            recorded: true,
            turn,
        }
    }

    /// Whether a process was recording the turn when it was last saved.
    pub fn is_live(&self) -> bool {
        self.recorded && self.turn.state == TurnState::InProgress
    }

    /// The turns of `merged` that are new, changed or moved compared with `stored`.
    pub fn changed(merged: Vec<Self>, stored: &[Self]) -> Vec<Self> {
        let known: HashMap<_, _> = stored.iter().map(|it| (&it.turn.id, it)).collect();
        let is_new = |turn: &Self| known.get(&turn.turn.id).is_none_or(|old| *old != turn);
        merged.into_iter().filter(is_new).collect()
    }

    /// The activity of an imported chat with these turns.
    pub fn activity(turns: &[Self]) -> Activity {
        Activity::after(Self::current(turns).next_back())
    }

    /// The default title of a chat with these turns. In order of preference: the first typed
    /// prompt, the first slash command, or the first other message without the harness's markup.
    pub fn automatic_title(turns: &[Self]) -> Option<Title> {
        let messages = || Self::current(turns).map(|turn| &turn.message);
        let typed = || messages().filter(|message| message.origin == MessageOrigin::User);
        let prompts = typed().filter(|message| !message.is_command());
        let mut by_person = prompts.chain(typed());
        (by_person.find_map(|message| Title::from_prompt(without_sender_line(&message.text))))
            .or_else(|| messages().find_map(|it| Title::from_prompt(&without_markup(&it.text))))
    }

    fn current(turns: &[Self]) -> impl DoubleEndedIterator<Item = &Turn> {
        let current = turns.iter().filter(|it| it.position.is_some());
        current.map(|it| &it.turn)
    }
}

/// If `text` starts with a tag, removes tags and one-line elements such as ids and times. If
/// nothing else remains, returns the contents of those elements.
fn without_markup(text: &str) -> String {
    if !text.trim_start().starts_with('<') {
        return text.to_owned();
    }
    let is_markup = |line: &str| line.starts_with('<') && line.ends_with('>');
    let lines = text.lines().map(str::trim);
    let mut contents: Vec<_> = lines
        .filter(|it| !it.is_empty() && !is_markup(it))
        .collect();
    if contents.is_empty() {
        let after_tags = text.split('<').filter_map(|it| it.split_once('>'));
        contents.extend(after_tags.map(|(_, content)| content));
    }
    contents.join(" ")
}
