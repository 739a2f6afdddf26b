//! What a host's agent implements, and what it can do during a turn.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_app::NewSubagent;
use tokio::sync::oneshot;

use super::running::{Connection, Request, Running};
use crate::stream::{AgentEvent, EventKind, ToolRequest};
use crate::{
    ChatHandle, Chatalog, Error, FileEdit, InvalidValue, Message, MessageOrigin, Sent, SessionLink,
    Title, ToolCallId, Tools, Turn, TurnId, TurnQuery, WriteOutcome,
};

/// Why an [`Agent`] could not finish its turn. The turn ends as an error with this message. An
/// [`ErrorInfo`](crate::ErrorInfo) also sets the error's type, which is otherwise `agentFailed`.
pub type AgentFailure = Box<dyn std::error::Error + Send + Sync>;

/// A host's own agent loop. An `async fn(AgentTurn) -> Result<(), AgentFailure>` is one, and so is a
/// closure that returns such a future.
///
/// An agent keeps no conversation: each turn gets the chat's history from the store. So it can continue
/// any chat of its provider, including a fork and a truncated chat.
#[async_trait]
pub trait Agent: Send + Sync + 'static {
    /// Runs one turn, which ends when this returns. Turns of different chats run at the same time.
    ///
    /// After a [cancellation](AgentTurn::cancelled) the agent has five seconds to return. Then this
    /// future is dropped.
    async fn run(&self, turn: AgentTurn) -> Result<(), AgentFailure>;
}

#[async_trait]
impl<F, R> Agent for F
where
    F: Fn(AgentTurn) -> R + Send + Sync + 'static,
    R: Future<Output = Result<(), AgentFailure>> + Send,
{
    async fn run(&self, turn: AgentTurn) -> Result<(), AgentFailure> {
        self(turn).await
    }
}

/// One turn of a host's [`Agent`]. Clones are cheap, and can be moved to other tasks.
#[derive(Clone)]
pub struct AgentTurn {
    store: Chatalog,
    chat: ChatHandle,
    message: Arc<Message>,
    position: u32,
    connection: Connection,
}

/// Why an agent's call during its turn failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TurnError {
    /// The turn was cancelled, so the agent should return.
    #[error("the turn was cancelled")]
    Cancelled,
    /// The turn is over.
    #[error("the turn has ended")]
    Ended,
    /// The store failed, or refused the call.
    #[error(transparent)]
    Failed(#[from] Error),
}

/// Prepares `agent` for one turn of a chat.
pub(super) fn run(
    agent: Arc<dyn Agent>,
    store: Chatalog,
    chat: SessionLink,
) -> Box<dyn chatalog_ports::Agent> {
    let conversation = chat.session().id().clone();
    let run = async move |connection: Connection| {
        let chat = store.chat(&chat);
        // The queue has stored the running turn, so it is the chat's last.
        let mut page = chat.turns(TurnQuery::last(1)).await?;
        let message = Arc::new(page.turns.pop().ok_or(TurnError::Ended)?.message);
        agent
            .run(AgentTurn {
                store,
                chat,
                message,
                position: page.start,
                connection,
            })
            .await
    };
    Box::new(Running::new(conversation, Box::new(|it| Box::pin(run(it)))))
}

impl AgentTurn {
    /// The turn's id.
    pub fn id(&self) -> &TurnId {
        &self.connection.turn
    }

    /// The text for the model. It is that of the [`message`](Self::message), with an extra first line
    /// if another agent sent it or if it must not run as a command.
    pub fn prompt(&self) -> &str {
        &self.connection.prompt
    }

    /// The message as it was sent, with its origin, attachments and `meta`.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// Reads the chat's turns before this one, oldest first.
    pub async fn history(&self) -> Result<Vec<Turn>, Error> {
        Ok(self
            .chat
            .turns(TurnQuery::last(u32::MAX).before(self.position))
            .await?
            .turns)
    }

    /// The chat, for its folders, raw log and everything else.
    pub fn chat(&self) -> &ChatHandle {
        &self.chat
    }

    /// The store.
    pub fn store(&self) -> &Chatalog {
        &self.store
    }

    /// The [session tools](Chatalog::tools), with this chat as their caller.
    pub fn tools(&self) -> Tools {
        self.store.tools(self.chat.link())
    }

