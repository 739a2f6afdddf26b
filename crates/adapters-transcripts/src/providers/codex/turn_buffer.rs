//! Buffers one Codex turn until it ends, because only then is the best copy of each message known.

use std::collections::HashSet;
use std::iter;
use std::ops::RangeBounds;

use chatalog_domain::{Message, MessageOrigin, TurnState};

use super::channels;
use super::entry::{BestChannels, Channel, Entry, Kind, TimedEntry};
use crate::build::{ChatBuilder, Checkpoint, TurnRef, compaction_notice};
use crate::problems::Position;
use crate::problems::verdict::Rule;

#[derive(Default)]
pub(super) struct TurnBuffer {
    id: Option<String>,
    /// Whether the turn has a start marker. Older versions write neither start nor end markers.
    is_marked: bool,
    end: Option<TurnState>,
    /// The number of entries before the start marker.
    preamble: usize,
    is_answered: bool,
    entries: Vec<TimedEntry>,
    /// The best channels of the turn's entries before a checkpoint, if the read started there.
    earlier: Option<BestChannels>,
}

/// The by-products of writing a turn to its chat.
#[derive(Default)]
pub(super) struct Written {
    pub(super) left_out: Vec<(Position, Rule)>,
    pub(super) best: BestChannels,
    /// The indexes of a resume point and of its turn, with the checkpoint.
    pub(super) checkpoints: Vec<(usize, usize, Checkpoint)>,
}

impl TurnBuffer {
    /// The rest of a turn, from a checkpoint on.
    pub(super) fn continued(earlier: BestChannels) -> Self {
        Self {
            is_marked: true,
            is_answered: true,
            earlier: Some(earlier),
            ..Self::default()
        }
    }

    /// Starts a new turn at a start marker, and returns the entries of the previous turn. A prompt
    /// that directly precedes the marker stays in the new turn.
    pub(super) fn start(&mut self, id: Option<String>) -> Self {
        let is_prompt = |it: &&TimedEntry| matches!(it.entry, Entry::Prompt(..));
        let before = match (self.is_marked, self.is_answered, self.end) {
            (false, false, None) => 0,
            (_, true, None) => {
                self.entries.len() - self.entries.iter().rev().take_while(is_prompt).count()
            }
            _ => self.entries.len(),
        };
        let mut earlier = std::mem::take(self);
        *self = earlier.split_off(before..);
        (self.id, self.is_marked, self.preamble) = (id, true, self.entries.len());
        earlier
    }

    /// Splits off the prompt before the start marker, if `entry` is a second prompt and the first
    /// has no answer.
    pub(super) fn take_unanswered(&mut self, entry: &Entry) -> Option<Self> {
        let Entry::Prompt(channel, _) = entry else {
            return None;
        };
        let is_same_channel =
            |it: &TimedEntry| matches!(it.entry, Entry::Prompt(on, _) if on == *channel);
        if self.is_answered || !self.entries[..self.preamble].iter().any(is_same_channel) {
            return None;
        }
        let preamble = std::mem::take(&mut self.preamble);
        Some(self.split_off(..preamble))
    }

    /// Whether the turn has neither entries nor an end marker.
    pub(super) fn is_blank(&self) -> bool {
        self.entries.is_empty() && self.end.is_none()
    }

    pub(super) fn is_marked(&self) -> bool {
        self.is_marked
    }

    pub(super) fn end(&mut self, state: TurnState) {
        self.end.get_or_insert(state);
    }

    /// Whether `entry` belongs to the next turn.
    pub(super) fn is_followed_by(&self, entry: &Entry) -> bool {
        let is_over = self.end.is_some() || !self.is_marked && self.is_answered;
        is_over && matches!(entry, Entry::Prompt(..))
    }

    pub(super) fn push(&mut self, new: TimedEntry) {
        if !matches!(&new.entry, Entry::Reply(_, text) | Entry::Reasoning(_, text) if text.is_empty())
        {
            self.is_answered |= new.entry.is_answer();
            self.entries.push(new);
        }
    }

