//! A conversation, with each subagent under the call that started it.

use std::collections::HashSet;
use std::io;

use anstyle::Style;
use chatalog::{
    Chat, ChatKind, ChatUri, Conversation, MessageOrigin, ResponsePart, Timestamp, ToolCall,
    ToolContent, ToolStatus, Turn, TurnState, Usage,
};
use textwrap::{Options, WordSeparator, WordSplitter};

use super::table::{badges, title};
use super::text::{ago, count, grouped, printable, truncate, width};
use crate::console::{ACCENT, BOLD, Console, DIM, ERROR, PLAIN, WARNING};

/// Longer lines are hard to read, however wide the terminal.
const MAX_TEXT_WIDTH: usize = 120;
const MIN_TEXT_WIDTH: usize = 10;
/// Once the margin is this wide, a subagent is printed after the conversation instead of nested.
const MAX_MARGIN_WIDTH: usize = 24;

pub(crate) fn write(
    conversation: &Conversation,
    now: Timestamp,
    full: bool,
    console: &mut Console<'_>,
) -> io::Result<()> {
    let mut page = Page {
        console,
        chats: &conversation.chats,
        printed: HashSet::new(),
        margin: String::new(),
        now,
        full,
    };
    page.heading(conversation)?;
    if conversation.earlier_turns > 0 {
        let earlier = count(conversation.earlier_turns, "earlier turn");
        let first = conversation.earlier_turns + 1;
        page.paragraph(DIM, &format!("{earlier}: add --before {first}"))?;
    }
    for chat in &conversation.chats {
        if !page.printed.contains(&chat.resource) {
            page.chat(chat)?;
        }
    }
    page.totals(&conversation.usage())
}

/// The line that describes a tool call, with its outcome if the call did not succeed.
pub(super) fn call_line(call: &ToolCall) -> (Style, String) {
    let (style, outcome) = match call.status {
        _ if call.has_failed() => (ERROR, " (failed)"),
        _ if call.was_denied() => (WARNING, " (denied)"),
        ToolStatus::Cancelled { .. } => (WARNING, " (no result)"),
        _ => (ACCENT, ""),
    };
    let about =
        Some(&call.invocation_message).filter(|it| !it.is_empty() && **it != call.display_name);
    let about = about.map(|about| format!("  {about}")).unwrap_or_default();
    (style, format!("→ {}{outcome}{about}", call.display_name))
}

fn sender(origin: MessageOrigin) -> &'static str {
    match origin {
        MessageOrigin::User => "You",
        MessageOrigin::Agent => "From an agent",
        _ => "Automatic",
    }
}

struct Page<'a, 'c> {
    console: &'a mut Console<'c>,
    chats: &'a [Chat],
    printed: HashSet<&'a ChatUri>,
    /// What each line starts with.
    margin: String,
    now: Timestamp,
    full: bool,
}

