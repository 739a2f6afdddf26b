//! JSON-RPC with an agent's process.

use std::io;
use std::pin::pin;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    AuthMethod, PromptRequest, PromptResponse, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionNotification, StopReason,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, JsonRpcMessage, JsonRpcRequest, Lines, is_connection_terminated,
    is_incoming_transport_closed, on_receive_notification, on_receive_request,
};
use chatalog_ports::{AgentError, AgentErrorKind};
use futures_util::{sink, stream};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use crate::errors::{describe, is_not_found, needs_login};
use crate::process::{ExitDiagnostics, Pipes, Process, SHORT_WAIT};

/// A connection to an agent. Dropping it kills the agent's process.
pub(crate) struct Connection {
    pub(crate) agent: ConnectionTo<Agent>,
    pub(crate) incoming: mpsc::UnboundedReceiver<Incoming>,
    /// Weak, so that `incoming` ends with the connection.
    replies: mpsc::WeakUnboundedSender<Incoming>,
    /// Dropping this sender closes the agent's stdin.
    close_guard: Option<oneshot::Sender<()>>,
    supervisor: JoinSet<ExitDiagnostics>,
    /// The agent's stderr and invalid output so far.
    diagnostics: tokio::sync::watch::Receiver<ExitDiagnostics>,
    /// The ways to sign in that the agent offers.
    pub(crate) auth_methods: Vec<AuthMethod>,
}

/// A message from the agent. All kinds share one channel, which keeps them in order.
pub(crate) enum Incoming {
    Update(Box<SessionNotification>),
    Permission(
        Box<RequestPermissionRequest>,
        Responder<RequestPermissionResponse>,
    ),
    Reply(Result<PromptResponse, Error>),
}

impl Incoming {
    /// Drops a message that arrived outside a turn. A permission request is answered as cancelled.
    pub(crate) fn discard(self) {
        if let Self::Permission(_, responder) = self {
            respond(responder, RequestPermissionOutcome::Cancelled);
        }
    }
}

impl Connection {
    pub(crate) async fn open(mut process: Process, pipes: Pipes) -> Result<Self, AgentError> {
        let (sender, incoming) = mpsc::unbounded_channel();
        let (close_guard, closed) = oneshot::channel();
        let (connected, agent) = oneshot::channel();
        let replies = sender.downgrade();
        let mut supervisor = JoinSet::new();
        let diagnostics = process.exit_diagnostics.clone();
        supervisor.spawn(async move {
            {
                // The SDK logs whole messages, and a host's log must not get the conversation.
                let serving = serve(pipes, sender, connected).with_subscriber(NoSubscriber::new());
                let mut serving = pin!(serving);
                tokio::select! {
                    _ = &mut serving => {}
                    _ = closed => {}
                    _ = process.exit() => drop(timeout(SHORT_WAIT, serving).await),
                }
            }
            process.stop().await
        });
        match agent.await {
            Ok(agent) => Ok(Self {
                agent,
                incoming,
                replies,
                close_guard: Some(close_guard),
                diagnostics,
                auth_methods: Vec::new(),
                supervisor,
            }),
            Err(_) => Err(lost(&wait_for_exit(&mut supervisor).await)),
        }
    }

