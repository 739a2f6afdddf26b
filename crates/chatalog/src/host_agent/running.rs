//! Running a turn of a host's agent as a task, behind the port that the queue uses.

use std::collections::HashMap;
use std::pin::Pin;

use async_trait::async_trait;
use chatalog_ports::AgentOutput;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinError, JoinSet};

use crate::stream::{AgentEvent, Outcome, ToolRequest};
use crate::{ErrorInfo, Message, NativeId, ToolCallId, TurnId};

/// How many events can wait to be recorded before the agent has to wait too.
const WAITING_EVENTS: usize = 256;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Start =
    Box<dyn FnOnce(Connection) -> Pin<Box<dyn Future<Output = Result<(), Failure>> + Send>> + Send>;

/// What an agent's task sends.
pub(super) enum Request {
    Event(AgentEvent),
    Permission(ToolRequest, oneshot::Sender<bool>),
}

/// The task's side of a turn. Its channels close when the turn ends.
#[derive(Clone)]
pub(super) struct Connection {
    pub(super) turn: TurnId,
    pub(super) prompt: String,
    pub(super) requests: mpsc::Sender<Request>,
    pub(super) is_cancelled: watch::Receiver<bool>,
}

/// An agent for a single turn.
pub(super) struct Running {
    conversation: NativeId,
    /// `None` once the turn has started.
    start: Option<Start>,
    /// A `JoinSet`, because dropping one aborts its task.
    task: JoinSet<Result<(), Failure>>,
    requests: mpsc::Receiver<Request>,
    answers: HashMap<ToolCallId, oneshot::Sender<bool>>,
    is_cancelled: watch::Sender<bool>,
    /// How the task has ended. The events that it sent before are recorded first.
    outcome: Option<Outcome>,
}

impl Running {
    pub(super) fn new(conversation: NativeId, start: Start) -> Self {
        Self {
            conversation,
            start: Some(start),
            task: JoinSet::new(),
            requests: mpsc::channel(1).1,
            answers: HashMap::new(),
            is_cancelled: watch::Sender::new(false),
            outcome: None,
        }
    }

    /// Refuses further events, and lets the agent's other tasks know that the turn is over.
    fn disconnect(&mut self) {
        self.requests.close();
        self.answers.clear();
        self.is_cancelled = watch::Sender::new(false);
    }
}

#[async_trait]
impl chatalog_ports::Agent for Running {
    fn conversation(&self) -> NativeId {
        self.conversation.clone()
    }

    fn is_gone(&self) -> bool {
        self.start.is_none()
    }

    fn prompt(&mut self, turn: &TurnId, message: &Message) {
        let requests;
        (requests, self.requests) = mpsc::channel(WAITING_EVENTS);
        let connection = Connection {
            turn: turn.clone(),
            prompt: message.text.clone(),
            requests,
            is_cancelled: self.is_cancelled.subscribe(),
        };
        if let Some(start) = self.start.take() {
            self.task.spawn(start(connection));
        }
    }

    async fn next(&mut self) -> AgentOutput {
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.task.join_next() => {
                    self.outcome = Some(outcome(ended));
                    self.disconnect();
                }
                Some(request) = self.requests.recv() => return match request {
                    Request::Event(event) => AgentOutput::Event(event),
                    Request::Permission(call, answer) => {
                        self.answers.insert(call.id.clone(), answer);
                        AgentOutput::Permission(call)
                    }
                },
                else => return AgentOutput::Ended(self.outcome.take().unwrap_or(Outcome::Complete)),
            }
        }
    }

    fn answer(&mut self, call: &ToolCallId, is_granted: bool) {
        if let Some(answer) = self.answers.remove(call) {
            // The agent may have stopped waiting.
            let _ = answer.send(is_granted);
        }
    }

    fn cancel(&mut self) {
        self.is_cancelled.send_replace(true);
        self.answers.clear();
    }

    async fn close(&mut self) {
        self.task.abort_all();
        self.disconnect();
    }
}

fn outcome(ended: Result<Result<(), Failure>, JoinError>) -> Outcome {
    let Err(failure) = ended.unwrap_or_else(|panic| Err(panic.into())) else {
        return Outcome::Complete;
    };
    Outcome::Failed(failure.downcast().map_or_else(
        |failure| {
            let first: &dyn std::error::Error = &*failure;
            let causes = std::iter::successors(Some(first), |it| it.source());
            ErrorInfo::new(
                "agentFailed",
                causes
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(": "),
            )
        },
        |info| *info,
    ))
}
