//! What clients do to a chat.

use std::sync::Arc;
use std::time::Duration;

use ahp_types::actions::{ChatToolCallConfirmedAction, ChatTurnStartedAction};
use chatalog_app::{Error, ImportOptions};
use chatalog_domain::stream::Permission;
use chatalog_domain::{
    Confirmation, ErrorInfo, Message, Timestamp, ToolCallId, ToolStatus, Turn, TurnId,
};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Awaited, ChatChannel, Pending, State};
use crate::error::{Result, RpcError, require};
use crate::hub::{Audience, Dispatch};
use crate::limits;
use crate::services::now;
use crate::wire::actions::{self, ClientAction, unsupported};
use crate::wire::state::{ARCHIVED, READ, with_flag};

/// How often to retry a truncation while the agent of an ended turn is still exiting.
const BUSY_RETRIES: u32 = 100;
const BUSY_PAUSE: Duration = Duration::from_millis(50);
/// How long a truncation waits for another import.
const IMPORT_WAIT: Duration = Duration::from_secs(2);

impl ChatChannel {
    pub(crate) async fn dispatch(
        self: &Arc<Self>,
        action: ClientAction,
        dispatch: &Dispatch,
    ) -> Result {
        let state = &mut *self.loaded().await?;
        let mut audience = Audience::All;
        match action {
            ClientAction::StartTurn(it) => return self.start_turn(state, it, dispatch).await,
            ClientAction::CancelTurn(it) => {
                return self
                    .cancel_turn(state, TurnId::new(it.turn_id), dispatch)
                    .await;
            }
            ClientAction::ConfirmCall(it) => return self.confirm(state, it, dispatch).await,
            ClientAction::Truncate(it) => {
                return self
                    .truncate(state, it.turn_id.map(TurnId::new), dispatch)
                    .await;
            }
            ClientAction::SetPending(it) => return self.set_pending(state, it, dispatch).await,
            ClientAction::RemovePending(it) => {
                self.remove_pending(state, &TurnId::new(it.id), &it.kind)
                    .await?;
            }
            ClientAction::ReorderQueue(it) => self.reorder_queue(state, it.order).await?,
            ClientAction::Rename(it) => self.session.rename_chat(&self.handle, &it.title).await?,
            ClientAction::SetDraft(it) => {
                let stored = it.draft.as_ref().map(actions::draft).transpose()?;
                if self.session.is_saved() {
                    self.handle.set_draft(stored.as_ref()).await?;
                }
                state.draft = stored.map(|stored| (stored, json!(it.draft)));
            }
            ClientAction::MarkChatRead(it) => {
                let read_at = if it.is_read {
                    now().max(state.chat.modified_at)
                } else {
                    Timestamp::from_millis(-1)
                };
                self.session
                    .change_flags(&self.handle, |flags| flags.read_at = Some(read_at))
                    .await?;
                state.flags = with_flag(state.flags, READ, it.is_read);
                audience = Audience::Current;
            }
            ClientAction::ArchiveChat(it) => {
                self.session
                    .change_flags(&self.handle, |flags| flags.archived = it.is_archived)
                    .await?;
                state.flags = with_flag(state.flags, ARCHIVED, it.is_archived);
                audience = Audience::Current;
            }
            _ => return Err(unsupported()),
        }
        self.echo(dispatch, audience);
        Ok(())
    }

    /// Queues a message. The first one also stores its session.
    pub(super) async fn send(
        &self,
        state: &State,
        turn: &TurnId,
        message: Message,
    ) -> chatalog_app::Result<()> {
        let prompt = self.services.turns.prompt(message, Some(turn.clone()));
        if self.session.is_saved() {
            self.services.turns.track(self.handle.send(prompt).await?);
            return Ok(());
        }
        self.services.turns.track(self.session.start(prompt).await?);
        if let Some((draft, _)) = &state.draft
            && let Err(error) = self.handle.set_draft(Some(draft)).await
        {
            tracing::warn!(%error, "a draft could not be stored");
        }
        Ok(())
    }

    /// Publishes the effects of an action that has been accepted, and so can no longer be rejected.
    pub(super) async fn publish_effects(self: &Arc<Self>, state: &mut State) {
        if let Err(error) = self.read_again(state).await {
            tracing::warn!(chat = self.name, %error, "a chat could not be read");
        }
    }

    pub(super) fn echo(&self, dispatch: &Dispatch, audience: Audience) {
        self.services.hub.echo(&self.name, dispatch, audience);
    }

    async fn start_turn(
        self: &Arc<Self>,
        state: &mut State,
        action: ChatTurnStartedAction,
        dispatch: &Dispatch,
    ) -> Result {
        let turn = TurnId::new(action.turn_id);
        let message = actions::message(&action.message)?;
        if state.is_busy() {
            // No event tells when another program's turn has been quiet for long enough to count as ended.
            self.read_again(state).await?;
        }
        require(!state.is_busy(), "a turn is running")?;
        match self.send(state, &turn, message).await {
            Err(Error::Agent(error)) if state.chat.active_turn.is_none() => {
                self.show_failure(state, &turn, &error.into(), dispatch);
                return Ok(());
            }
            sent => sent?,
        }
        if !state.chat.queued_messages.is_empty() {
            self.put_first(turn.clone(), None).await;
        }
        self.echo_when_stored(state, Awaited::Start(turn), dispatch);
        if state.follower.is_none() {
            self.publish_effects(state).await;
        }
        Ok(())
    }

