//! A message for an agent.

use std::fmt;
use std::sync::Arc;

use chatalog_domain::{
    Approve, InvalidValue, Message, MessageOrigin, QueuedMessage, SessionLink, TurnId, ensure,
};
use chatalog_ports::Approval;

/// A message to send, and how to run its turn.
#[derive(Debug, Clone)]
#[must_use]
pub struct Prompt {
    message: Message,
    pub(super) approve: Approve,
    hops: u32,
    sender: Option<SessionLink>,
    as_text: bool,
    pub(super) runs_here: bool,
    pub(super) turn: Option<TurnId>,
    pub(super) approval: Option<Handler>,
}

/// The approval handler of one message.
#[derive(Clone)]
pub(super) struct Handler(pub(super) Arc<dyn Approval>);

impl fmt::Debug for Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Approval")
    }
}

impl Prompt {
    /// Wraps any message, such as one with attachments or one from another agent.
    pub fn new(message: Message) -> Self {
        Self {
            message,
            approve: Approve::Ask,
            hops: 0,
            sender: None,
            as_text: false,
            runs_here: false,
            turn: None,
            approval: None,
        }
    }

    /// Sets how the agent's requests for permission are answered.
    pub fn approve(mut self, approve: Approve) -> Self {
        self.approve = approve;
        self
    }

    /// Lets this handler answer the requests of this turn and its subagents, in place of the store's.
    /// The turn then runs [in this process](Self::in_this_process).
    pub fn approval(mut self, approval: impl Approval + 'static) -> Self {
        self.approval = Some(Handler(Arc::new(approval)));
        self.in_this_process()
    }

    /// Sets the turn's id. If the chat or its queue has that id already, sending fails with
    /// [`Error::DuplicateTurn`](crate::Error::DuplicateTurn), so a retry never runs twice.
    pub fn id(mut self, turn: TurnId) -> Self {
        self.turn = Some(turn);
        self
    }

    /// Sets how many consecutive turns, each started by an agent's message, led to this turn. The
    /// tools that the turn's agent calls can read the number from
    /// [`ChatHandle::queue`](crate::ChatHandle::queue).
    pub fn hops(mut self, hops: u32) -> Self {
        self.hops = hops;
        self
    }

    /// Sets the chat whose agent sends the message. The recipient sees the sender in an extra first
    /// line, which is not stored. A message from an agent never runs as a command, even without a
    /// sender.
    pub(crate) fn sender(mut self, chat: Option<SessionLink>) -> Self {
        self.sender = chat;
        self
    }

    /// Keeps the agent from running a message such as `/logout` as its own command.
    pub fn as_text(mut self) -> Self {
        self.as_text = true;
        self
    }

    /// The agent's own command that the message would run, such as `/logout`.
    pub fn command(&self) -> Option<&str> {
        let message = &self.message;
        let is_text =
            self.as_text || self.sender.is_some() || message.origin == MessageOrigin::Agent;
        let first_word = message.text.split_whitespace().next();
        first_word.filter(|_| message.is_command() && !is_text)
    }

    /// Runs the turn in this process for as long as the process lives, even if there are workers.
    /// A message for a chat that only another machine can run still waits for that machine.
    pub fn in_this_process(mut self) -> Self {
        self.runs_here = true;
        self
    }

    pub(super) fn into_queued(self, turn: TurnId) -> QueuedMessage {
        let mut entry = QueuedMessage::new(turn, self.message, self.approve);
        entry.hops = self.hops;
        entry.sender = self.sender;
        entry.as_text = self.as_text;
        entry
    }

    pub(super) fn check(&self) -> Result<(), InvalidValue> {
        ensure(!self.message.is_empty(), "a message cannot be blank")
    }
}

impl From<&str> for Prompt {
    /// What a person typed.
    fn from(text: &str) -> Self {
        Self::new(Message::user(text))
    }
}

impl From<String> for Prompt {
    /// What a person typed.
    fn from(text: String) -> Self {
        Self::new(Message::user(text))
    }
}