    /// Records an event. It waits only if the store has fallen behind.
    ///
    /// After a cancellation the event is still recorded, but the call fails, so that `?` ends the
    /// agent's loop. Events that start or end the turn are refused, because Chatalog records those.
    pub async fn emit(&self, event: impl Into<AgentEvent>) -> Result<(), TurnError> {
        use EventKind::{Aborted, Cancelled, Failed, Idle, TurnRequested, UserMessage};
        let event = event.into();
        if event.agent.is_none()
            && matches!(
                event.kind,
                TurnRequested { .. } | UserMessage { .. } | Idle | Aborted | Cancelled | Failed(_)
            )
        {
            let rule = "an agent cannot start or end its turn with an event; it returns to end it";
            return Err(Error::from(InvalidValue::new(rule)).into());
        }
        self.send(Request::Event(event)).await
    }

    /// Asks whether a call may run, and records the call with the answer. The chat's status is
    /// `inputNeeded` meanwhile. The [`Prompt`](crate::Prompt) or the
    /// [approval handler](crate::Builder::approval) decides, and without either the answer is no.
    pub async fn ask(&self, call: ToolRequest) -> Result<bool, TurnError> {
        let (answer, answered) = oneshot::channel();
        self.send(Request::Permission(call, answer)).await?;
        answered
            .await
            .map_err(|_| self.check().err().unwrap_or(TurnError::Ended))
    }

    /// Records what a call did to a file. `before` is `None` for a new file, and `after` for a removed
    /// one.
    pub async fn record_edit(
        &self,
        call: &ToolCallId,
        path: &str,
        before: Option<&[u8]>,
        after: Option<&[u8]>,
    ) -> Result<WriteOutcome, Error> {
        let mut edit = FileEdit::new(self.id().clone(), call.clone(), path);
        (edit.before, edit.after) = (before.map(Vec::from), after.map(Vec::from));
        self.chat.record_edit(edit).await
    }

    /// Runs `agent` on a task in a new subagent's chat, and links that chat to `call`, which must have
    /// been announced and not finished.
    ///
    /// [`Sent::wait`] gives the subagent's turn. Without that, the subagent goes on in the background,
    /// even after this turn has ended. It has this turn's permissions. It is cancelled with this turn,
    /// or through its own chat.
    pub async fn start_subagent(
        &self,
        call: &ToolCallId,
        title: &str,
        task: &str,
        agent: impl Agent,
    ) -> Result<Sent, TurnError> {
        self.check()?;
        let new = NewSubagent {
            call: call.clone(),
            title: Title::shortened(title),
            message: Message::new(MessageOrigin::Agent, task),
        };
        let agent = |chat| run(Arc::new(agent), self.store.clone(), chat);
        let sent = self.chat.start_subagent(self.id(), new, agent).await?;

        let parent = self.clone();
        let chat = sent.chat.clone();
        tokio::spawn(async move {
            parent.cancelled().await;
            if parent.is_cancelled()
                && let Err(error) = chat.cancel().await
            {
                tracing::warn!(%error, "a subagent could not be cancelled");
            }
        });
        self.emit(EventKind::subagent_linked(
            call.clone(),
            sent.chat.uri(),
            title,
        ))
        .await?;
        Ok(sent)
    }

    /// Whether somebody has cancelled the turn, from any process, or has deleted its chat.
    pub fn is_cancelled(&self) -> bool {
        *self.connection.is_cancelled.borrow()
    }

    /// Waits until the turn is cancelled or has ended. Select on it beside a slow call to a model.
    pub async fn cancelled(&self) {
        let _has_ended = self
            .connection
            .is_cancelled
            .clone()
            .wait_for(|it| *it)
            .await
            .is_err();
    }

    async fn send(&self, request: Request) -> Result<(), TurnError> {
        let sent = self.connection.requests.send(request).await;
        self.check().and(sent.map_err(|_| TurnError::Ended))
    }

    fn check(&self) -> Result<(), TurnError> {
        if self.is_cancelled() {
            Err(TurnError::Cancelled)
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for AgentTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "AgentTurn({})",
            self.chat.link().with_turn(self.id().clone())
        )
    }
}
