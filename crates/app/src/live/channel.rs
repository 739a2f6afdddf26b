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

/// One lock covers the unsaved turns and the sending, so a subscriber that joins sees no gap.
#[derive(Default)]
pub(super) struct Channel(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    /// There is one for as long as this process records the chat.
    draft: Option<Draft>,
    /// Made for the first subscriber, because its buffer is large.
    sender: Option<broadcast::Sender<Signal>>,
}

struct Draft {
    /// The running turn, and those that have ended since the last save.
    chat: Chat,
    /// The actions since the last save.
    journal: Vec<Action>,
    /// Whether those are not enough to save, so that the turns have to be written whole.
    needs_write: bool,
}

#[derive(Clone)]
pub(super) enum Signal {
    Action(Action),
    /// A recording begins, and the stored chat ends like this.
    Opened(End),
    /// The stored turns have changed in a way that no action tells.
    Rewritten,
}

/// The id and duration of a chat's last turn: enough to tell whether the chat has moved on.
pub(super) type End = Option<(TurnId, Option<u64>)>;

/// What has to be saved.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(super) enum Unsaved {
    Journal(Vec<Action>),
    Turns {
        ended: Vec<Turn>,
        running: Option<(Turn, Activity)>,
    },
}

pub(super) fn end_of(last: Option<&Turn>) -> End {
    last.map(|turn| (turn.id.clone(), turn.duration))
}

impl Channels {
    pub(super) fn of(&self, chat: ChatUri) -> Arc<Channel> {
        self.0.get_or_default(chat)
    }
}

impl Channel {
    /// Begins a recording. `chat` has no turns.
    pub(super) fn open(&self, chat: Chat, stored: End) {
        let mut inner = lock(&self.0);
        inner.draft = Some(Draft {
            chat,
            journal: Vec::new(),
            needs_write: false,
        });
        inner.send(|| Signal::Opened(stored));
    }

    pub(super) fn close(&self) {
        let mut inner = lock(&self.0);
        let draft = inner.draft.take();
        if draft.is_some_and(|it| it.needs_write || !it.journal.is_empty()) {
            inner.send(|| Signal::Rewritten);
        }
    }

    pub(super) fn is_open(&self) -> bool {
        lock(&self.0).draft.is_some()
    }

    /// The unsaved turns if the chat is being recorded, and every signal after them.
    pub(super) fn join(&self) -> (Option<Chat>, broadcast::Receiver<Signal>) {
        let mut inner = lock(&self.0);
        let sender = (inner.sender).get_or_insert_with(|| broadcast::Sender::new(BACKLOG));
        let signals = sender.subscribe();
        (inner.draft.as_ref().map(|it| it.chat.clone()), signals)
    }

    pub(super) fn apply(&self, action: &Action) -> Result<(), InvalidAction> {
        let mut inner = lock(&self.0);
        if let Some(draft) = &mut inner.draft {
            let before = draft.chat.activity;
            draft.chat.apply(action)?;
            // Lists show what a chat is doing, and nothing else that an action can change.
            draft.needs_write |= draft.chat.activity != before;
            if !draft.needs_write {
                Journal::push(&mut draft.journal, action);
            }
            inner.send(|| Signal::Action(action.clone()));
        }
        Ok(())
    }

    pub(super) fn name_turn(&self, alias: TurnId) {
        if let Some(draft) = &mut lock(&self.0).draft
            && let Some(turn) = &mut draft.chat.active_turn
        {
            turn.add_alias(alias);
            draft.needs_write = true;
        }
    }

    pub(super) fn replace_tool_output(&self, call: &ToolCallId, content: &[ToolContent]) {
        let mut inner = lock(&self.0);
        if let Some(draft) = &mut inner.draft {
            draft.chat.replace_tool_output(call, content);
            draft.needs_write = true;
            inner.send(|| Signal::Rewritten);
        }
    }

    /// Hands over what has to be saved. [`saved`](Self::saved) or [`require_full_save`](Self::require_full_save) follows.
    pub(super) fn unsaved(&self) -> Option<Unsaved> {
        let mut inner = lock(&self.0);
        let Draft {
            chat,
            journal,
            needs_write,
        } = inner.draft.as_mut()?;
        let journal = std::mem::take(journal);
        if !std::mem::take(needs_write) {
            return (!journal.is_empty()).then_some(Unsaved::Journal(journal));
        }
        Some(Unsaved::Turns {
            ended: chat.turns.clone(),
            running: chat.active_turn.clone().map(|turn| (turn, chat.activity)),
        })
    }

    /// Forgets this many ended turns.
    pub(super) fn saved(&self, ended: usize) {
        if let Some(draft) = &mut lock(&self.0).draft {
            draft.chat.turns.drain(..ended);
        }
    }

    /// Makes the next save a whole one, because it is not known what the store has.
    pub(super) fn require_full_save(&self) {
        if let Some(draft) = &mut lock(&self.0).draft {
            draft.needs_write |= draft.chat.all_turns().next().is_some();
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
