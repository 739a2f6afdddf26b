//! What an import reads from an agent's files.

use std::collections::{HashMap, HashSet};
use std::iter;

use crate::{
    ChatId, History, Metadata, NativeId, SessionUri, StoredTurn, Timestamp, Title, ToolCallId,
    ToolContent, Turn,
};

/// One of an agent's conversations, with its subagents.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    /// When it began.
    pub started_at: Timestamp,
    /// Its title, folder, branch and so on, in the imported layer.
    pub metadata: Metadata,
    /// The main conversation.
    pub history: History,
    /// Its subagents at every depth, in the order in which they started.
    pub subagents: Vec<Subagent>,
}

/// The work of one subagent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subagent {
    /// The chat that it becomes.
    pub chat: ChatId,
    /// Its conversation's id, if the provider keeps it as a conversation of its own.
    pub backing: Option<NativeId>,
    /// What its parent called it.
    pub title: Option<Title>,
    /// The call that started it, if that is known.
    pub spawn: Option<Spawn>,
    /// Its turns.
    pub history: History,
}

/// The tool call that started a subagent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Spawn {
    /// The chat that made the call.
    pub parent: ChatId,
    /// The call.
    pub call: ToolCallId,
}

impl Transcript {
    /// Whether there is a conversation. A transcript without one is not a session.
    pub fn has_conversation(&self) -> bool {
        self.histories().any(|history| !history.is_empty())
    }

    /// The time of the last conversation activity in any chat.
    pub fn modified_at(&self) -> Timestamp {
        let times = self.histories().filter_map(|it| it.last_activity);
        times.fold(self.started_at, Timestamp::max)
    }

    /// Adds to the result of each spawning call a block that leads to its subagent's chat.
    pub fn link_subagents(&mut self, session: &SessionUri) {
        let mut links: HashMap<Spawn, Vec<ToolContent>> = HashMap::new();
        for subagent in &self.subagents {
            let Some(spawn) = &subagent.spawn else {
                continue;
            };
            let title = subagent.title.as_ref().map_or("Subagent", Title::as_str);
            let blocks = links.entry(spawn.clone()).or_default();
            blocks.push(ToolContent::Subagent {
                resource: session.chat(&subagent.chat),
                title: title.to_owned(),
            });
        }
        if links.is_empty() {
            return;
        }
        let subagents = self.subagents.iter_mut();
        let chats = iter::once((ChatId::default_chat(), &mut self.history))
            .chain(subagents.map(|it| (it.chat.clone(), &mut it.history)));
        for (parent, history) in chats {
            let turns = history.turns.iter_mut().chain(&mut history.rewound);
            for call in turns.flat_map(Turn::tool_calls_mut) {
                let spawn = Spawn {
                    parent: parent.clone(),
                    call: call.tool_call_id.clone(),
                };
                call.content
                    .extend(links.remove(&spawn).unwrap_or_default());
            }
        }
    }

    fn histories(&self) -> impl Iterator<Item = &History> {
        iter::once(&self.history).chain(self.subagents.iter().map(|it| &it.history))
    }
}

impl History {
    /// Whether this reading of only the end of a chat carries on from `stored`: it begins with a
    /// current turn, and shares no turn or call with those before that.
    pub fn continues(&self, stored: &[StoredTurn]) -> bool {
        // It takes a whole reading to tell which turns are copies of recorded ones.
        let is_imported = stored.iter().all(|it| !it.recorded);
        let Some(first) = self.turns.first().filter(|_| is_imported) else {
            return false;
        };
        let start = stored.iter().find(|it| it.turn.id == first.id);
        let Some(start) = start.and_then(|it| it.position) else {
            return false;
        };
        let read = || self.turns.iter().chain(&self.rewound);
        let turns: HashSet<_> = read().map(|turn| &turn.id).collect();
        let calls = read().flat_map(Turn::tool_calls);
        let calls: HashSet<_> = calls.map(|call| &call.tool_call_id).collect();
        let is_earlier = |it: &&StoredTurn| match it.position {
            Some(position) => position < start,
            None => it.turn.started_at < first.started_at,
        };
        !stored
            .iter()
            .filter(is_earlier)
            .any(|StoredTurn { turn, .. }| {
                turns.contains(&turn.id)
                    || turn.tool_calls().any(|it| calls.contains(&it.tool_call_id))
            })
    }

