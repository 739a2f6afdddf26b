//! A memory store in which every chat counts as leased, so that messages stay in their queues.

use std::sync::Arc;

use chatalog_domain::{
    ChatList, Message, MessageOrigin, QueuedMessage, Revision, SessionRecord, StoredTurn, Turn,
    TurnId,
};
use chatalog_ports::contract::samples::peer;
use chatalog_ports::testing::{self, MemoryStore, MockAgentRuntime, MockLeases, MockWorkers};
use chatalog_ports::{AgentError, AgentErrorKind, Ports, TurnScope};

use crate::{App, Tools, Writes};

#[derive(Default)]
pub(super) struct World(pub(super) MemoryStore);

impl World {
    /// `claude:/own` with the peer `x`, and `codex:/other` with the peer `y`. Each database has the
    /// name of its session or peer.
    pub(super) fn new() -> Self {
        Self::with_other(|_| {})
    }

    pub(super) fn with_other(change: impl FnOnce(&mut SessionRecord)) -> Self {
        let mut records = [("claude:/own", "x"), ("codex:/other", "y")].map(|(uri, chat)| {
            let mut record = testing::record(uri, "Title");
            let (revision, entries) = (Revision(1), vec![peer(chat)]);
            record.note_membership(ChatList { revision, entries });
            record
        });
        change(&mut records[1]);
        Self(MemoryStore::with(&records))
    }

    pub(super) fn queue(&self, storage: &str) -> Vec<QueuedMessage> {
        self.0.items(storage)
    }

    /// The number of sessions, of their peers, and of the messages and turns of the first four chats.
    pub(super) fn counts(&self) -> [usize; 3] {
        let sessions = self.0.sessions();
        let peers = sessions.iter().map(|it| it.chats.entries.len()).sum();
        let messages =
            ["own", "x", "other", "y"].map(|it| self.queue(it).len() + self.0.chat(it).turns.len());
        [sessions.len(), peers, messages.iter().sum()]
    }

    /// Adds complete turns, whose prompts are their numbers.
    pub(super) fn add_turns(&self, storage: &str, count: usize, origin: MessageOrigin) {
        let start = u32::try_from(self.0.chat(storage).turns.len()).unwrap();
        let turn = |position: u32| {
            let number = (position + 1).to_string();
            let mut turn = Turn::exchange(TurnId::new(&number), "", "Done.");
            turn.message = Message::new(origin, number);
            StoredTurn {
                position: Some(position),
                recorded: false,
                turn,
            }
        };
        self.0
            .put_turns(storage, (start..).take(count).map(turn).collect());
    }

    /// The tools of a new process, with every call approved.
    pub(super) fn tools<'a>(&self, caller: impl Into<Option<&'a str>>) -> Tools {
        let caller = caller.into().map(|link| link.parse().unwrap());
        App::new(&self.ports())
            .tools(caller)
            .writes(Writes::Approved)
    }

    pub(super) fn ports(&self) -> Ports {
        self.ports_with_leases(true)
    }

    /// Like `tools`, but no process holds any chat.
    pub(super) fn idle_tools(&self, caller: &str) -> Tools {
        App::new(&self.ports_with_leases(false))
            .tools(Some(caller.parse().unwrap()))
            .writes(Writes::Approved)
    }

    fn ports_with_leases(&self, are_held: bool) -> Ports {
        let mut leases = MockLeases::new();
        let mut agents = MockAgentRuntime::new();
        let mut workers = MockWorkers::new();
        leases.expect_is_held().returning(move |_, _| Ok(are_held));
        agents
            .expect_check()
            .returning(|provider, _| match provider.as_str() {
                "local" => Err(AgentError::new(AgentErrorKind::NotConfigured, "no agent")),
                _ => Ok(()),
            });
        workers.expect_start().return_const(Ok(()));
        let mut ports = self.0.ports();
        ports.storage.leases = Arc::new(leases);
        ports.agents = Some(Arc::new(agents));
        ports.workers = Some(Arc::new(workers));
        ports
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let is_bounded = |it: &TurnScope| matches!(it, TurnScope::None | TurnScope::Last { .. });
        assert!(
            self.0.take_reads().iter().all(is_bounded),
            "a tool never reads a whole chat"
        );
    }
}
