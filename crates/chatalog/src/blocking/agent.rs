//! Agents and approval handlers that block. Each turn and each request gets a thread of its own.

use std::sync::Arc;
use std::thread;

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::handles::{ChatHandle, Sent};
use super::runtime::block_on;
use super::store::{Chatalog, Tools};
use crate::stream::{AgentEvent, Permission, ToolRequest};
use crate::{
    Agent, AgentFailure, Approval, ApprovalRequest, Builder, Message, ProviderId, ToolCallId, Turn,
    TurnError, TurnId, WriteOutcome,
};

wrapper!(
    #[derive(Debug, Clone)]
    AgentTurn(crate::AgentTurn)
);

/// A blocking function as an [`Agent`] or an [`Approval`].
struct OnThread<F>(Arc<F>);

impl Builder {
    /// Like [`agent`](Self::agent), for a function that blocks. Each turn runs on a new thread. A
    /// thread cannot be stopped, so after a cancellation its calls fail until it returns.
    pub fn blocking_agent(
        self,
        provider: ProviderId,
        agent: impl Fn(AgentTurn) -> Result<(), AgentFailure> + Send + Sync + 'static,
    ) -> Self {
        self.agent(provider, OnThread(Arc::new(agent)))
    }

    /// Like [`approval`](Self::approval), for a function that blocks. Each request runs on a new thread.
    pub fn blocking_approval(
        self,
        approve: impl Fn(ApprovalRequest) -> Permission + Send + Sync + 'static,
    ) -> Self {
        self.approval(OnThread(Arc::new(approve)))
    }
}

impl AgentTurn {
    /// See [`id`](crate::AgentTurn::id).
    pub fn id(&self) -> &TurnId {
        self.0.id()
    }

    /// See [`prompt`](crate::AgentTurn::prompt).
    pub fn prompt(&self) -> &str {
        self.0.prompt()
    }

    /// See [`message`](crate::AgentTurn::message).
    pub fn message(&self) -> &Message {
        self.0.message()
    }

    /// See [`chat`](crate::AgentTurn::chat).
    pub fn chat(&self) -> ChatHandle {
        self.0.chat().clone().into()
    }

    /// See [`store`](crate::AgentTurn::store).
    pub fn store(&self) -> Chatalog {
        self.0.store().clone().into()
    }

    /// See [`tools`](crate::AgentTurn::tools).
    pub fn tools(&self) -> Tools {
        self.0.tools().into()
    }

    /// See [`is_cancelled`](crate::AgentTurn::is_cancelled).
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// See [`emit`](crate::AgentTurn::emit).
    pub fn emit(&self, event: impl Into<AgentEvent>) -> Result<(), TurnError> {
        block_on(self.0.emit(event))?
    }

    /// See [`ask`](crate::AgentTurn::ask).
    pub fn ask(&self, call: ToolRequest) -> Result<bool, TurnError> {
        block_on(self.0.ask(call))?
    }

    /// See [`start_subagent`](crate::AgentTurn::start_subagent).
    pub fn start_subagent(
        &self,
        call: &ToolCallId,
        title: &str,
        task: &str,
        agent: impl Fn(Self) -> Result<(), AgentFailure> + Send + Sync + 'static,
    ) -> Result<Sent, TurnError> {
        block_on(
            self.0
                .start_subagent(call, title, task, OnThread(Arc::new(agent))),
        )?
        .map(Sent::from)
    }

    methods! { crate::AgentTurn:
        fn history([&]) -> Vec<Turn>;
        fn record_edit([&], call: &ToolCallId, path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> WriteOutcome;
    }
}

impl<F: Send + Sync + 'static> OnThread<F> {
    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&F) -> T + Send + 'static,
    ) -> Result<T, AgentFailure> {
        let function = Arc::clone(&self.0);
        let (result, returned) = oneshot::channel();
        thread::Builder::new().spawn(move || drop(result.send(call(&function))))?;
        Ok(returned.await.map_err(|_| "the thread panicked")?)
    }
}

#[async_trait]
impl<F: Fn(AgentTurn) -> Result<(), AgentFailure> + Send + Sync + 'static> Agent for OnThread<F> {
    async fn run(&self, turn: crate::AgentTurn) -> Result<(), AgentFailure> {
        self.call(|agent| agent(turn.into())).await?
    }
}

#[async_trait]
impl<F: Fn(ApprovalRequest) -> Permission + Send + Sync + 'static> Approval for OnThread<F> {
    async fn approve(&self, request: ApprovalRequest) -> Permission {
        self.call(|approve| approve(request))
            .await
            .unwrap_or_else(|error| {
                tracing::warn!(%error, "a request for approval is denied");
                Permission::Denied
            })
    }
}
