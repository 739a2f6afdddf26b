//! Forwarding what happens to a chat in the store.

use std::sync::{Arc, Weak};
use std::time::Duration;

use chatalog_app::{ChatEvent, Subscription};
use chatalog_domain::stream::{Action, CatchUp, catch_up};
use chatalog_domain::{Chat, Journal};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{Awaited, ChatChannel, PAGE, Pending, State};
use crate::channels::session::Overview;
use crate::error::{Result, RpcError};
use crate::hub::Audience;
use crate::wire::actions::with_options;
use crate::wire::state::{ARCHIVED, READ};

/// How long to gather events, so that a fast stream becomes few, larger deltas.
const BATCH_TIME: Duration = Duration::from_millis(15);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Events that arrived close together.
#[derive(Default)]
struct Batch {
    snapshot: Option<Chat>,
    actions: Vec<Action>,
    title: Option<String>,
    /// The draft or the queue changed. Both are read again, because a client may have changed them meanwhile.
    has_details: bool,
}

impl ChatChannel {
    /// Reads the chat's last turns, and starts the task that forwards everything after them.
    pub(super) async fn follow(self: &Arc<Self>) -> Result<(Chat, AbortOnDropHandle<()>)> {
        let mut subscription = self.handle.subscribe_to_last(PAGE).await?;
        let ChatEvent::Snapshot(chat) = subscription.next().await? else {
            return Err(RpcError::invalid("the chat could not be read"));
        };
        Ok((*chat, spawn(self, subscription)))
    }

    /// Publishes what has happened in the store, without waiting for the task to hear of it.
    pub(super) async fn read_again(self: &Arc<Self>, state: &mut State) -> Result {
        let (chat, follower) = self.follow().await?;
        self.replace_turns(state, chat).await?;
        state.follower = Some(follower);
        self.reject_for_ended_turns(state);
        Ok(())
    }

    /// Publishes changes to the draft and the queue.
    pub(super) async fn read_details(&self, state: &mut State) -> Result {
        if state.follower.is_none() {
            return Ok(());
        }
        let draft = self.handle.draft().await?;
        if draft.as_ref() != state.draft.as_ref().map(|(stored, _)| stored) {
            state.draft = draft.map(|it| (it.clone(), json!(it)));
            let mut action = json!({"type": "chat/draftChanged"});
            if let Some((_, draft)) = &state.draft {
                action["draft"] = draft.clone();
            }
            self.publish(&action);
        }
        self.read_queue(state).await
    }

    async fn forward(&self, batch: Batch) -> Result {
        let mut state = self.state.lock().await;
        let has_details = batch.has_details || batch.snapshot.is_some();
        let has_ended = batch.actions.iter().any(Action::ends_turn);
        if let Some(chat) = batch.snapshot {
            self.replace_turns(&mut state, chat).await?;
        }
        for action in batch.actions {
            state.chat.apply(&action).map_err(RpcError::invalid)?;
            self.publish_action(&mut state, &action);
        }
        let surplus = state.chat.turns.len().saturating_sub(PAGE as usize);
        state.chat.omitted_turns += state.chat.turns.drain(..surplus).map(|_| 1).sum::<u32>();
        if let Some(title) = batch.title {
            state.chat.title = title;
        }
        self.reject_for_ended_turns(&mut state);
        if has_ended {
            self.publish_flags(&mut state);
        }
        if has_details {
            self.read_details(&mut state).await?;
        }
        Ok(())
    }

    /// Publishes the difference to a newer version of the chat. The protocol has no way to send a snapshot.
    async fn replace_turns(&self, state: &mut State, mut new: Chat) -> Result {
        let first = state.chat.omitted_turns;
        let skipped = self.stored_turns(first, new.omitted_turns).await?;
        let known = first.saturating_sub(new.omitted_turns) as usize;
        let old_turns: Vec<_> = state.chat.all_turns().collect();
        let new_turns: Vec<_> = skipped.iter().chain(new.all_turns().skip(known)).collect();
        let CatchUp { kept, mut actions } = catch_up(&old_turns, &new_turns, new.modified_at);

        if kept < old_turns.len() {
            state
                .first_turns
                .retain(|client, _| self.services.hub.is_subscribed(client, &self.name));
            let last_kept = kept.checked_sub(1).and_then(|it| old_turns.get(it));
            let is_known_to_all = state
                .first_turns
                .values()
                .all(|it| (*it as usize) < first as usize + kept);
            if let Some(turn) = last_kept.filter(|_| is_known_to_all) {
                self.publish(&json!({"type": "chat/truncated", "turnId": turn.id}));
            } else if first == 0 && kept == 0 {
                self.publish(&json!({"type": "chat/truncated"}));
                state.first_turns.clear();
            } else {
                // A client ignores a truncation at a turn that it lacks, so all start again.
                let mut turns = self.stored_turns(0, new.omitted_turns).await?;
                turns.extend(new.turns.iter().cloned());
                actions = catch_up(&[], &Vec::from_iter(&new.active_turn), new.modified_at).actions;
                self.publish(&json!({"type": "chat/truncated"}));
                self.publish(&json!({"type": "chat/turnsLoaded", "turns": turns}));
                state.first_turns.clear();
            }
        }
        for action in &actions {
            self.publish_action(state, action);
        }
        new.queued_messages = std::mem::take(&mut state.chat.queued_messages);
        state.chat = new;
        Ok(())
    }