    /// Writes the turn to `chat`.
    pub(super) fn write(mut self, chat: &mut ChatBuilder) -> Written {
        self.embed_images();
        let earlier = self.earlier.unwrap_or_default();
        let best = channels::all_best(&self.entries, earlier);
        let rules = channels::rules(&self.entries, best, self.is_marked && self.end.is_none());
        // Whether a lower channel's text is a copy depends on all the turn's entries.
        let is_lower = |it: &TimedEntry| {
            it.entry
                .channel()
                .is_some_and(|(kind, on)| Some(on) != best[kind as usize])
        };
        let keeps_lower =
            iter::zip(&self.entries, &rules).any(|(it, rule)| rule.is_none() && is_lower(it));
        let is_improved = iter::zip(earlier, best).any(|(old, new)| old.is_some() && old != new);
        if self.earlier.is_some() && (keeps_lower || is_improved) {
            chat.refer_back();
        }
        let is_divisible = self.is_marked && !keeps_lower && best[Kind::Prompt as usize].is_some();

        let called = self.entries.iter().filter_map(|it| match &it.entry {
            Entry::Call { id, .. } => Some(id.clone()),
            _ => None,
        });
        let mut writer = Writer {
            called: called.collect(),
            before: if self.earlier.is_some() {
                TurnRef::default()
            } else {
                chat.current()
            },
            chat,
            id: self.id,
            is_marked: self.is_marked,
            ended: None,
        };
        let mut written = Written {
            best,
            ..Written::default()
        };
        for (timed, rule) in iter::zip(self.entries, rules) {
            if let Some(rule) = rule {
                written.left_out.push((timed.position, rule));
                continue;
            }
            if writer.is_encrypted_task(&timed.entry) {
                written.left_out.push((timed.position, Rule::Duplicate));
            }
            if let Some(point) = timed
                .resume_point
                .filter(|_| is_divisible && writer.has_turn())
                && let Some(checkpoint) = writer.chat.checkpoint()
            {
                written
                    .checkpoints
                    .push((point, writer.chat.turn_count() - 1, checkpoint));
            }
            writer.chat.set_time(timed.at);
            writer.entry(timed.entry);
        }
        writer.end(self.end);
        written
    }

    /// Moves a range of entries into a new buffer.
    fn split_off(&mut self, range: impl RangeBounds<usize>) -> Self {
        let entries: Vec<_> = self.entries.drain(range).collect();
        let is_answered = |entries: &[TimedEntry]| entries.iter().any(|it| it.entry.is_answer());
        self.is_answered = is_answered(&self.entries);
        Self {
            is_answered: is_answered(&entries),
            entries,
            ..Self::default()
        }
    }

    /// Moves the attachments of the model's copy of each prompt to the chosen copy. Only the
    /// model's copy has the image data.
    fn embed_images(&mut self) {
        let best = channels::best(&self.entries, Kind::Prompt);
        let (mut shown, mut sent) = (Vec::new(), Vec::new());
        for TimedEntry { entry, .. } in &mut self.entries {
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
}

/// Writes the chosen entries of one turn into the chat.
struct Writer<'a> {
    chat: &'a mut ChatBuilder,
    /// The chat's current turn before the first entry was written.
    before: TurnRef,
    id: Option<String>,
    is_marked: bool,
    called: HashSet<String>,
    /// The turn's state, as inferred from its latest entry.
    ended: Option<TurnState>,
}

impl Writer<'_> {
    fn has_turn(&self) -> bool {
        self.chat.current() != self.before
    }

    /// Whether the entry is a subagent's task with an encrypted body. Such a task becomes an empty
    /// message, which is later filled from the call that started the subagent.
    fn is_encrypted_task(&self, entry: &Entry) -> bool {
        let is_first = self.is_marked && self.chat.current() == TurnRef::default();
        is_first && matches!(entry, Entry::AgentMessage(_, true))
    }

    fn entry(&mut self, entry: Entry) {
        let is_encrypted_task = self.is_encrypted_task(&entry);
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
            Entry::Command(output) => self.chat.command_output(&output),
            Entry::Review(subject) => self.chat.notice(format!("/review {subject}")),
            Entry::Goal(goal) => {
                (self.chat).notice_from(MessageOrigin::User, format!("/goal {goal}"));
            }
            Entry::AgentMessage(text, _) if self.has_turn() || !self.is_marked => {
                self.chat.notice_from(MessageOrigin::Agent, text);
            }
            Entry::AgentMessage(text, _) => {
                let text = if is_encrypted_task {
                    String::new()
                } else {
                    text
                };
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