    /// Sends one request of the startup, and stops the agent if the request fails. The error is of
    /// kind `if_not_found` if the agent says that it does not have the conversation.
    pub(crate) async fn request<R: JsonRpcRequest>(
        &mut self,
        request: R,
        wait: Duration,
        if_not_found: AgentErrorKind,
    ) -> Result<R::Response, AgentError> {
        let method = request.method().to_owned();
        let response = timeout(wait, self.agent.send_request(request).block_task());
        let response = response.await;
        let is_refusal = matches!(&response, Ok(Err(error)) if !needs_login(error));
        let (kind, message) = match response {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) if is_lost(&error) => return Err(self.lost().await),
            Ok(Err(error)) => {
                let kind = if is_not_found(&error) {
                    if_not_found
                } else {
                    AgentErrorKind::Failed
                };
                let cause = describe(&error, &self.auth_methods);
                (kind, format!("the agent refused `{method}`: {cause}"))
            }
            Err(_) => {
                let waited = wait.as_secs_f64();
                let message = format!("the agent did not answer `{method}` within {waited} s");
                (AgentErrorKind::Failed, message)
            }
        };
        Err(AgentError::new(kind, self.close().await.explain(&message)).refusal(is_refusal))
    }

    /// Sends a prompt. The reply arrives on `incoming`, after the agent's earlier messages.
    pub(crate) fn prompt(&self, request: &PromptRequest) {
        let replies = self.replies.clone();
        // A failure means that the connection is closed. The caller sees that when `incoming` ends.
        let _ = request.to_untyped_message().and_then(|request| {
            (self.agent.prepare_request(request)).on_receiving_result(async move |reply| {
                if let Some(replies) = replies.upgrade() {
                    let _ = replies.send(Incoming::Reply(reply.and_then(prompt_response)));
                }
                Ok(())
            })
        });
    }

    pub(crate) fn discard_incoming(&mut self) {
        while let Ok(incoming) = self.incoming.try_recv() {
            incoming.discard();
        }
    }

    /// Why a prompt failed, with the end of the agent's stderr.
    pub(crate) fn explain(&self, error: &Error) -> String {
        (self.diagnostics.borrow()).explain(&describe(error, &self.auth_methods))
    }

    /// Stops an agent whose connection was lost, and returns the cause.
    pub(crate) async fn lost(&mut self) -> AgentError {
        lost(&self.close().await)
    }

    pub(crate) async fn close(&mut self) -> ExitDiagnostics {
        self.close_guard = None;
        wait_for_exit(&mut self.supervisor).await
    }
}

pub(crate) fn respond(
    responder: Responder<RequestPermissionResponse>,
    outcome: RequestPermissionOutcome,
) {
    // A failure means that the agent has exited. The caller sees that when `incoming` ends.
    let _ = responder.respond(RequestPermissionResponse::new(outcome));
}

pub(crate) fn is_lost(error: &Error) -> bool {
    is_incoming_transport_closed(error) || is_connection_terminated(error)
}

/// Parses the reply to a prompt. An unknown `stopReason` counts as `EndTurn`: the SDK would reject
/// it, although the agent has answered.
fn prompt_response(mut reply: Value) -> Result<PromptResponse, Error> {
    if let Some(reason @ Value::String(_)) = reply.get_mut("stopReason")
        && serde_json::from_value::<StopReason>(reason.clone()).is_err()
    {
        *reason = json!(StopReason::EndTurn);
    }
    Ok(serde_json::from_value(reply)?)
}

fn lost(diagnostics: &ExitDiagnostics) -> AgentError {
    let message = diagnostics.explain(&diagnostics.cause());
    AgentError::new(AgentErrorKind::Failed, message)
}

async fn wait_for_exit(supervisor: &mut JoinSet<ExitDiagnostics>) -> ExitDiagnostics {
    let ended = supervisor.join_next().await;
    ended.and_then(Result::ok).unwrap_or_default()
}

/// Serves the connection until the agent's stdout closes. Only session updates and permission
/// requests are handled: other requests get "method not found", and other notifications are ignored.
async fn serve(
    pipes: Pipes,
    updates: mpsc::UnboundedSender<Incoming>,
    connected: oneshot::Sender<ConnectionTo<Agent>>,
) -> Result<(), Error> {
    let mut messages = pipes.messages;
    let outgoing = sink::unfold(pipes.input, |mut input, line: String| async move {
        // Ignore a write error: an agent that closed its stdin may still have output to read.
        let _ = input.write_all((line + "\n").as_bytes()).await;
        io::Result::Ok(input)
    });
    let lines = stream::poll_fn(move |context| messages.poll_recv(context).map(|it| it.map(Ok)));
    let requests = updates.clone();
    Client
        .v1()
        .on_receive_notification(
            async move |update: SessionNotification, _| {
                let _ = updates.send(Incoming::Update(update.into()));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                let _ = requests.send(Incoming::Permission(request.into(), responder));
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(
            Lines::new(outgoing, lines),
            async |agent: ConnectionTo<Agent>| {
                let _ = connected.send(agent.clone());
                agent.incoming_closed().await;
                Ok(())
            },
        )
        .await
}
