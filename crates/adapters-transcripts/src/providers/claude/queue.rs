//! Tracks the messages sent while the agent was working, from `queue-operation` records.
//!
//! A queued message usually gets its own record when it reaches the model. Some versions write no
//! such record, and neither does a process that exits while the message is waiting.
//!
//! Operations are written immediately and other records slightly later, so only timestamps give the
//! true order.

use chatalog_domain::{Message, MessageOrigin, Timestamp};

use super::input::{self, Input};
use crate::build::ChatBuilder;
use crate::json::Object;

/// Far more than a person would queue. Bounds the searches in a file that never dequeues its
/// messages.
const MAX_ENTRIES: usize = 256;

#[derive(Default)]
pub(super) struct Queue(Vec<Entry>);

struct Entry {
    /// Empty if the operation's record does not include the message.
    message: Message,
    sent_at: Option<Timestamp>,
    /// The time of the latest operation on this entry.
    changed_at: Option<Timestamp>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    /// The message has its own record, but is still in the queue.
    Recorded,
    /// The message left the queue to start a turn.
    Dequeued,
    /// The message left the queue to join the running turn.
    Removed,
    /// The message was added to the chat without a record. Its record may still follow.
    Shown,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn operation(&mut self, record: &Object<'_>, chat: &mut ChatBuilder) {
        let content = record.get("content");
        let sent_at = record.time("timestamp");
        let inputs = input::classify(record, content, &content.objects().collect::<Vec<_>>());
        let message = inputs.iter().find_map(Input::message);
        let entry = |state| Entry {
            message: message.clone().unwrap_or_else(|| Message::user("")),
            sent_at,
            changed_at: sent_at,
            state,
        };
        let state = match &*record.str("operation") {
            "dequeue" => State::Dequeued,
            "remove" => State::Removed,
            // The person took the messages back into the editor.
            "popAll" | "popOne" => {
                let is_taken = |it: &Entry| message.as_ref().is_none_or(|m| it.is(&m.text));
                return (self.0).retain(|it| it.state != State::Waiting || !is_taken(it));
            }
            _ => {
                if self.0.len() >= MAX_ENTRIES {
                    self.close(chat);
                }
                return self.0.push(entry(State::Waiting));
            }
        };
        let is_target = |it: &Entry| {
            matches!(it.state, State::Waiting | State::Recorded)
                && message.as_ref().is_none_or(|message| it.is(&message.text))
        };
        match self.0.iter().position(is_target) {
            Some(at) if self.0[at].state == State::Recorded => drop(self.0.remove(at)),
            Some(at) => (self.0[at].state, self.0[at].changed_at) = (state, sent_at),
            None => self.0.extend(message.is_some().then(|| entry(state))),
        }
    }

    /// Notes that a message has its own record. Returns whether the message is already in the chat.
    pub(super) fn recorded(&mut self, message: &Message) -> bool {
        let open = || (self.0.iter().enumerate()).filter(|(_, it)| it.state != State::Recorded);
        let has_left = |it: &Entry| matches!(it.state, State::Dequeued | State::Removed);
        // The harness may have expanded the text, or joined several messages.
        let found = (open().find(|(_, it)| it.is(&message.text)))
            .or_else(|| open().find(|(_, it)| has_left(it) && it.message.origin == message.origin));
        let Some((at, state)) = found.map(|(at, entry)| (at, entry.state)) else {
            return false;
        };
        if state == State::Waiting {
            self.0[at].state = State::Recorded;
        } else {
            self.0.remove(at);
        }
        let is_joined = |it: &Entry| has_left(it) && message.text.contains(it.message.text.trim());
        (self.0).retain(|it| !is_joined(it) || it.is(&message.text));
        state == State::Shown
    }

    /// Drops the entry that matches injected text. A scheduled prompt passes through the queue and
    /// is then recorded as injected text.
    pub(super) fn injected(&mut self, text: &str) {
        (self.0).retain(|it| it.state == State::Waiting || !it.is(text));
    }

    /// Before a response at `time`, adds the messages that reached the model without a record.
    pub(super) fn before_response(&mut self, time: Option<Timestamp>, chat: &mut ChatBuilder) {
        self.show(&[State::Dequeued, State::Removed], time, chat);
    }

    /// Resolves the earlier entries before a prompt that starts a turn. Unless the prompt came from
    /// the queue, messages that are still waiting will never be sent.
    pub(super) fn before_prompt(
        &mut self,
        prompt: &Message,
        time: Option<Timestamp>,
        chat: &mut ChatBuilder,
    ) {
        let is_source = |it: &Entry| it.state == State::Dequeued || it.is(&prompt.text);
        let is_queued = self.0.iter().any(is_source);
        self.0.retain(|it| it.state != State::Shown);
        self.show_interrupted(prompt, chat);
        // A removed message joined an earlier turn, so it must not match this prompt.
        let is_other = |it: &Entry| {
            it.state == State::Removed && !prompt.text.contains(it.message.text.trim())
        };
        let removed: Vec<_> = self.0.extract_if(.., |it| is_other(it)).collect();
        self.recorded(prompt);
        self.0.splice(..0, removed);
        self.show(&[State::Removed], time, chat);
        self.0.retain(|it| it.state != State::Shown);
        if !is_queued && self.0.iter().all(|it| it.is_before(time)) {
            self.close(chat);
        }
    }

    /// Empties the queue. Messages with no record and no answer become notices.
    pub(super) fn close(&mut self, chat: &mut ChatBuilder) {
        for entry in self.0.drain(..) {
            if entry.is_conversation() && !matches!(entry.state, State::Recorded | State::Shown) {
                chat.notice_from(entry.message.origin, entry.message.text);
            }
        }
    }

    /// Adds notices for interrupted messages: those dequeued before `prompt` that still have no
    /// record. If the person resent such a message unchanged, only `prompt` is shown.
    fn show_interrupted(&mut self, prompt: &Message, chat: &mut ChatBuilder) {
        let is_dequeued = |it: &Entry| it.state == State::Dequeued;
        let own = (self.0.iter()).rposition(|it| is_dequeued(it) && it.is(&prompt.text));
        let earlier = self.0.extract_if(..own.unwrap_or(0), |it| is_dequeued(it));
        Self(earlier.filter(|it| !it.is(&prompt.text)).collect()).close(chat);
    }

    fn show(&mut self, states: &[State], time: Option<Timestamp>, chat: &mut ChatBuilder) {
        let is_due = |it: &Entry| states.contains(&it.state) && it.is_before(time);
        self.0.retain(|it| !is_due(it) || it.is_conversation());
        for entry in self.0.iter_mut().filter(|it| is_due(it)) {
            entry.state = State::Shown;
            chat.set_time(entry.sent_at);
            if entry.message.origin == MessageOrigin::User {
                chat.steer(None, entry.message.clone());
            } else {
                chat.offer_prompt(None, entry.message.clone());
            }
        }
        chat.set_time(time);
    }
}

impl Entry {
    fn is(&self, text: &str) -> bool {
        self.message.text.trim() == text.trim()
    }

    fn is_before(&self, time: Option<Timestamp>) -> bool {
        time.is_none() || self.changed_at <= time
    }

    /// Commands are excluded, because a slash command always gets a record, possibly of type
    /// `system`.
    fn is_conversation(&self) -> bool {
        let message = &self.message;
        let has_author = matches!(message.origin, MessageOrigin::User | MessageOrigin::Agent);
        has_author && !message.is_empty() && !message.is_command()
    }
}
