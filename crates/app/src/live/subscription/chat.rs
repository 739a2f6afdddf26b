//! Following one chat.

use std::collections::{HashSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use chatalog_domain::stream::Action;
use chatalog_domain::{Activity, Chat, Timestamp, Turn};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::TryRecvError;

use super::details::Details;
use super::{ChatEvent, FileWatch, Subscriptions};
use crate::live::channel::{Channel, LastTurn, Signal, end_of};
use crate::store::{ChatRef, POLL_INTERVAL, Waiter};
use crate::{Error, Result};

/// A snapshot of a chat, and then its actions in order.
///
/// There is never a gap. If actions cannot express a change, a new snapshot is sent instead. That
/// happens when the subscriber is more than 4,096 actions behind, when a finished call gains
/// output, and when another process changes the chat's status or its finished turns. A subscriber
/// never blocks the stream.
///
/// Changes to the title, the draft and the queue are read at most every 50 to 100 ms, so only the latest
/// of several is reported.
pub struct Subscription {
    service: Arc<Subscriptions>,
    chat: ChatRef,
    /// The most turns in a snapshot.
    turns: u32,
    channel: Arc<Channel>,
    ready: VecDeque<ChatEvent>,
    /// `None` if a snapshot is due.
    progress: Option<Progress>,
    details: Details,
    /// `None` if the details are to be read next.
    details_read_at: Option<Timestamp>,
    waiter: Waiter,
}

/// A subscriber's position in the chat.
struct Progress {
    signals: Receiver<Signal>,
    end: LastTurn,
    is_running: bool,
    /// The base and the end of the journal that another process is writing.
    journal: Option<(Turn, i64)>,
    watch: FileWatch,
}

impl Subscriptions {
    /// Follows a chat, with snapshots of its last `turns` turns.
    pub(crate) async fn subscribe(
        self: &Arc<Self>,
        chat: &ChatRef,
        turns: u32,
    ) -> Result<Subscription> {
        let mut subscription = self.start(chat, turns);
        while subscription.progress.is_none() {
            subscription.take_snapshot().await?;
        }
        Ok(subscription)
    }

    /// Like [`subscribe`](Self::subscribe), but leaves the first snapshot to the first event.
    pub(super) fn start(self: &Arc<Self>, chat: &ChatRef, turns: u32) -> Subscription {
        Subscription {
            service: Arc::clone(self),
            chat: chat.clone(),
            turns,
            channel: self.channels.of(chat.session.chat(&chat.id)),
            ready: VecDeque::new(),
            progress: None,
            details: Details::default(),
            details_read_at: None,
            waiter: Waiter::of_session(&chat.session),
        }
    }
}

impl Subscription {
    /// Waits for the next event. No event is lost if the future is dropped or returns an error.
    pub async fn next(&mut self) -> Result<ChatEvent> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                match &event {
                    ChatEvent::Snapshot(chat) => self.details.note_snapshot(chat),
                    ChatEvent::Action(Action::TurnStarted { turn_id, .. }) => {
                        self.details.note_start(turn_id);
                    }
                    _ => {}
                }
                return Ok(event);
            }
            let Some(progress) = &mut self.progress else {
                self.take_snapshot().await?;
                continue;
            };
            let now = self.service.clock.now();
            if self
                .details_read_at
                .is_none_or(|it| now.since(it) >= POLL_INTERVAL)
            {
                self.details_read_at = Some(now);
                match self
                    .details
                    .poll(&self.service, &self.chat, &mut self.ready)
                    .await
                {
                    // A subagent's chat is stored a moment after it has begun.
                    Err(Error::ChatNotFound { .. }) if self.channel.is_open() => {}
                    polled => polled?,
                }
                if !self.ready.is_empty() {
                    continue;
                }
            }
            let pause = self.service.store.wait(&mut self.waiter);
            let signal = tokio::select! {
                biased;
                signal = progress.signals.recv() => Some(signal.unwrap_or(Signal::Rewritten)),
                () = pause => None,
            };
            self.details_read_at.take_if(|_| signal.is_none());
            let is_current = match signal {
                Some(signal) => progress.follow(signal, &mut self.ready),
                None if self.channel.is_open() => true,
                None => {
                    let polling = progress.poll(&self.service, &self.chat, &mut self.ready);
                    polling.await?
                }
            };
            if !is_current {
                self.progress = None;
            }
        }
    }

    /// Queues a snapshot. If a concurrent change requires a retry, `progress` stays `None`.
    async fn take_snapshot(&mut self) -> Result<()> {
        let (unsaved, mut signals) = self.channel.join();
        let Subscriptions { store, chats, .. } = &*self.service;
        // The unsaved turns may be saved meanwhile, and must not push the others out of the page.
        let extra = unsaved.iter().flat_map(Chat::all_turns).count();
        let limit = self
            .turns
            .saturating_add(extra.try_into().unwrap_or(u32::MAX));
        let stored = async {
            chats
                .read_last(&store.storage(&self.chat).await?, limit)
                .await
        };
        let mut chat = match (stored.await, &unsaved) {
            // A subagent's chat is stored a moment after it has begun.
            (Err(Error::ChatNotFound { .. }), Some(unsaved)) => unsaved.clone(),
            (stored, _) => stored?,
        };
        let mut journal = None;
        if unsaved.is_none() {
            let storage = store.storage(&self.chat).await?;
            journal = self.service.chat_store.journal(&storage, 0).await?;
        }
        let mut later = Vec::new();
        loop {
            match signals.try_recv() {
                Ok(Signal::Action(Action::TurnStarted { .. })) if chat.omitted_turns > 0 => {
                    return Ok(());
                }
                Ok(Signal::Action(action)) => later.push(action),
                Err(TryRecvError::Empty) => break,
                _ => return Ok(()),
            }
        }

        if let Some(unsaved) = unsaved {
            overlay(&mut chat, unsaved, &later);
        } else if let Some(journal) = &journal {
            if (chat.active_turn.as_ref()).is_none_or(|turn| turn.id != journal.base.id) {
                return Ok(());
            }
            // Rebuild the running turn from the journal, so that it includes exactly the actions up
            // to the journal's end.
            chat.active_turn = Some(journal.replay().map_err(|_| self.chat.damaged())?);
        }
        let surplus = chat.all_turns().count().saturating_sub(self.turns as usize);
        chat.omitted_turns += chat.turns.drain(..surplus).map(|_| 1).sum::<u32>();
        let mut progress = Progress {
            signals,
            end: end_of(chat.all_turns().last()),
            is_running: chat.active_turn.is_some(),
            journal: journal.map(|it| (it.base, it.end)),
            watch: FileWatch::default(),
        };
        self.ready.push_back(ChatEvent::Snapshot(chat.into()));
        for action in later {
            progress.follow(Signal::Action(action), &mut self.ready);
        }
        self.progress = Some(progress);
        Ok(())
    }
}

