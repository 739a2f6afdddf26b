//! Running one turn on an agent.

use std::pin::{Pin, pin};
use std::time::Duration;

use chatalog_domain::stream::{EventKind, Outcome, Permission, ToolRequest};
use chatalog_domain::{
    Approve, Confirmation, ErrorInfo, FileEdit, QueuedMessage, ToolCallId, TurnId,
};
use chatalog_ports::{Agent, AgentOutput, ApprovalRequest};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::{Queue, ignore_transient};
use crate::live::Feed;
use crate::live::continuation::Memory;
use crate::store::{ChatRef, Waiter};
use crate::{Error, Result};

/// How long an agent gets to end a cancelled turn, before it is stopped.
const CANCEL_WAIT: Duration = Duration::from_secs(5);

/// Why relaying an agent's output stopped.
enum Stop {
    Ended(Outcome),
    Lost(ErrorInfo),
    CancelRequested,
}

impl Queue {
    /// Runs a started turn on the agent in `slot`, or on a new agent. The agent is left in `slot`
    /// if it can take another turn.
    pub(in crate::live) async fn run_turn(
        &self,
        recording: &mut Feed,
        slot: &mut Option<Box<dyn Agent>>,
        entry: &QueuedMessage,
    ) -> Result<Outcome> {
        if entry.cancelled {
            return Ok(Outcome::Cancelled);
        }
        // An agent that exited after its last turn never got this message, so a new agent can
        // safely take it.
        if let Some(mut agent) = slot.take_if(|agent| agent.is_gone()) {
            agent.close().await;
        }
        let chat = recording.chat().clone();
        let mut cancellation = pin!(self.cancellation(&chat, &entry.id));
        let start = async {
            match slot.take() {
                Some(agent) => Ok((agent, Memory::Whole)),
                None => self.continuation.start_agent(&chat).await,
            }
        };
        let started = tokio::select! {
            started = start => started,
            () = &mut cancellation => return Ok(Outcome::Cancelled),
        };
        let (mut agent, memory) = match started {
            Ok(started) => started,
            Err(error) => return Ok(failure(error)),
        };
        let message = match self.continuation.outgoing(&chat, entry, memory).await {
            Ok(message) => message,
            Err(error) => {
                agent.close().await;
                return Ok(failure(error));
            }
        };
        let agent = slot.insert(agent);
        if let Some(notice) = notice_of(memory) {
            let event = EventKind::Notice(notice.to_owned());
            ignore_transient(recording.feed(event.into()).await)?;
        }

        agent.prompt(&entry.id, &message);
        let relaying = self.relay(
            recording,
            &mut **agent,
            (&entry.id, entry.approve),
            cancellation,
        );
        let (outcome, is_usable) = match relaying.await? {
            Stop::Ended(outcome) => (outcome, true),
            Stop::Lost(error) => (Outcome::Failed(error), false),
            Stop::CancelRequested => {
                agent.cancel();
                let timeout = pin!(self.clock.sleep(CANCEL_WAIT));
                let stop = self.relay(recording, &mut **agent, (&entry.id, Approve::None), timeout);
                (Outcome::Cancelled, matches!(stop.await?, Stop::Ended(_)))
            }
        };
        if let Some(mut agent) = slot.take_if(|_| !is_usable) {
            agent.close().await;
        }
        Ok(outcome)
    }

    /// Records the agent's output and answers its requests, until the turn ends or `interruption`
    /// completes.
    async fn relay(
        &self,
        recording: &mut Feed,
        agent: &mut dyn Agent,
        (turn, approve): (&TurnId, Approve),
        mut interruption: Pin<&mut (impl Future<Output = ()> + Send)>,
    ) -> Result<Stop> {
        let chat = recording.chat().clone();
        let mut questions = FuturesUnordered::new();
        loop {
            let event = tokio::select! {
                biased;
                () = &mut interruption => return Ok(Stop::CancelRequested),
                Some((call, permission)) = questions.next() => {
                    agent.answer(&call, permission != Permission::Denied);
                    EventKind::permission_answered(call, permission).into()
                }
                output = agent.next() => match output {
                    AgentOutput::Event(event) => event,
                    AgentOutput::Permission(call) => {
                        questions.push(self.decide(&chat, turn, approve, call.clone()));
                        EventKind::PermissionRequested(call).into()
                    }
                    AgentOutput::Edit(edit) => match self.store_edit(&chat, edit).await {
                        Some(notice) => notice.into(),
                        None => continue,
                    },
                    AgentOutput::Ended(outcome) => return Ok(Stop::Ended(outcome)),
                    AgentOutput::Lost(error) => return Ok(Stop::Lost(error.into())),
                },
            };
            ignore_transient(recording.feed(event).await)?;
        }
    }

    async fn decide(
        &self,
        chat: &ChatRef,
        turn: &TurnId,
        approve: Approve,
        call: ToolRequest,
    ) -> (ToolCallId, Permission) {
        let id = call.id.clone();
        let permission = match (approve, self.approval_of(chat, turn)) {
            (Approve::All, _) => Permission::Granted(Confirmation::Setting),
            (Approve::Ask, Some(approval)) => {
                let request = ApprovalRequest::new(Some(chat.link()), call);
                approval.approve(request).await
            }
            _ => Permission::Denied,
        };
        (id, permission)
    }

    /// Stores a file edit. If that fails, it returns a notice with the cause.
    async fn store_edit(&self, chat: &ChatRef, edit: FileEdit) -> Option<EventKind> {
        let path = edit.path.clone();
        let cause = self.chats.record_edit(chat, edit).await.err()?.with_cause();
        let notice = format!("The change to {path} was not recorded: {cause}");
        Some(EventKind::Notice(notice))
    }

    /// Completes when the turn is cancelled or its chat is deleted.
    async fn cancellation(&self, chat: &ChatRef, turn: &TurnId) {
        let mut waiter = Waiter::of_session(&chat.session);
        loop {
            self.store.wait(&mut waiter).await;
            match self.chats.items::<QueuedMessage>(chat).await {
                Ok(queue) if queue.iter().any(|it| it.id == *turn && !it.cancelled) => {}
                Err(Error::Store(error)) => tracing::warn!(%error, "the queue could not be read"),
                _ => return,
            }
        }
    }
}

fn failure(error: Error) -> Outcome {
    Outcome::Failed(match error {
        Error::Agent(error) => error.into(),
        error => ErrorInfo::new("storeFailed", error.with_cause()),
    })
}

fn notice_of(memory: Memory) -> Option<&'static str> {
    match memory {
        Memory::Whole | Memory::Empty => None,
        Memory::Forgotten => {
            Some("The agent could not load the earlier, unfinished turns, and starts anew.")
        }
        Memory::NeedsBrief => {
            Some("The agent could not be given the earlier turns, and got a brief of them.")
        }
    }
}
