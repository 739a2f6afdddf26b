//! Passing a recording's actions to the subscribers in its process.

use std::sync::{Arc, Mutex};

use chatalog_domain::stream::{Action, InvalidAction};
use chatalog_domain::{Activity, Chat, ChatUri, Journal, ToolCallId, ToolContent, Turn, TurnId};
use tokio::sync::broadcast;

use super::lock;
use crate::weak_map::WeakMap;

/// How many actions a subscriber can fall behind before it needs a new snapshot.
pub(super) const BACKLOG: usize = 4096;

/// The channel of each chat that this process records or follows.
#[derive(Default)]
pub(crate) struct Channels(WeakMap<ChatUri, Channel>);

/// One chat's channel. A single lock covers both the unsaved turns and sending, so a new subscriber
/// sees no gap.
#[derive(Default)]
pub(super) struct Channel(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// Present while this process records the chat.
    buffer: Option<Buffer>,
    /// Created only for the first subscriber, because its buffer is large.
    sender: Option<broadcast::Sender<Signal>>,
}

struct Buffer {
    /// The running turn, and those that have ended since the last save.
    chat: Chat,
    /// The actions since the last save.
    journal: Vec<Action>,
    /// Whether the journal is insufficient, so that the next save must write whole turns.
    needs_write: bool,
}

#[derive(Clone)]
pub(super) enum Signal {
    Action(Action),
    /// A recording has started. The value identifies the last stored turn.
    Opened(LastTurn),
    /// The stored turns have changed in a way that no action can express.
    Rewritten,
}

/// The id and duration of a chat's last turn, which are enough to detect that the chat has changed.
pub(super) type LastTurn = Option<(TurnId, Option<u64>)>;

/// What has to be saved.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(super) enum Unsaved {
    Journal(Vec<Action>),
    Turns {
        ended: Vec<Turn>,
        running: Option<(Turn, Activity)>,
    },
}

pub(super) fn end_of(last: Option<&Turn>) -> LastTurn {
    last.map(|turn| (turn.id.clone(), turn.duration))
}

impl Channels {
    pub(super) fn of(&self, chat: ChatUri) -> Arc<Channel> {
        self.0.get_or_default(chat)
    }
}

impl Channel {
    /// Begins a recording. `chat` has no turns.
    pub(super) fn open(&self, chat: Chat, stored: LastTurn) {
        let mut inner = lock(&self.0);
        inner.buffer = Some(Buffer {
            chat,
            journal: Vec::new(),
            needs_write: false,
        });
        inner.send(|| Signal::Opened(stored));
    }

    pub(super) fn close(&self) {
        let mut inner = lock(&self.0);
        let buffer = inner.buffer.take();
        if buffer.is_some_and(|it| it.needs_write || !it.journal.is_empty()) {
            inner.send(|| Signal::Rewritten);
        }
    }

    pub(super) fn is_open(&self) -> bool {
        lock(&self.0).buffer.is_some()
    }

    /// Subscribes to the channel. Returns the unsaved turns if the chat is being recorded, and a
    /// receiver for all later signals.
    pub(super) fn join(&self) -> (Option<Chat>, broadcast::Receiver<Signal>) {
        let mut inner = lock(&self.0);
        let sender = (inner.sender).get_or_insert_with(|| broadcast::Sender::new(BACKLOG));
        let signals = sender.subscribe();
        (inner.buffer.as_ref().map(|it| it.chat.clone()), signals)
    }

    pub(super) fn apply(&self, action: &Action) -> Result<(), InvalidAction> {
        let mut inner = lock(&self.0);
        if let Some(buffer) = &mut inner.buffer {
            let before = buffer.chat.activity;
            buffer.chat.apply(action)?;
            // The activity is the only listed value that an action can change. Updating the list
            // needs a full write.
            buffer.needs_write |= buffer.chat.activity != before;
            if !buffer.needs_write {
                Journal::push(&mut buffer.journal, action);
            }
            inner.send(|| Signal::Action(action.clone()));
        }
        Ok(())
    }

    pub(super) fn name_turn(&self, alias: TurnId) {
        if let Some(buffer) = &mut lock(&self.0).buffer
            && let Some(turn) = &mut buffer.chat.active_turn
        {
            turn.add_alias(alias);
            buffer.needs_write = true;
        }
    }

    pub(super) fn replace_tool_output(&self, call: &ToolCallId, content: &[ToolContent]) {
        let mut inner = lock(&self.0);
        if let Some(buffer) = &mut inner.buffer {
            buffer.chat.replace_tool_output(call, content);
            buffer.needs_write = true;
            inner.send(|| Signal::Rewritten);
        }
    }

    /// Takes the changes to save. The caller must then report a write of turns with
    /// [`saved`](Self::saved), or a failure with [`require_full_save`](Self::require_full_save).
    pub(super) fn unsaved(&self) -> Option<Unsaved> {
        let mut inner = lock(&self.0);
        let buffer = inner.buffer.as_mut()?;
        let chat = &buffer.chat;
        let journal = std::mem::take(&mut buffer.journal);
        if !std::mem::take(&mut buffer.needs_write) {
            return (!journal.is_empty()).then_some(Unsaved::Journal(journal));
        }
        Some(Unsaved::Turns {
            ended: chat.turns.clone(),
            running: chat.active_turn.clone().map(|turn| (turn, chat.activity)),
        })
    }

    /// Drops the first `ended` turns, which are now stored.
    pub(super) fn saved(&self, ended: usize) {
        if let Some(buffer) = &mut lock(&self.0).buffer {
            buffer.chat.turns.drain(..ended);
        }
    }

    /// Makes the next save write whole turns, because the stored state is unknown.
    pub(super) fn require_full_save(&self) {
        if let Some(buffer) = &mut lock(&self.0).buffer {
            buffer.needs_write |= buffer.chat.all_turns().next().is_some();
        }
    }

    pub(super) fn rewritten(&self) {
        lock(&self.0).send(|| Signal::Rewritten);
    }
}

impl Inner {
    fn send(&self, signal: impl FnOnce() -> Signal) {
        if let Some(sender) = self.sender.as_ref().filter(|it| it.receiver_count() > 0) {
            // The last subscriber may just have left.
            let _ = sender.send(signal());
        }
    }
}
