//! One turn of Codex, held back until it is whole.
//!
//! Codex writes each message up to three times, in no fixed order. Comparing texts cannot find the
//! repeats, because people and models repeat themselves too. So for each kind of content a span
//! takes the best channel that has any, and ignores the others.

use std::collections::HashSet;
use std::iter;

use chatalog_domain::{
    ErrorInfo, Message, MessageOrigin, Timestamp, ToolContent, TurnState, Usage,
};

use crate::session::{ChatBuilder, TurnRef, compaction_notice};

/// Where content came from. A later variant is the better source.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Channel {
    /// The final reply, as repeated at the end of the turn.
    Echo,
    /// What the model saw.
    Response,
    /// What the user saw, in the second generation.
    Event,
    /// What the user saw, in the third.
    Item,
}

pub(super) enum Entry {
    Prompt(Channel, Message),
    Reply(Channel, String),
    Reasoning(Channel, String),
    Compaction(Channel, String),
    Usage(Channel, Usage),
    /// A plan for the reader.
    Plan(String),
    /// A message from another agent, and whether its body is encrypted.
    Mail(String, bool),
    Error(ErrorInfo),
    Call {
        id: String,
        name: String,
        input: Option<String>,
    },
    Output {
        id: String,
        content: Vec<ToolContent>,
        success: bool,
    },
    /// The harness's own account of a call. In code mode it is the only one.
    Outcome {
        id: String,
        name: String,
        input: Option<String>,
        content: Vec<ToolContent>,
        success: bool,
    },
}

/// The kinds of content that have several channels.
#[derive(Clone, Copy)]
enum Kind {
    Prompt,
    Reply,
    Reasoning,
    Compaction,
    Usage,
}

impl Entry {
    fn channel(&self) -> Option<(Kind, Channel)> {
        match self {
            Self::Prompt(channel, _) => Some((Kind::Prompt, *channel)),
            Self::Reply(channel, _) => Some((Kind::Reply, *channel)),
            Self::Reasoning(channel, _) => Some((Kind::Reasoning, *channel)),
            Self::Compaction(channel, _) => Some((Kind::Compaction, *channel)),
            Self::Usage(channel, _) => Some((Kind::Usage, *channel)),
            _ => None,
        }
    }

    fn is_answer(&self) -> bool {
        !matches!(
            self,
            Self::Prompt(..) | Self::Compaction(..) | Self::Usage(..) | Self::Mail(..)
        )
    }
}

#[derive(Default)]
pub(super) struct Span {
    id: Option<String>,
    /// Whether Codex marked its start. Older versions mark neither start nor end.
    is_marked: bool,
    end: Option<TurnState>,
    /// How many entries came ahead of the start marker.
    preamble: usize,
    is_answered: bool,
    best: [Option<Channel>; 5],
    entries: Vec<(Option<Timestamp>, Entry)>,
}

impl Span {
    /// Becomes the turn whose start is marked here, and returns what belongs to the one before.
    /// A prompt can come ahead of its marker.
    pub(super) fn start(&mut self, id: Option<String>) -> Self {
        let is_prompt = |(_, entry): &&(_, Entry)| matches!(entry, Entry::Prompt(..));
        let before = match (self.is_marked, self.is_answered, self.end) {
            (false, false, None) => 0,
            (_, true, None) => {
                self.entries.len() - self.entries.iter().rev().take_while(is_prompt).count()
            }
            _ => self.entries.len(),
        };
        let mut earlier = std::mem::take(self);
        self.extend(earlier.entries.split_off(before));
        earlier.recount();
        (self.id, self.is_marked, self.preamble) = (id, true, self.entries.len());
        earlier
    }

    /// Gives up the prompt ahead of the marker, if `entry` shows that the turn has another.
    pub(super) fn take_unanswered(&mut self, entry: &Entry) -> Option<Self> {
        let Entry::Prompt(channel, _) = entry else {
            return None;
        };
        let is_rival = |(_, it): &(_, Entry)| matches!(it, Entry::Prompt(on, _) if on == channel);
        if self.is_answered || !self.entries[..self.preamble].iter().any(is_rival) {
            return None;
        }
        let mut unanswered = Self::default();
        unanswered.extend(self.entries.drain(..std::mem::take(&mut self.preamble)));
        self.recount();
        Some(unanswered)
    }

    /// Whether it has neither content nor an end.
    pub(super) fn is_blank(&self) -> bool {
        self.entries.is_empty() && self.end.is_none()
    }

    pub(super) fn is_marked(&self) -> bool {
        self.is_marked
    }

    pub(super) fn end(&mut self, state: TurnState) {
        self.end.get_or_insert(state);
    }

    /// Whether `entry` belongs to the next span.
    pub(super) fn is_followed_by(&self, entry: &Entry) -> bool {
        let is_over = self.end.is_some() || !self.is_marked && self.is_answered;
        is_over && matches!(entry, Entry::Prompt(..))
    }

    pub(super) fn push(&mut self, at: Option<Timestamp>, entry: Entry) {
        if let Entry::Reply(_, text) | Entry::Reasoning(_, text) = &entry
            && text.is_empty()
        {
            return;
        }
        if let Some((kind, channel)) = entry.channel() {
            self.best[kind as usize] = self.best[kind as usize].max(Some(channel));
        }
        self.is_answered |= entry.is_answer();
        self.entries.push((at, entry));
    }

    pub(super) fn write(mut self, chat: &mut ChatBuilder) {
        self.embed_images();
        self.keep_best();
        let called = self.entries.iter().filter_map(|(_, entry)| match entry {
            Entry::Call { id, .. } => Some(id.clone()),
            _ => None,
        });
        let mut writer = Writer {
            called: called.collect(),
            before: chat.current(),
            chat,
            id: self.id,
            is_marked: self.is_marked,
            ended: None,
        };
        for (at, entry) in self.entries {
            writer.chat.at(at);
            writer.entry(entry);
        }
        writer.end(self.end);
    }

