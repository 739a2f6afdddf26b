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
use tokio::process::ChildStdin;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use crate::process::{ExitDiagnostics, Pipes, Process, SHORT_WAIT};
use crate::refusal::{describe, is_not_found, needs_login};

/// Dropping it kills the process.
pub(crate) struct Connection {
    pub(crate) agent: ConnectionTo<Agent>,
    pub(crate) incoming: mpsc::UnboundedReceiver<Incoming>,
    /// Weak, so that `incoming` ends with the connection.
    replies: mpsc::WeakUnboundedSender<Incoming>,
    /// Dropping it closes the agent's input.
    open: Option<oneshot::Sender<()>>,
    supervisor: JoinSet<ExitDiagnostics>,
    /// What it has said beside the protocol so far.
    words: tokio::sync::watch::Receiver<ExitDiagnostics>,
    /// The ways to sign in that it offers.
    pub(crate) auth_methods: Vec<AuthMethod>,
}

/// What an agent sends, in its order.
pub(crate) enum Incoming {
    Update(Box<SessionNotification>),
    Permission(
        Box<RequestPermissionRequest>,
        Responder<RequestPermissionResponse>,
    ),
    Reply(Result<PromptResponse, Error>),
}

impl Incoming {
    /// Drops what came outside a turn, and so belongs to none.
    pub(crate) fn discard(self) {
        if let Self::Permission(_, responder) = self {
            respond(responder, RequestPermissionOutcome::Cancelled);
        }
    }
}

impl Connection {
    pub(crate) async fn open(mut process: Process, pipes: Pipes) -> Result<Self, AgentError> {
        let (sender, incoming) = mpsc::unbounded_channel();
        let ((open, closed), (connected, agent)) = (oneshot::channel(), oneshot::channel());
        let (replies, mut supervisor) = (sender.downgrade(), JoinSet::new());
        let words = process.exit_diagnostics.clone();
        supervisor.spawn(async move {
            {
                // The SDK logs whole messages, and a host's log must not get the conversation.
                let talk = talk(pipes, sender, connected).with_subscriber(NoSubscriber::new());
                let mut talk = pin!(talk);
                tokio::select! {
                    _ = &mut talk => {}
                    _ = closed => {}
                    _ = process.exit() => drop(timeout(SHORT_WAIT, talk).await),
                }
            }
            process.stop().await
        });
        match agent.await {
            Ok(agent) => Ok(Self {
                agent,
                incoming,
                replies,
                open: Some(open),
                words,
                auth_methods: Vec::new(),
                supervisor,
            }),
            Err(_) => Err(lost(&exit_diagnostics(&mut supervisor).await)),
        }
    }

    /// One step of the start. If it fails the agent is stopped. The error is of kind `if_not_found`
    /// if the agent says that it lacks the conversation.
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
                (
                    AgentErrorKind::Failed,
                    format!("the agent did not answer `{method}` within {waited} s"),
                )
            }
        };
        Err(AgentError::new(kind, self.close().await.explain(&message)).refusal(is_refusal))
    }

    /// The reply comes through `incoming`, after all that the agent sent before it.
    pub(crate) fn prompt(&self, request: &PromptRequest) {
        let replies = self.replies.clone();
        // If this fails the connection is gone, which `incoming` tells by ending.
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
        (self.words.borrow()).explain(&describe(error, &self.auth_methods))
    }

    /// Stops an agent that has fallen silent, and says why it did.
    pub(crate) async fn lost(&mut self) -> AgentError {
        lost(&self.close().await)
    }

    pub(crate) async fn close(&mut self) -> ExitDiagnostics {
        self.open = None;
        exit_diagnostics(&mut self.supervisor).await
    }
}

pub(crate) fn respond(
    responder: Responder<RequestPermissionResponse>,
    outcome: RequestPermissionOutcome,
) {
    // If this fails the agent is gone, which `incoming` tells by ending.
    let _ = responder.respond(RequestPermissionResponse::new(outcome));
}

pub(crate) fn is_lost(error: &Error) -> bool {
    is_incoming_transport_closed(error) || is_connection_terminated(error)
}

/// The SDK refuses a reason for stopping that it does not know, though the agent has answered.
fn prompt_response(mut reply: Value) -> Result<PromptResponse, Error> {
    if let Some(reason @ Value::String(_)) = reply.get_mut("stopReason")
        && serde_json::from_value::<StopReason>(reason.clone()).is_err()
    {
        *reason = json!(StopReason::EndTurn);
    }
    Ok(serde_json::from_value(reply)?)
}

fn lost(words: &ExitDiagnostics) -> AgentError {
    AgentError::new(AgentErrorKind::Failed, words.explain(&words.cause()))
}

async fn exit_diagnostics(supervisor: &mut JoinSet<ExitDiagnostics>) -> ExitDiagnostics {
    let ended = supervisor.join_next().await;
    ended.and_then(Result::ok).unwrap_or_default()
}

/// Serves the connection until the agent's output ends. Other requests than those for a permission
/// get "method not found", and other notifications are ignored.
async fn talk(
    Pipes {
        input,
        mut messages,
    }: Pipes,
    updates: mpsc::UnboundedSender<Incoming>,
    connected: oneshot::Sender<ConnectionTo<Agent>>,
) -> Result<(), Error> {
    let outgoing = sink::unfold(input, |mut input: ChildStdin, line: String| async move {
        // An agent that no longer reads may still have said something.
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
