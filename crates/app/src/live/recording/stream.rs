//! The state of a recording that is not saved yet.

use std::collections::HashMap;
use std::sync::Arc;

use chatalog_domain::stream::{Fact, Spawned, StreamMachine, Update};
use chatalog_domain::{Activity, Chat, ChatId, ChatRecord, SessionUri, Timestamp, Turn};

use crate::live::channel::{Channel, Channels, end_of};
use crate::store::ChatRef;

/// What a recording shares with its saver.
pub(super) struct Stream {
    session: SessionUri,
    all_channels: Arc<Channels>,
    pub(super) machine: StreamMachine,
    pub(super) channels: HashMap<ChatId, Arc<Channel>>,
    /// The subagents whose chats are still to be added, in order.
    pub(super) spawned: Vec<ChatRecord>,
    /// The facts that are still to be stored, in order.
    pub(super) facts: Vec<Fact>,
    pub(super) unsaved_since: Option<Timestamp>,
    /// Whether the session was created only because the stream had not identified its conversation.
    pub(super) is_provisional: bool,
    /// The chat into which a provisional session is merged when the recording ends.
    pub(super) merge_target: Option<ChatRef>,
    /// The updates that have not been returned to the host yet.
    pub(super) pending_updates: Vec<Update>,
}

impl Stream {
    pub(super) fn new(chat: &ChatRef, seed: String, all_channels: Arc<Channels>) -> Self {
        Self {
            session: chat.session.clone(),
            all_channels,
            machine: StreamMachine::new(chat.session.clone(), chat.id.clone(), seed),
            channels: HashMap::new(),
            spawned: Vec::new(),
            facts: Vec::new(),
            unsaved_since: None,
            is_provisional: false,
            merge_target: None,
            pending_updates: Vec::new(),
        }
    }

    /// Runs one step of the state machine, and applies its updates in memory.
    pub(super) fn advance(
        &mut self,
        now: Timestamp,
        step: impl FnOnce(&mut StreamMachine) -> Vec<Update>,
    ) {
        for update in step(&mut self.machine) {
            self.unsaved_since.get_or_insert(now);
            match &update {
                Update::Action { chat, action, .. } => {
                    if let Some(Err(error)) = self.channels.get(chat).map(|it| it.apply(action)) {
                        tracing::warn!(%chat, %error, "an action did not fit its chat");
                        continue;
                    }
                }
                Update::TurnNamed { chat, alias, .. } => {
                    (self.channels.get(chat)).inspect(|it| it.name_turn(alias.clone()));
                }
                Update::LateToolOutput {
                    chat,
                    call,
                    content,
                    ..
                } => {
                    (self.channels.get(chat)).inspect(|it| it.replace_tool_output(call, content));
                }
                Update::Spawned(spawned) => self.spawn(spawned.clone()),
                Update::Fact(fact) => self.facts.push(fact.clone()),
                _ => {}
            }
            self.pending_updates.push(update);
        }
    }

    fn spawn(&mut self, spawned: Spawned) {
        let record = ChatRecord::of_subagent(
            self.session.clone(),
            spawned.chat,
            spawned.origin,
            spawned.title,
        );
        self.spawned.push(record.clone());
        self.open(record, None);
    }

    pub(super) fn open(&mut self, mut record: ChatRecord, last: Option<&Turn>) {
        record.activity = Activity::after(last);
        let chat = Chat::at(record.modified_at, record, Vec::new());
        let channel = self.all_channels.of(chat.resource.clone());
        self.channels.insert(chat.id.clone(), Arc::clone(&channel));
        channel.open(chat, end_of(last));
    }
}