    /// Tells the sender why an agent cannot run its turn, and then takes the turn back, since nothing was
    /// stored. The editor would show an empty reply for a rejection.
    fn show_failure(&self, state: &State, turn: &TurnId, error: &ErrorInfo, dispatch: &Dispatch) {
        let sender = || Audience::Client(dispatch.origin.client_id.clone());
        let failure = json!({"type": "chat/error", "turnId": turn, "duration": 0, "part": {"kind": "error", "error": error}});
        let mut withdrawal = json!({"type": "chat/truncated"});
        if let Some(last) = state.chat.turns.last() {
            withdrawal["turnId"] = json!(last.id);
        }
        self.echo(dispatch, sender());
        self.services.hub.send(&self.name, &failure, sender(), None);
        self.services
            .hub
            .send(&self.name, &withdrawal, sender(), None);
    }

    async fn cancel_turn(
        self: &Arc<Self>,
        state: &mut State,
        turn: TurnId,
        dispatch: &Dispatch,
    ) -> Result {
        require(
            state.running_turns().any(|it| *it == turn),
            "that turn is not running",
        )?;
        require(
            self.handle.cancel_turn(&turn).await?,
            "the turn has ended, or another program runs it",
        )?;
        self.echo_when_stored(state, Awaited::Cancellation(turn), dispatch);
        Ok(())
    }

    async fn confirm(
        self: &Arc<Self>,
        state: &mut State,
        action: ChatToolCallConfirmedAction,
        dispatch: &Dispatch,
    ) -> Result {
        let turn = TurnId::new(action.turn_id);
        let call = ToolCallId::new(action.tool_call_id);
        let awaited = Awaited::Confirmation(turn.clone(), call.clone());
        let running = state.chat.active_turn.iter().filter(|it| it.id == turn);
        let is_waiting = running
            .flat_map(Turn::tool_calls)
            .any(|it| it.tool_call_id == call && it.status == ToolStatus::PendingConfirmation);
        // The editor sends an approval that nobody gave right after it has cancelled the turn.
        let is_settled = state.awaits(&Awaited::Cancellation(turn)) || state.awaits(&awaited);
        require(
            is_waiting && !is_settled,
            "that call is not waiting for a confirmation",
        )?;
        require(
            action.edited_tool_input.is_none(),
            "the call's input cannot be edited",
        )?;

        let option = if action.approved { "allow" } else { "deny" };
        require(
            action.selected_option_id.is_none_or(|it| it == option),
            "the option contradicts `approved`",
        )?;

        let permission = if action.approved {
            Permission::Granted(Confirmation::UserAction)
        } else {
            Permission::Denied
        };
        let is_answered = self
            .services
            .turns
            .answer(&self.handle.link(), &call, permission)
            .await;
        require(
            is_answered,
            "only the program that runs the turn can confirm its calls",
        )?;
        self.echo_when_stored(state, awaited, dispatch);
        Ok(())
    }

    async fn truncate(
        self: &Arc<Self>,
        state: &mut State,
        keep: Option<TurnId>,
        dispatch: &Dispatch,
    ) -> Result {
        require(self.session.is_saved(), "the session has had no turn yet")?;
        // A truncation that cannot succeed must not cancel a turn.
        require(
            !self.handle.id().is_subagent(),
            "a subagent's chat is read-only",
        )?;
        require(
            state.chat.queued_messages.is_empty(),
            "remove the waiting messages first",
        )?;
        if let Some(keep) = &keep {
            require(
                self.handle.find_turn(keep.as_str()).await? == *keep,
                "the chat has no such turn",
            )?;
        }
        for turn in state.running_turns().cloned().collect::<Vec<_>>() {
            if self.handle.cancel_turn(&turn).await? {
                let ended = timeout(limits::STOP_TIME, self.handle.wait_for(&turn)).await;
                ended.map_err(|_| RpcError::invalid("the running turn does not end"))??;
                self.read_again(state).await?;
            }
        }
        self.erase_after(keep.as_ref()).await?;
        // The agent's latest output would bring the erased turn back as running. Imports skip a busy chat,
        // so import that output now, and erase it too.
        let options = ImportOptions::new()
            .skip_verification()
            .lock_timeout(IMPORT_WAIT);
        if self.services.app.importer.import(options).await.is_ok() {
            self.erase_after(keep.as_ref()).await?;
        }
        self.echo(dispatch, Audience::All);
        self.publish_effects(state).await;
        Ok(())
    }

    async fn erase_after(&self, keep: Option<&TurnId>) -> Result {
        for _ in 0..BUSY_RETRIES {
            match self.handle.truncate(keep).await {
                Err(Error::ChatBusy { .. }) => sleep(BUSY_PAUSE).await,
                truncated => return Ok(truncated.map(drop)?),
            }
        }
        Err(RpcError::invalid("another program is running the chat"))
    }

    fn echo_when_stored(
        self: &Arc<Self>,
        state: &mut State,
        awaited: Awaited,
        dispatch: &Dispatch,
    ) {
        state.pending.push(Pending {
            awaited,
            dispatch: dispatch.clone(),
            _open: Arc::clone(self),
        });
    }
}

impl State {
    /// Whether a turn runs that no client has cancelled.
    fn is_busy(&self) -> bool {
        self.running_turns()
            .any(|it| !self.awaits(&Awaited::Cancellation(it.clone())))
    }
}
