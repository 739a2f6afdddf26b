//! The turns read from a transcript, and how they are merged with the stored turns.

mod comparison;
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
pub(crate) mod windows;

use std::collections::HashMap;

pub use comparison::{Difference, TurnSummary};
pub use correction::Correction;

use crate::chat::queue::without_sender_line;
use crate::{
    Activity, MessageOrigin, Timestamp, Title, TitleBasis, Turn, TurnId, TurnOffset, TurnState,
};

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
    /// Where the history starts in its chat. The first turn lacks the parts before this place.
    pub start: TurnOffset,
    /// Whether the chat has later turns than these.
    pub is_continued: bool,
    /// The turns that are only [outlines](Turn::take_content), and where their content is.
    pub spilled: HashMap<TurnId, Spilled>,
}

/// The place of some content that a reader has moved out of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spilled {
    /// Where the content starts in the reader's file.
    pub offset: u64,
    /// The content's size.
    pub bytes: usize,
}

impl History {
    /// If either this history's time or that of its stored chat comes from a wrong clock, and the other
    /// does not, replaces it with the other.
    pub fn prefer_plausible_time(&mut self, stored: &mut Timestamp, latest_plausible: Timestamp) {
        let Some(read) = &mut self.last_activity else {
            return;
        };
        // A new subagent has no time yet.
        let has_time = *stored != Timestamp::default();
        match (*stored <= latest_plausible, *read <= latest_plausible) {
            (false, true) => *stored = *read,
            (true, false) if has_time => *read = *stored,
            _ => {}
        }
    }

    /// Whether the transcript holds no turn at all.
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.rewound.is_empty()
    }

    /// The current turns, then the rewound turns.
    pub fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.turns.iter().chain(&self.rewound)
    }

    /// About how many bytes the turns take with all their content.
    pub fn size(&self) -> usize {
        self.all_turns().map(|turn| self.size_of(turn)).sum()
    }

    /// Puts back the content of spilled turns.
    pub fn restore(&mut self, contents: Vec<Turn>) {
        let mut contents: HashMap<_, _> =
            contents.into_iter().map(|it| (it.id.clone(), it)).collect();
        for turn in self.turns.iter_mut().chain(&mut self.rewound) {
            if let Some(content) = contents.remove(&turn.id) {
                self.spilled.remove(&turn.id);
                turn.restore_final_content(content);
            }
        }
    }

    fn size_of(&self, turn: &Turn) -> usize {
        self.spilled
            .get(&turn.id)
            .map_or_else(|| turn.size(), |it| it.bytes)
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
    pub(crate) fn automatic_title(turns: &[Self]) -> Option<(TitleBasis, Title)> {
        let messages = || Self::current(turns).map(|turn| &turn.message);
        let typed = |is_command| {
            let by_person = messages().filter(|it| it.origin == MessageOrigin::User);
            let mut chosen = by_person.filter(|it| it.is_command() == is_command);
            chosen.find_map(|it| Title::from_prompt(without_sender_line(&it.text)))
        };
        let other = || messages().find_map(|it| Title::from_prompt(&without_markup(&it.text)));
        (typed(false).map(|title| (TitleBasis::Prompt, title)))
            .or_else(|| Some((TitleBasis::Command, typed(true)?)))
            .or_else(|| Some((TitleBasis::Other, other()?)))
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
