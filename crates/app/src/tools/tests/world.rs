//! Mocks that remember what was written. Every chat is leased, so messages stay in their queues.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use chatalog_domain::{
    ChatList, ChatRecord, Message, MessageOrigin, QueuedMessage, Revision, SessionRecord,
    SessionUri, StorageId, StoredTurn, Turn, TurnId,
};
use chatalog_ports::contract::samples::peer;
use chatalog_ports::testing::{
    self, MockAgentRuntime, MockBatch, MockIds, MockSessionWriter, MockWorkers, Mocks,
};
use chatalog_ports::{
    AgentError, AgentErrorKind, Epoch, MembershipOutcome, NewDatabase, PayloadOutcome,
    RegisterOutcome, StoredChat, TurnScope,
};

use crate::{App, Tools, Writes};

#[derive(Clone, Default)]
pub(super) struct World(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    pub(super) sessions: Vec<SessionRecord>,
    pub(super) new_chats: Vec<ChatRecord>,
    /// By storage id, which for the first sessions is their own id.
    pub(super) turns: HashMap<String, Vec<Turn>>,
    pub(super) queues: HashMap<String, Vec<QueuedMessage>>,
    pub(super) scopes: Vec<TurnScope>,
    /// The name of each quota, once for each use.
    pub(super) uses: Vec<&'static str>,
    ids: u32,
}

impl World {
    /// `claude:/own` with the peer `x`, and `codex:/other` with the peer `y`.
    pub(super) fn new() -> Self {
        let world = Self::default();
        for (uri, chat) in [("claude:/own", "x"), ("codex:/other", "y")] {
            let mut record = testing::record(uri, "Title");
            let mut entry = peer(chat);
            entry.storage = StorageId::new(chat);
            record.note_membership(ChatList {
                revision: Revision(1),
                entries: vec![entry],
            });
            world.state().sessions.push(record);
        }
        world
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub(super) fn queue(&self, storage: &str) -> Vec<QueuedMessage> {
        self.state()
            .queues
            .get(storage)
            .cloned()
            .unwrap_or_default()
    }

    /// Adds complete turns, whose prompts are their numbers.
    pub(super) fn add_turns(&self, storage: &str, count: u32, origin: MessageOrigin) {
        let mut state = self.state();
        let turns = state.turns.entry(storage.to_owned()).or_default();
        for _ in 0..count {
            let number = (turns.len() + 1).to_string();
            let mut turn = Turn::exchange(TurnId::new(&number), "", "Done.");
            turn.message = Message::new(origin, number);
            turns.push(turn);
        }
    }

    /// The tools of a new process, with every call approved.
    pub(super) fn tools<'a>(&self, caller: impl Into<Option<&'a str>>) -> Tools {
        let (mut ports, mut ids, world) = (self.mocks().into_ports(), MockIds::new(), self.clone());
        ids.expect_unique().returning(move || world.next_id());
        ports.ids = Arc::new(ids);
        let caller = caller.into().map(|link| link.parse().unwrap());
        App::new(ports).tools(caller).writes(Writes::Approved)
    }

    pub(super) fn mocks(&self) -> Mocks {
        let mut mocks = Mocks::default();
        self.expect_reads(&mut mocks);
        self.expect_writes(&mut mocks);
        self.expect_quotas(&mut mocks);
        mocks
            .tombstones
            .expect_standing()
            .returning(|_| Ok(Vec::new()));
        mocks.leases.expect_is_held().returning(|_, _| Ok(true));
        let agents = mocks.agents.insert(MockAgentRuntime::new());
        agents
            .expect_check()
            .returning(|provider, _| match provider.as_str() {
                "local" => Err(AgentError::new(AgentErrorKind::NotConfigured, "no agent")),
                _ => Ok(()),
            });
        (mocks.workers.insert(MockWorkers::new()).expect_start()).return_const(Ok(()));
        mocks
    }

    fn expect_reads(&self, mocks: &mut Mocks) {
        let world = self.clone();
        (mocks.catalog.expect_entry())
            .returning(move |uri| Ok(world.session(uri).as_ref().map(testing::entry)));
        let world = self.clone();
        mocks.catalog.expect_find().returning(move |_, _| {
            let sessions = &world.state().sessions;
            Ok(sessions
                .iter()
                .map(|it| it.envelope.session.clone())
                .collect())
        });
        (mocks.membership.expect_backed_chats()).returning(|_, _| Ok([].into()));
        let world = self.clone();
        (mocks.membership.expect_chats())
            .returning(move |uri| Ok(world.session(uri).unwrap().chats));
        let world = self.clone();
        mocks.sessions.expect_read().returning(move |storage| {
            let record = world.owner(storage);
            Ok((record.clone(), testing::receipt(&record)))
        });
        let world = self.clone();
        (mocks.chats.expect_read()).returning(move |storage, scope| Ok(world.read(storage, scope)));
        let world = self.clone();
        mocks.chats.expect_items().returning(move |storage, _| {
            let queue = world.queue(storage.as_str()).into_iter();
            Ok(queue
                .map(|it| serde_json::to_string(&it).unwrap())
                .collect())
        });
        mocks.chats.expect_position().returning(|_, _| Ok(Some(0)));
    }