impl Progress {
    /// Handles a signal from this process. Returns `false` if the subscriber needs a new snapshot.
    fn follow(&mut self, signal: Signal, ready: &mut VecDeque<ChatEvent>) -> bool {
        let action = match signal {
            Signal::Action(action) => action,
            Signal::Opened(end) => return end == self.end && !self.is_running,
            Signal::Rewritten => return false,
        };
        self.is_running = !action.ends_turn();
        if let Action::TurnComplete { duration, .. }
        | Action::TurnCancelled { duration, .. }
        | Action::Error { duration, .. } = &action
        {
            self.end = Some((action.turn_id().clone(), Some(*duration)));
        }
        ready.push_back(ChatEvent::Action(action));
        true
    }

    /// Checks what other processes have written. Returns `false` if the subscriber needs a new
    /// snapshot.
    async fn poll(
        &mut self,
        service: &Subscriptions,
        chat: &ChatRef,
        ready: &mut VecDeque<ChatEvent>,
    ) -> Result<bool> {
        let storage = service.store.storage(chat).await?;
        if let Some((base, end)) = &mut self.journal {
            let is_alive = service.store.is_leased(&storage).await?;
            let journal = service.chat_store.journal(&storage, *end).await?;
            let Some(journal) = journal.filter(|it| is_alive && it.base == *base) else {
                return Ok(false);
            };
            *end = journal.end;
            ready.extend(journal.actions.into_iter().map(ChatEvent::Action));
            return Ok(true);
        }
        let Some(watch) = service.poll_files(self.watch, &storage).await? else {
            return Ok(true);
        };
        let last = service.store.last_turn(&storage).await?;
        // A recording has started in this process meanwhile, and its signals will report the
        // changes.
        if !self.signals.is_empty() {
            return Ok(true);
        }
        self.watch = watch;
        Ok(end_of(last.map(|it| it.turn).as_ref()) == self.end)
    }
}

/// Appends to a stored chat the turns that were unsaved just before the chat was read. Those turns,
/// and any that the `later` actions start, may have been saved since, so their stored copies are
/// removed first.
fn overlay(chat: &mut Chat, unsaved: Chat, later: &[Action]) {
    let ids = unsaved.all_turns().map(|turn| &turn.id);
    let ids: HashSet<_> = ids.chain(later.iter().map(Action::turn_id)).collect();
    chat.turns.extend(chat.active_turn.take());
    (chat.turns)
        .retain(|turn| !ids.contains(&turn.id) && !turn.aliases.iter().any(|id| ids.contains(id)));
    chat.turns.iter_mut().for_each(Turn::close);
    chat.queued_messages
        .retain(|it| unsaved.all_turns().all(|turn| turn.id != it.id));
    chat.turns.extend(unsaved.turns);
    chat.modified_at = chat.modified_at.max(unsaved.modified_at);
    chat.activity = match unsaved.active_turn {
        Some(_) => unsaved.activity,
        None => Activity::after(chat.turns.last()),
    };
    chat.active_turn = unsaved.active_turn;
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Subscription({})", self.chat.link())
    }
}
