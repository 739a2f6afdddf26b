//! A conversation, with each subagent under the call that started it.

use std::collections::HashSet;
use std::io;

use anstyle::Style;
use chatalog::{
    Chat, ChatKind, ChatUri, Conversation, MessageOrigin, ResponsePart, Timestamp, ToolCall,
    ToolContent, ToolStatus, Turn, TurnId, TurnState,
};

use super::layout::Layout;
use super::markdown;
use super::table::{badges, title};
use super::text::{ago, count, date_and_time, grouped};
pub(crate) use super::tool_call::Detail;
use super::tool_call::{call_line, write_body, write_text};
use crate::console::{ACCENT, BOLD, Console, DIM, ERROR, PLAIN, WARNING};

/// Once the margin is this wide, a subagent is printed after the conversation instead of nested.
const MAX_MARGIN_WIDTH: usize = 24;

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) conversation: &'a Conversation,
    pub(crate) detail: Detail,
    /// Whether the reader is paging backwards, rather than choosing turns by number.
    pub(crate) is_paged: bool,
    pub(crate) now: Timestamp,
}

impl View<'_> {
    pub(crate) fn write(self, console: &mut Console<'_>) -> io::Result<()> {
        let out = &mut Layout::new(console);
        self.heading(out)?;
        let mut chats = Chats {
            conversation: self.conversation,
            detail: self.detail,
            printed: HashSet::new(),
        };
        let mut earlier = self.conversation.earlier_turns;
        for chat in &self.conversation.chats {
            chats.chat(chat, std::mem::take(&mut earlier), out)?;
        }
        self.totals(out)
    }

    fn heading(self, out: &mut Layout<'_, '_>) -> io::Result<()> {
        let session = &self.conversation.session;
        let mut facts = vec![session.provider.name().to_owned()];
        let folder = session.working_directory.as_ref();
        facts.extend(folder.map(chatalog::FolderUri::display_path));
        facts.extend(session.git.as_ref().and_then(|git| git.branch.clone()));
        facts.push(ago(session.modified_at, self.now));
        facts.extend(badges(session).map(|(_, badge)| badge.to_owned()));
        out.paragraph(BOLD, title(session))?;
        out.paragraph(DIM, &facts.join(" · "))?;
        out.paragraph(DIM, &session.session.to_string())?;
        if let Some(source) = &session.handoff_from {
            out.paragraph(DIM, &format!("Continues {}", source.session()))?;
        }
        for successor in &session.handoff_to {
            out.paragraph(DIM, &format!("Continued in {successor}"))?;
        }
        let option = match self.conversation.earlier_turns {
            0 => return Ok(()),
            earlier if self.is_paged => format!("add --before {}", earlier + 1),
            earlier => format!("use --turn ..{earlier}"),
        };
        let earlier = count(self.conversation.earlier_turns, "earlier turn");
        out.paragraph(DIM, &format!("{earlier}: {option}"))
    }

    fn totals(self, out: &mut Layout<'_, '_>) -> io::Result<()> {
        let conversation = self.conversation;
        let usage = self.conversation.usage();
        let turns = conversation
            .chats
            .first()
            .map_or(0, |it| it.all_turns().count());
        let mut totals = vec![count(turns, "turn")];
        if !conversation.rewound_turns.is_empty() {
            totals.push(format!("{} rewound", conversation.rewound_turns.len()));
        }
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            let (input, output) = (grouped(usage.input_tokens), grouped(usage.output_tokens));
            totals.push(format!("{input} tokens in, {output} out"));
        }
        out.blank_line()?;
        out.paragraph(DIM, &totals.join(" · "))?;
        if conversation.later_turns > 0 {
            let later = count(conversation.later_turns, "later turn");
            let next = conversation.earlier_turns + turns + 1;
            out.paragraph(DIM, &format!("{later}: use --turn {next}.."))?;
        }
        Ok(())
    }
}

/// Prints each chat once.
struct Chats<'a> {
    conversation: &'a Conversation,
    detail: Detail,
    printed: HashSet<&'a ChatUri>,
}

impl<'a> Chats<'a> {
    fn chat(
        &mut self,
        chat: &'a Chat,
        earlier_turns: usize,
        out: &mut Layout<'_, '_>,
    ) -> io::Result<()> {
        if !self.printed.insert(&chat.resource) {
            return Ok(());
        }
        if chat.kind != ChatKind::Default {
            if out.margin_width() == 0 {
                out.blank_line()?;
            }
            let kind = match chat.kind {
                ChatKind::Subagent => "Subagent",
                _ => "Chat",
            };
            out.short_line(BOLD, &format!("{kind}: {}", chat.title))?;
        }
        for (turn, number) in chat.all_turns().zip(earlier_turns + 1..) {
            self.rewound(chat, Some(&turn.id), out)?;
            out.blank_line()?;
            self.turn(turn, ACCENT, &format!("Turn {number}"), out)?;
        }
        self.rewound(chat, None, out)?;
        for queued in &chat.queued_messages {
            out.short_line(WARNING, &format!("Waiting: {}", queued.message.text))?;
        }
        Ok(())
    }