impl<'a> Page<'a, '_> {
    fn heading(&mut self, Conversation { session, .. }: &Conversation) -> io::Result<()> {
        let mut facts = vec![session.provider.name().to_owned()];
        let folder = session.working_directory.as_ref();
        facts.extend(folder.map(chatalog::FolderUri::display_path));
        facts.extend(session.git.as_ref().and_then(|git| git.branch.clone()));
        facts.push(ago(session.modified_at, self.now));
        facts.extend(badges(session).map(|(_, badge)| badge.to_owned()));
        self.paragraph(BOLD, title(session))?;
        self.paragraph(DIM, &facts.join(" · "))?;
        self.paragraph(DIM, &session.session.to_string())?;
        let from = session
            .handoff_from
            .iter()
            .map(|it| format!("Continues {}", it.session()));
        let to = session
            .handoff_to
            .iter()
            .map(|it| format!("Continued in {it}"));
        from.chain(to)
            .try_for_each(|line| self.paragraph(DIM, &line))
    }

    fn totals(&mut self, usage: &Usage) -> io::Result<()> {
        let turns = self.chats.first().map_or(0, |it| it.all_turns().count());
        let mut totals = vec![count(turns, "turn")];
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            let (input, output) = (grouped(usage.input_tokens), grouped(usage.output_tokens));
            totals.push(format!("{input} tokens in, {output} out"));
        }
        self.line(PLAIN, "")?;
        self.paragraph(DIM, &totals.join(" · "))
    }

    fn chat(&mut self, chat: &'a Chat) -> io::Result<()> {
        self.printed.insert(&chat.resource);
        if chat.kind != ChatKind::Default {
            if self.margin.is_empty() {
                self.line(PLAIN, "")?;
            }
            let kind = match chat.kind {
                ChatKind::Subagent => "Subagent",
                _ => "Chat",
            };
            self.short_line(BOLD, &format!("{kind}: {}", chat.title))?;
        }
        chat.all_turns().try_for_each(|turn| self.turn(turn))?;
        for queued in &chat.queued_messages {
            self.short_line(WARNING, &format!("Waiting: {}", queued.message.text))?;
        }
        Ok(())
    }

    fn turn(&mut self, turn: &'a Turn) -> io::Result<()> {
        let sender = if turn.is_preamble() {
            "Before the first prompt"
        } else {
            sender(turn.message.origin)
        };
        let when = turn.started_at.map(|time| ago(time, self.now));
        let when = when.map(|when| format!(" · {when}")).unwrap_or_default();
        self.line(PLAIN, "")?;
        self.short_line(ACCENT.bold(), &format!("{sender}{when}"))?;
        self.indented("> ", |page| {
            match turn.message.origin {
                MessageOrigin::User | MessageOrigin::Agent => {
                    page.paragraph(PLAIN, &turn.message.text)?;
                }
                _ => page.detail(page.summary(&turn.message.text))?,
            }
            let mut attachments = turn.message.attachments.iter();
            attachments
                .try_for_each(|it| page.short_line(DIM, &format!("[attached: {}]", it.label())))
        })?;

        // Put a blank line before and after each text part, but none between the other parts.
        let mut after_text = true;
        for part in &turn.response_parts {
            let is_text = matches!(part, ResponsePart::Markdown { .. });
            if std::mem::replace(&mut after_text, is_text) || is_text {
                self.line(PLAIN, "")?;
            }
            self.part(part)?;
        }
        let is_waiting = |call: &ToolCall| call.status == ToolStatus::PendingConfirmation;
        match turn.state {
            TurnState::Cancelled => self.short_line(WARNING, "(interrupted)"),
            TurnState::InProgress if turn.tool_calls().any(is_waiting) => {
                self.short_line(WARNING, "(waiting for approval)")
            }
            TurnState::InProgress => self.short_line(WARNING, "(still running)"),
            _ => Ok(()),
        }
    }

    fn part(&mut self, part: &'a ResponsePart) -> io::Result<()> {
        match part {
            ResponsePart::Markdown { content, .. } => self.paragraph(PLAIN, content),
            ResponsePart::Reasoning { content, .. } => self.detail(&format!("Thinking: {content}")),
            ResponsePart::SystemNotification {
                content,
                origin: Some(origin),
                ..
            } => {
                self.short_line(ACCENT.bold(), sender(*origin))?;
                self.indented("> ", |page| page.paragraph(PLAIN, content))
            }
            ResponsePart::SystemNotification { content, .. } => {
                self.detail(&format!("· {}", self.summary(content)))
            }
            ResponsePart::Error { error, .. } => {
                self.paragraph(ERROR, &format!("Error: {}", error.message))
            }
            ResponsePart::ToolCall { tool_call, .. } => self.tool_call(tool_call),
            _ => Ok(()),
        }
    }

    fn tool_call(&mut self, call: &'a ToolCall) -> io::Result<()> {
        let (style, line) = call_line(call);
        self.short_line(style, &line)?;
        self.indented("  │ ", |page| {
            if let Some(input) = call.tool_input.as_ref().filter(|_| page.full) {
                page.paragraph(DIM, input)?;
            }
            call.content.iter().try_for_each(|it| page.tool_content(it))
        })
    }

    fn tool_content(&mut self, content: &ToolContent) -> io::Result<()> {
        match content {
            ToolContent::Text { text, .. } if self.full => self.paragraph(PLAIN, text),
            ToolContent::EmbeddedResource { content_type, .. } if self.full => {
                self.short_line(DIM, &format!("[{content_type}]"))
            }
            ToolContent::Subagent { resource, .. } if width(&self.margin) < MAX_MARGIN_WIDTH => {
                let chat = self.chats.iter().find(|chat| chat.resource == *resource);
                let chat = chat.filter(|chat| !self.printed.contains(&chat.resource));
                chat.map_or(Ok(()), |chat| self.chat(chat))
            }
            _ => Ok(()),
        }
    }

    fn indented(
        &mut self,
        margin: &str,
        write: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let outer = self.margin.len();
        self.margin.push_str(margin);
        let written = write(self);
        self.margin.truncate(outer);
        written
    }

    /// The `<summary>` of a notification that is written in markup. Other text, and all text with
    /// `--full`, is returned unchanged.
    fn summary<'t>(&self, text: &'t str) -> &'t str {
        let is_abridged = !self.full && text.starts_with('<');
        let rest = text.split_once("<summary>").filter(|_| is_abridged);
        let summary = rest.and_then(|(_, rest)| rest.split_once("</summary>"));
        summary.map_or(text, |(summary, _)| summary)
    }

    /// Prints secondary text, such as reasoning: only its first line, unless `--full` was given.
    fn detail(&mut self, text: &str) -> io::Result<()> {
        let mut lines = text.trim().lines();
        match (lines.next(), lines.next()) {
            _ if self.full => self.paragraph(DIM, text),
            (Some(first), Some(_)) => self.short_line(DIM, &format!("{first} …")),
            (Some(only), None) => self.short_line(DIM, only),
            (None, _) => Ok(()),
        }
    }

    /// Prints one line, truncated to the available width.
    fn short_line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let columns = self.available_width().unwrap_or(usize::MAX);
        self.line(style, &truncate(text, columns))
    }

    /// Prints all of `text`, wrapped to fit. A wrapped line keeps its indentation.
    fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        let lines = text.trim_end().lines();
        for line in lines.skip_while(|line| line.trim().is_empty()) {
            let line = printable(line);
            let Some(columns) = self.available_width() else {
                self.line(style, &line)?;
                continue;
            };
            let indent = line.len() - line.trim_start_matches(' ').len();
            let options = Options::new(columns)
                .subsequent_indent(&line[..indent.min(columns / 2)])
                .word_separator(WordSeparator::AsciiSpace)
                .word_splitter(WordSplitter::NoHyphenation);
            (textwrap::wrap(&line, options).iter()).try_for_each(|it| self.line(style, it))?;
        }
        Ok(())
    }

    fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let margin = if text.is_empty() {
            self.margin.trim_end()
        } else {
            &self.margin
        };
        self.console.write(DIM, margin)?;
        self.console.line(style, text)
    }

    fn available_width(&self) -> Option<usize> {
        let columns = self.console.screen.width?.min(MAX_TEXT_WIDTH);
        let available = columns.saturating_sub(width(&self.margin));
        Some(available.max(MIN_TEXT_WIDTH))
    }
}