    /// Keeps a reading from undoing a rewind if it ends before the stored chat's `last_activity`.
    /// Its file was then cut short, and has lost the record of that rewind.
    pub fn keep_rewinds(&mut self, stored: &[StoredTurn], last_activity: Timestamp) {
        if self.last_activity.is_none_or(|it| it >= last_activity) {
            return;
        }
        let superseded = stored.iter().filter(|it| it.position.is_none());
        let superseded: HashSet<_> = superseded.map(|it| &it.turn.id).collect();
        let undone = self.turns.extract_if(.., |it| superseded.contains(&it.id));
        self.rewound.extend(undone);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Message, ToolCall, TurnId};

    fn calling(call: &str, at: i64) -> History {
        let mut turn = Turn::new(TurnId::new("t"), Message::user("Go"));
        turn.push_tool_call(ToolCall::running(ToolCallId::new(call), "task"));
        History {
            turns: vec![turn],
            last_activity: Some(Timestamp::from_millis(at)),
            ..History::default()
        }
    }

    fn subagent(name: &str, parent: ChatId, history: History) -> Subagent {
        let call = ToolCallId::new("call");
        Subagent {
            chat: ChatId::subagent(&name.parse().unwrap()).unwrap(),
            backing: None,
            title: Title::shortened(name),
            spawn: Some(Spawn { parent, call }),
            history,
        }
    }

    /// A turn for each word, whose first letter is its id and whose others name its call.
    fn history(words: &str) -> History {
        let turn = |word: &str| {
            let mut turn = calling(&word[1..], 0).turns.remove(0);
            turn.id = TurnId::new(&word[..1]);
            turn.started_at = Some(Timestamp::from_millis(word.as_bytes()[0].into()));
            turn
        };
        History {
            turns: words.split_whitespace().map(turn).collect(),
            last_activity: Some(Timestamp::from_millis(5)),
            ..History::default()
        }
    }

    /// `a` and `c` are current, and `b` was rewound.
    fn stored() -> Vec<StoredTurn> {
        let mut read = history("a1 c3");
        read.rewound = history("b2").turns;
        read.merge(&[])
    }

    #[test]
    fn a_tail_begins_with_a_current_turn_and_repeats_nothing_earlier() {
        for tail in ["c3", "c3 d4", "a1 c3"] {
            assert!(history(tail).continues(&stored()), "{tail}");
        }
        for other in ["", "d4", "b2 d4", "c3 a4", "c3 b4", "c3 d1"] {
            assert!(!history(other).continues(&stored()), "{other}");
        }
        let mut partly_recorded = stored();
        partly_recorded[0].recorded = true;
        assert!(!history("c3").continues(&partly_recorded));
    }

    #[test]
    fn only_a_reading_that_is_up_to_date_brings_a_rewound_turn_back() {
        for (last_activity, current) in [(5, 2), (6, 1)] {
            let mut read = history("a1 b2");
            read.keep_rewinds(&stored(), Timestamp::from_millis(last_activity));
            assert_eq!(
                (read.turns.len(), read.rewound.len()),
                (current, 2 - current)
            );
        }
    }

    #[test]
    fn each_spawning_call_leads_to_its_own_subagent_and_all_count_as_activity() {
        let child = subagent("child", ChatId::default_chat(), calling("call", 9));
        let grandchild = subagent("grandchild", child.chat.clone(), calling("other", 3));
        let mut transcript = Transcript {
            history: calling("call", 5),
            subagents: vec![child, grandchild],
            ..Transcript::default()
        };
        let session: SessionUri = "claude:/s".parse().unwrap();
        transcript.link_subagents(&session);

        let linked: Vec<_> = transcript
            .histories()
            .map(|history| {
                history.turns[0]
                    .tool_calls()
                    .next()
                    .unwrap()
                    .content
                    .clone()
            })
            .collect();
        let link = |n: usize, title: &str| ToolContent::Subagent {
            resource: session.chat(&transcript.subagents[n].chat),
            title: title.to_owned(),
        };
        let expected = [vec![link(0, "child")], vec![link(1, "grandchild")], vec![]];
        assert_eq!(linked, expected);
        assert_eq!(transcript.modified_at(), Timestamp::from_millis(9));
    }
}