    fn expect_writes(&self, mocks: &mut Mocks) {
        let world = self.clone();
        mocks
            .chats
            .expect_write()
            .returning(move |storage, _, edit| {
                assert!(edit.turns.is_empty(), "a tool never writes a turn");
                let messages = edit
                    .put
                    .iter()
                    .map(|it| serde_json::from_str::<QueuedMessage>(&it.json).unwrap());
                (world.state().queues.entry(storage.to_string()).or_default()).extend(messages);
                Ok(())
            });
        let world = self.clone();
        (mocks.staging.expect_begin()).returning(move || Ok(Box::new(world.batch())));
        (mocks.catalog.expect_register()).returning(|_| Ok(vec![RegisterOutcome::Registered]));
        let world = self.clone();
        mocks.sessions.expect_lock().returning(move |storage, _| {
            let mut writer = MockSessionWriter::new();
            writer.expect_commit().returning(|_| Ok(()));
            writer.expect_acknowledge().returning(|| Ok(()));
            Ok(testing::locked(world.owner(storage), writer))
        });
        let world = self.clone();
        (mocks.catalog.expect_raise_epoch())
            .returning(move |uri| Ok(world.session(uri).map(|it| (Epoch(1), testing::entry(&it)))));
        (mocks.catalog.expect_store_payload()).returning(|_, _| Ok(PayloadOutcome::Applied));
        let world = self.clone();
        mocks
            .membership
            .expect_replace()
            .returning(move |uri, revision, entries| {
                let (revision, mut state) = (revision.next(), world.state());
                let record = state
                    .sessions
                    .iter_mut()
                    .find(|it| it.envelope.session == *uri);
                record
                    .unwrap()
                    .note_membership(ChatList { revision, entries });
                Ok(MembershipOutcome::Applied(revision))
            });
    }

    fn expect_quotas(&self, mocks: &mut Mocks) {
        let world = self.clone();
        mocks.quotas.expect_reserve().returning(move |quota, _| {
            let uses = &mut world.state().uses;
            let has_room =
                uses.iter().filter(|it| **it == quota.name).count() < quota.limit as usize;
            uses.extend(has_room.then_some(quota.name));
            Ok(has_room)
        });
        let world = self.clone();
        mocks.quotas.expect_release().returning(move |quota, _| {
            assert_eq!(world.state().uses.pop(), Some(quota.name));
            Ok(())
        });
    }

    fn batch(&self) -> MockBatch {
        let (mut batch, world) = (MockBatch::new(), self.clone());
        batch
            .expect_allocate()
            .return_const(StorageId::new(self.next_id()));
        batch.expect_create().returning(move |mut databases| {
            match databases.remove(0) {
                NewDatabase::Session(new) => world.state().sessions.push(new.record),
                NewDatabase::Chat(new) => world.state().new_chats.push(new.record),
            }
            Ok(())
        });
        batch.expect_publish().returning(|| Ok(()));
        batch.expect_settle().returning(|_| Ok(()));
        batch
    }

    fn next_id(&self) -> String {
        let mut state = self.state();
        state.ids += 1;
        format!("id{}", state.ids)
    }

    fn session(&self, uri: &SessionUri) -> Option<SessionRecord> {
        (self
            .state()
            .sessions
            .iter()
            .find(|it| it.envelope.session == *uri))
        .cloned()
    }

    fn owner(&self, storage: &StorageId) -> SessionRecord {
        let owns = |it: &&SessionRecord| {
            (it.chats.entries.iter().chain([&it.default_chat.entry]))
                .any(|chat| chat.storage == *storage)
        };
        self.state().sessions.iter().find(owns).unwrap().clone()
    }

    fn read(&self, storage: &StorageId, scope: TurnScope) -> StoredChat {
        let (session, mut state) = (self.owner(storage), self.state());
        state.scopes.push(scope);
        let mut record = session.default_chat;
        let peer = session
            .chats
            .entries
            .into_iter()
            .find(|it| it.storage == *storage);
        record.entry = peer.unwrap_or(record.entry);
        let (limit, before) = match scope {
            TurnScope::None => (0, 0),
            TurnScope::Last { limit, before } => (limit as usize, before as usize),
            _ => panic!("a tool never reads a whole chat"),
        };
        let all = state
            .turns
            .get(storage.as_str())
            .into_iter()
            .flatten()
            .cloned();
        let stored = |(turn, at)| StoredTurn {
            position: Some(at),
            recorded: false,
            turn,
        };
        let mut turns: Vec<_> = all.zip(0..).take(before).map(stored).collect();
        turns.drain(..turns.len().saturating_sub(limit));
        StoredChat { record, turns }
    }
}