    fn rewound(
        &mut self,
        chat: &Chat,
        before: Option<&TurnId>,
        out: &mut Layout<'_, '_>,
    ) -> io::Result<()> {
        let turns = self.conversation.rewound_turns.iter();
        for rewound in turns.filter(|it| it.chat == chat.id && it.before.as_ref() == before) {
            out.blank_line()?;
            out.indented("┆ ", |out| {
                self.turn(&rewound.turn, WARNING, "Rewound", out)
            })?;
        }
        Ok(())
    }

    fn turn(
        &mut self,
        turn: &Turn,
        style: Style,
        name: &str,
        out: &mut Layout<'_, '_>,
    ) -> io::Result<()> {
        let sender = if turn.is_preamble() {
            "Before the first prompt"
        } else {
            sender(turn.message.origin)
        };
        let when = turn
            .started_at
            .map(|time| format!(" · {}", date_and_time(time)));
        out.paragraph(
            style.bold(),
            &format!("{name} · {sender}{}", when.unwrap_or_default()),
        )?;
        out.indented("> ", |out| {
            match turn.message.origin {
                MessageOrigin::User | MessageOrigin::Agent => {
                    out.paragraph(PLAIN, &turn.message.text)?;
                }
                _ => write_text(DIM, self.summary(&turn.message.text), self.detail, out)?,
            }
            let mut attachments = turn.message.attachments.iter();
            attachments
                .try_for_each(|it| out.short_line(DIM, &format!("[attached: {}]", it.label())))
        })?;

        // Put a blank line before and after each text part, but none between the other parts.
        let mut after_text = true;
        for part in &turn.response_parts {
            let is_text = matches!(part, ResponsePart::Markdown { .. });
            if std::mem::replace(&mut after_text, is_text) || is_text {
                out.blank_line()?;
            }
            self.part(part, out)?;
        }
        let is_waiting = |call: &ToolCall| call.status == ToolStatus::PendingConfirmation;
        match turn.state {
            TurnState::Cancelled => out.short_line(WARNING, "(interrupted)"),
            TurnState::InProgress if turn.tool_calls().any(is_waiting) => {
                out.short_line(WARNING, "(waiting for approval)")
            }
            TurnState::InProgress => out.short_line(WARNING, "(still running)"),
            _ => Ok(()),
        }
    }

    fn part(&mut self, part: &ResponsePart, out: &mut Layout<'_, '_>) -> io::Result<()> {
        match part {
            // Without styles, the marks of Markdown are what shows emphasis and code.
            ResponsePart::Markdown { content, .. } if out.has_colour() => {
                markdown::render(content, out.room())
                    .iter()
                    .try_for_each(|it| out.line(it))
            }
            ResponsePart::Markdown { content, .. } => out.paragraph(PLAIN, content),
            ResponsePart::Reasoning { content, .. } => {
                write_text(DIM, &format!("Thinking: {content}"), self.detail, out)
            }
            ResponsePart::SystemNotification {
                content,
                origin: Some(origin),
                ..
            } => {
                out.short_line(ACCENT.bold(), sender(*origin))?;
                out.indented("> ", |out| out.paragraph(PLAIN, content))
            }
            ResponsePart::SystemNotification { content, .. } => write_text(
                DIM,
                &format!("· {}", self.summary(content)),
                self.detail,
                out,
            ),
            ResponsePart::Error { error, .. } => {
                out.paragraph(ERROR, &format!("Error: {}", error.message))
            }
            ResponsePart::ToolCall { tool_call, .. } => self.tool_call(tool_call, out),
            _ => Ok(()),
        }
    }

    fn tool_call(&mut self, call: &ToolCall, out: &mut Layout<'_, '_>) -> io::Result<()> {
        let (style, line) = call_line(call);
        out.short_line(style, &line)?;
        out.indented("  │ ", |out| {
            write_body(call, self.detail, out)?;
            for content in &call.content {
                if let ToolContent::Subagent { resource, .. } = content
                    && let Some(chat) = self
                        .conversation
                        .chats
                        .iter()
                        .find(|it| it.resource == *resource)
                    && out.margin_width() < MAX_MARGIN_WIDTH
                {
                    self.chat(chat, 0, out)?;
                }
            }
            Ok(())
        })
    }

    /// The `<summary>` of a notification that is written in markup. Other text, and all text with
    /// `--full`, is returned unchanged.
    fn summary<'t>(&self, text: &'t str) -> &'t str {
        let is_abridged = self.detail != Detail::Full && text.starts_with('<');
        let rest = text.split_once("<summary>").filter(|_| is_abridged);
        let summary = rest.and_then(|(_, rest)| rest.split_once("</summary>"));
        summary.map_or(text, |(summary, _)| summary)
    }
}

fn sender(origin: MessageOrigin) -> &'static str {
    match origin {
        MessageOrigin::User => "You",
        MessageOrigin::Agent => "From an agent",
        _ => "Automatic",
    }
}
