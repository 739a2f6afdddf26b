//! What an import reads from an agent's files.

use std::collections::HashMap;
use std::iter;

use crate::{
    ChatId, History, Metadata, NativeId, SessionUri, Timestamp, Title, ToolCallId, ToolContent,
    Turn,
};

/// One of an agent's conversations, with its subagents.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transcript {
    /// When the conversation began.
    pub started_at: Timestamp,
    /// The title, folder, branch and so on, in the imported layer.
    pub metadata: Metadata,
    /// The main conversation.
    pub history: History,
    /// The subagents at every depth, in the order in which they started.
    pub subagents: Vec<Subagent>,
    /// The version of the reader that produced this transcript. A newer reader corrects what an
    /// older reader stored.
    pub reader_version: u32,
    /// Whether the harness ran the conversation for its own purposes. If so, the turns are left
    /// out.
    pub is_housekeeping: bool,
}

/// The work of one subagent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subagent {
    /// The id of the subagent's chat.
    pub chat: ChatId,
    /// The conversation's id, if the provider stores the subagent as a separate conversation.
    pub backing: Option<NativeId>,
    /// The name that the parent gave the subagent.
    pub title: Option<Title>,
    /// The call that started the subagent, if known.
    pub spawn: Option<Spawn>,
    /// The subagent's turns.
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
    /// Whether any chat has a turn. A transcript without turns is not imported as a session.
    pub fn has_conversation(&self) -> bool {
        self.histories().any(|history| !history.is_empty())
    }

    /// The time of the last conversation activity in any chat.
    pub fn modified_at(&self) -> Timestamp {
        let times = self.histories().filter_map(|it| it.last_activity);
        times.fold(self.started_at, Timestamp::max)
    }

    /// Corrects the chats that a wrong clock has dated after `latest`. Each gets the time of its last
    /// plausible turn, or else the session's.
    pub fn ignore_times_after(&mut self, latest: Timestamp) {
        let last_plausible = |history: &History| {
            let ends = history.turns.iter().filter_map(crate::Turn::ended_at);
            ends.filter(|it| *it <= latest).max()
        };
        let Some(session_end) = self.histories().filter_map(last_plausible).max() else {
            return;
        };
        let subagents = self.subagents.iter_mut().map(|it| &mut it.history);
        for history in iter::once(&mut self.history).chain(subagents) {
            if history.last_activity > Some(latest) {
                let end = last_plausible(history).unwrap_or(session_end);
                history.last_activity = Some(end);
                self.started_at = self.started_at.min(end);
            }
        }
        if self.started_at > latest {
            self.started_at = session_end;
        }
    }

    /// Adds a link to each subagent's chat to the result of the call that started the subagent.
    pub fn link_subagents(&mut self, session: &SessionUri) {
        let mut links: HashMap<Spawn, Vec<ToolContent>> = HashMap::new();
        for subagent in &self.subagents {
            let Some(spawn) = &subagent.spawn else {
                continue;
            };
            let title = subagent.title.as_ref().map_or("Subagent", Title::as_str);
            let blocks = links.entry(spawn.clone()).or_default();
            blocks.push(ToolContent::subagent(session.chat(&subagent.chat), title));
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

    pub(crate) fn histories(&self) -> impl Iterator<Item = &History> {
        iter::once(&self.history).chain(self.subagents.iter().map(|it| &it.history))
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

    #[test]
    fn a_subagent_from_a_wrong_clock_gets_the_sessions_plausible_time() {
        let mut transcript = Transcript {
            started_at: Timestamp::from_millis(80),
            history: calling("call", 5),
            subagents: vec![subagent("child", ChatId::default_chat(), calling("c", 90))],
            ..Transcript::default()
        };
        transcript.history.turns[0].started_at = Some(Timestamp::from_millis(5));
        transcript.ignore_times_after(Timestamp::from_millis(10));
        assert_eq!(transcript.modified_at(), Timestamp::from_millis(5));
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

        let turns = transcript.histories().map(|history| &history.turns[0]);
        let calls = turns.flat_map(Turn::tool_calls);
        let linked: Vec<_> = calls.map(|call| call.content.clone()).collect();
        let link = |n: usize, title: &str| {
            ToolContent::subagent(session.chat(&transcript.subagents[n].chat), title)
        };
        let expected = [vec![link(0, "child")], vec![link(1, "grandchild")], vec![]];
        assert_eq!(linked, expected);
        assert_eq!(transcript.modified_at(), Timestamp::from_millis(9));
    }
}
