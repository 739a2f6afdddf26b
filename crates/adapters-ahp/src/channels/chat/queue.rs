//! A chat's queue. An agent takes no message during a turn, so a steering message waits at the front.

use std::sync::Arc;

use ahp_types::actions::ChatPendingMessageSetAction;
use ahp_types::state::PendingMessageKind;
use chatalog_app::Error;
use chatalog_domain::{Approve, QueuedMessage, TurnId};
use serde_json::json;

use super::{Awaited, ChatChannel, State};
use crate::error::{Result, require};
use crate::hub::{Audience, Dispatch};
use crate::wire::actions;

impl ChatChannel {
    pub(super) async fn set_pending(
        self: &Arc<Self>,
        state: &mut State,
        action: ChatPendingMessageSetAction,
        dispatch: &Dispatch,
    ) -> Result {
        let id = TurnId::new(action.id);
        let message = actions::message(&action.message)?;
        let is_steering = action.kind == PendingMessageKind::Steering;
        let old_kind = state.kind_of(&id);
        if let Some(known) = state.chat.queued_messages.iter_mut().find(|it| it.id == id) {
            require(
                self.handle
                    .replace_queued(&id, Some(message.clone()))
                    .await?,
                "the message has started",
            )?;
            known.message = message;
            if old_kind != action.kind {
                self.publish(
                    &json!({"type": "chat/pendingMessageRemoved", "kind": old_kind, "id": id}),
                );
            }
        } else {
            self.send(state, &id, message.clone()).await?;
            state
                .chat
                .queued_messages
                .push(QueuedMessage::new(id.clone(), message, Approve::Ask));
        }
        self.echo(dispatch, Audience::All);

        let replaced = state
            .steering
            .take_if(|it| is_steering || *it == id)
            .filter(|it| *it != id);
        state
            .chat
            .queued_messages
            .retain(|it| Some(&it.id) != replaced.as_ref());
        if is_steering {
            state.steering = Some(id.clone());
            self.put_first(id, replaced).await;
        }
        if state.follower.is_none() {
            self.publish_effects(state).await;
        }
        Ok(())
    }

    pub(super) async fn remove_pending(
        &self,
        state: &mut State,
        id: &TurnId,
        kind: &PendingMessageKind,
    ) -> Result {
        let is_known =
            state.chat.queued_messages.iter().any(|it| it.id == *id) && state.kind_of(id) == *kind;
        require(
            is_known && self.handle.replace_queued(id, None).await?,
            "that message is not waiting",
        )?;
        state.chat.queued_messages.retain(|it| it.id != *id);
        Ok(())
    }

    pub(super) async fn reorder_queue(&self, state: &State, order: Vec<String>) -> Result {
        let order: Vec<_> = state
            .steering
            .iter()
            .cloned()
            .chain(order.into_iter().map(TurnId::new))
            .collect();
        self.handle.reorder_queue(&order).await?;
        Ok(())
    }

    /// Publishes the difference between the stored queue and the clients'.
    pub(super) async fn read_queue(&self, state: &mut State) -> Result {
        let mut queue = self.handle.queue().await?;
        self.reject_removed(state, &queue).await;
        let has_started = |id: &TurnId| {
            state.chat.all_turns().any(|it| it.id == *id)
                || state.awaits(&Awaited::Start(id.clone()))
        };
        queue.retain(|it| !has_started(&it.id));
        let published = &state.chat.queued_messages;

        for gone in published
            .iter()
            .filter(|old| queue.iter().all(|it| it.id != old.id))
        {
            self.publish(&json!({"type": "chat/pendingMessageRemoved", "kind": state.kind_of(&gone.id), "id": gone.id}));
        }
        for QueuedMessage { id, message, .. } in &queue {
            if !published
                .iter()
                .any(|it| it.id == *id && it.message == *message)
            {
                self.publish(&json!({"type": "chat/pendingMessageSet", "kind": state.kind_of(id), "id": id, "message": message}));
            }
        }
        let order: Vec<_> = queue.iter().map(|it| &it.id).collect();
        if order.len() > 1 && !published.iter().map(|it| &it.id).eq(order.iter().copied()) {
            self.publish(&json!({"type": "chat/queuedMessagesReordered", "order": order}));
        }
        state.chat.queued_messages = queue;
        Ok(())
    }

    /// Moves an accepted message to the front, in place of any steering message that it replaces.
    pub(super) async fn put_first(&self, id: TurnId, replaced: Option<TurnId>) {
        let moved = async {
            if let Some(replaced) = replaced {
                self.handle.replace_queued(&replaced, None).await?;
            }
            self.handle.reorder_queue(&[id]).await
        };
        if let Err(error) = moved.await {
            tracing::warn!(%error, "a message stays at the end of the queue");
        }
    }

    /// Rejects the starts of turns whose messages another process has taken out of the queue.
    async fn reject_removed(&self, state: &mut State, queue: &[QueuedMessage]) {
        for pending in std::mem::take(&mut state.pending) {
            if let Awaited::Start(turn) = &pending.awaited
                && queue.iter().all(|it| it.id != *turn)
                && matches!(
                    self.handle.find_turn(turn.as_str()).await,
                    Err(Error::TurnNotFound { .. })
                )
            {
                self.services
                    .hub
                    .reject(&self.name, pending.dispatch, "the message was removed");
            } else {
                state.pending.push(pending);
            }
        }
    }
}

impl State {
    fn kind_of(&self, id: &TurnId) -> PendingMessageKind {
        if self.steering.as_ref() == Some(id) {
            PendingMessageKind::Steering
        } else {
            PendingMessageKind::Queued
        }
    }
}