    fn publish_action(&self, state: &mut State, action: &Action) {
        let turn = action.turn_id().clone();
        let mut json = json!(action);
        let awaited = match action {
            Action::Meta { .. } => return,
            Action::TurnStarted { .. } => {
                // This removes the message from the clients' queues. They ignore an id that is not there.
                json["queuedMessageId"] = json!(turn);
                state.chat.queued_messages.retain(|it| it.id != turn);
                state.flags &= !READ;
                Some(Awaited::Start(turn))
            }
            Action::TurnCancelled { .. } => Some(Awaited::Cancellation(turn)),
            Action::ToolCallConfirmed { tool_call_id, .. } => {
                Some(Awaited::Confirmation(turn, tool_call_id.clone()))
            }
            Action::ToolCallReady {
                confirmed: None, ..
            } => {
                json = with_options(json);
                None
            }
            _ => None,
        };
        let position = state
            .pending
            .iter()
            .position(|it| Some(&it.awaited) == awaited.as_ref());
        let origin = position.map(|it| state.pending.remove(it).dispatch.origin);
        self.services
            .hub
            .send(&self.name, &json, Audience::All, origin);
    }

    /// Rejects the cancellations and confirmations whose turns have ended without them.
    fn reject_for_ended_turns(&self, state: &mut State) {
        let running: Vec<_> = state.running_turns().cloned().collect();
        let ended = state.pending.extract_if(.., |it| match &it.awaited {
            Awaited::Start(_) => false,
            Awaited::Cancellation(turn) | Awaited::Confirmation(turn, _) => !running.contains(turn),
        });
        for Pending { dispatch, .. } in ended {
            self.services
                .hub
                .reject(&self.name, dispatch, "the turn has ended");
        }
    }

    /// Ends the turn of a chat that was deleted, and rejects whatever waits.
    async fn end_deleted(&self) {
        let state = &mut *self.state.lock().await;
        if let Some(mut turn) = state.chat.active_turn.take() {
            self.publish(&json!({"type": "chat/turnCancelled", "turnId": turn.id, "duration": 0}));
            turn.close();
            state.chat.turns.push(turn);
        }
        for Pending { dispatch, .. } in state.pending.drain(..) {
            self.services
                .hub
                .reject(&self.name, dispatch, "the chat was deleted");
        }
    }

    fn publish_flags(&self, state: &mut State) {
        let Some(flags) = self.flags() else { return };
        let changed = flags ^ std::mem::replace(&mut state.flags, flags);
        for (flag, kind, name) in [
            (READ, "chat/isReadChanged", "isRead"),
            (ARCHIVED, "chat/isArchivedChanged", "isArchived"),
        ] {
            if changed & flag != 0 {
                let action = json!({"type": kind, name: flags & flag != 0});
                self.services
                    .hub
                    .send(&self.name, &action, Audience::Current, None);
            }
        }
    }
}

fn spawn(channel: &Arc<ChatChannel>, subscription: Subscription) -> AbortOnDropHandle<()> {
    let overview = channel.session.overview.subscribe();
    let channel = Arc::downgrade(channel);
    AbortOnDropHandle::new(tokio::spawn(async move {
        tokio::join!(
            follow_store(&channel, subscription),
            follow_session(&channel, overview)
        );
    }))
}

async fn follow_store(channel: &Weak<ChatChannel>, mut subscription: Subscription) -> Option<()> {
    let mut error = loop {
        let passed = match next_batch(&mut subscription).await {
            Ok(batch) => channel.upgrade()?.forward(batch).await,
            Err(error) => Err(error),
        };
        if let Err(error) = passed {
            break error;
        }
    };
    // Events may have been lost, so a new task takes over as soon as the chat can be read.
    loop {
        if error.is_not_found() {
            channel.upgrade()?.end_deleted().await;
        } else {
            tracing::warn!(%error, "a chat could not be followed");
        }
        sleep(RETRY_AFTER).await;
        let channel = channel.upgrade()?;
        error = channel
            .read_again(&mut *channel.state.lock().await)
            .await
            .err()?;
    }
}

async fn follow_session(
    channel: &Weak<ChatChannel>,
    mut overview: watch::Receiver<Overview>,
) -> Option<()> {
    loop {
        overview.changed().await.ok()?;
        let channel = channel.upgrade()?;
        channel.publish_flags(&mut *channel.state.lock().await);
    }
}

async fn next_batch(subscription: &mut Subscription) -> Result<Batch> {
    let mut batch = Batch::default();
    let mut event = subscription.next().await?;
    let deadline = Instant::now() + BATCH_TIME;
    loop {
        match event {
            ChatEvent::Snapshot(chat) => {
                batch.actions.clear();
                batch.snapshot = Some(*chat);
            }
            ChatEvent::Action(action) => Journal::push(&mut batch.actions, &action),
            ChatEvent::Title(title) => batch.title = Some(title),
            _ => batch.has_details = true,
        }
        if Instant::now() >= deadline {
            return Ok(batch);
        }
        match timeout_at(deadline, subscription.next()).await {
            Ok(next) => event = next?,
            Err(_) => return Ok(batch),
        }
    }
}