    fn extend(&mut self, entries: impl IntoIterator<Item = (Option<Timestamp>, Entry)>) {
        (entries.into_iter()).for_each(|(at, entry)| self.push(at, entry));
    }

    /// Forgets the channels of entries that were taken away.
    fn recount(&mut self) {
        let entries = std::mem::take(&mut self.entries);
        self.best = Default::default();
        self.extend(entries);
    }

    /// Only the model's copy of a prompt holds the bytes of its images.
    fn embed_images(&mut self) {
        let best = self.best[Kind::Prompt as usize];
        let (mut shown, mut sent) = (Vec::new(), Vec::new());
        for (_, entry) in &mut self.entries {
            let Entry::Prompt(channel, Message { attachments, .. }) = entry else {
                continue;
            };
            match *channel {
                _ if attachments.is_empty() => {}
                channel if Some(channel) == best => shown.push(attachments),
                Channel::Response => sent.push(attachments),
                _ => {}
            }
        }
        if shown.len() == sent.len() {
            iter::zip(shown, sent).for_each(|(shown, sent)| std::mem::swap(shown, sent));
        }
    }

    fn keep_best(&mut self) {
        let best = |kind: Kind| self.best[kind as usize];
        // A turn that only compacts has its summary as a response, which the user never saw.
        // Until a turn without a prompt has ended, it may prove to be one.
        let may_compact = best(Kind::Compaction).is_some() || self.is_marked && self.end.is_none();
        let hides_replies = may_compact
            && best(Kind::Prompt).is_none()
            && best(Kind::Reply) <= Some(Channel::Response);
        let has_plan = (self.entries.iter()).any(|(_, entry)| matches!(entry, Entry::Plan(_)));
        let repeats_plan = |entry: &Entry| {
            has_plan && matches!(entry, Entry::Reply(_, text) if is_only_a_plan(text))
        };

        self.entries.retain(|(_, entry)| match entry.channel() {
            Some((Kind::Reply, _)) if hides_replies || repeats_plan(entry) => false,
            Some((kind, channel)) => Some(channel) == best(kind),
            None => true,
        });
    }
}

fn is_only_a_plan(reply: &str) -> bool {
    reply.trim().starts_with("<proposed_plan>") && reply.trim().ends_with("</proposed_plan>")
}

/// Writes the chosen entries of one span into the chat.
struct Writer<'a> {
    chat: &'a mut ChatBuilder,
    /// The turn that the chat was in before this span.
    before: TurnRef,
    id: Option<String>,
    is_marked: bool,
    called: HashSet<String>,
    /// How the turn ended, going by its last content.
    ended: Option<TurnState>,
}

impl Writer<'_> {
    fn has_turn(&self) -> bool {
        self.chat.current() != self.before
    }

    fn entry(&mut self, entry: Entry) {
        // A command can outlast its turn, and is then reported in a later one.
        let is_late = matches!(&entry, Entry::Output { id, .. } | Entry::Outcome { id, .. } if self.chat.has_call(id));
        if entry.is_answer() && !is_late && !self.has_turn() {
            let unprompted = Message::new(MessageOrigin::SystemNotification, "");
            self.chat.prompt(self.id.clone(), unprompted);
        }
        match entry {
            Entry::Prompt(_, message) => {
                self.ended = None;
                if self.is_marked && self.has_turn() {
                    self.chat.steer(None, message);
                } else {
                    self.chat.prompt(self.id.clone(), message);
                }
            }
            Entry::Mail(text, _) if self.has_turn() || !self.is_marked => self.chat.notice(text),
            Entry::Mail(text, is_encrypted) => {
                // An empty first message is filled in from the call that started the subagent.
                let is_task = is_encrypted && self.before == TurnRef::default();
                let text = if is_task { String::new() } else { text };
                (self.chat).prompt(self.id.clone(), Message::new(MessageOrigin::Agent, text));
            }
            Entry::Reply(_, text) | Entry::Plan(text) => {
                self.ended = Some(TurnState::Complete);
                self.chat.text(text);
            }
            Entry::Reasoning(_, text) => self.chat.reasoning(text),
            Entry::Compaction(_, summary) => self.chat.notice(compaction_notice(&summary)),
            Entry::Usage(_, usage) => self.chat.usage(self.chat.current(), usage),
            // An error can be reported as an event, and again at the end of its turn.
            Entry::Error(error) => {
                if self.ended.replace(TurnState::Error) != Some(TurnState::Error) {
                    self.chat.fail(error);
                }
            }
            Entry::Call { id, name, input } => {
                self.ended = None;
                self.chat.tool_call(&id, &name, input);
            }
            Entry::Output {
                id,
                content,
                success,
            } => self.chat.tool_result(&id, content, success),
            Entry::Outcome {
                id,
                name,
                input,
                content,
                success,
            } => {
                if !is_late && !self.called.contains(&id) {
                    self.chat.tool_call(&id, &name, input);
                }
                self.chat.tool_result(&id, content, success);
            }
        }
    }

    fn end(self, marker: Option<TurnState>) {
        let state = match (marker, self.ended) {
            (Some(TurnState::Cancelled), _) => marker,
            (_, Some(TurnState::Error)) => self.ended,
            (None, _) if !self.is_marked => self.ended,
            _ => marker,
        };
        if let Some(state) = state.filter(|_| self.has_turn()) {
            self.chat.end(state);
        }
    }
}
