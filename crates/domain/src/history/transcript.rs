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
    /// Whether the agent has carried the conversation over to a new id. If so, the turns are left out.
    pub is_superseded: bool,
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

/// The links to the subagents that one chat started, by call.
#[derive(Debug, Default)]
pub struct SubagentLinks(HashMap<ToolCallId, Vec<ToolContent>>);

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

    /// The links to the subagents' chats, for the results of the calls that started them.
    pub fn subagent_links(&self, session: &SessionUri) -> HashMap<ChatId, SubagentLinks> {
        let mut links = HashMap::<ChatId, SubagentLinks>::new();
        for subagent in &self.subagents {
            let Some(Spawn { parent, call }) = subagent.spawn.clone() else {
                continue;
            };
            let title = subagent.title.as_ref().map_or("Subagent", Title::as_str);
            let blocks = links.entry(parent).or_default().0.entry(call).or_default();
            blocks.push(ToolContent::subagent(session.chat(&subagent.chat), title));
        }
        links
    }

    /// The main conversation, then the subagents'.
    pub fn histories(&self) -> impl Iterator<Item = &History> {
        iter::once(&self.history).chain(self.subagents.iter().map(|it| &it.history))
    }
}

impl SubagentLinks {
    /// Moves each link to the first of the history's calls that has its id.
    pub fn add_to(&mut self, history: &mut History) {
        let turns = history.turns.iter_mut().chain(&mut history.rewound);
        for call in turns.flat_map(Turn::tool_calls_mut) {
            call.content
                .extend(self.0.remove(&call.tool_call_id).unwrap_or_default());
        }
    }
}
