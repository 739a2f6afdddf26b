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
use super::text::{ago, count, fit, grouped, printable, width};
use crate::console::{ACCENT, ALARM, CAUTION, Console, FAINT, PLAIN, STRONG};

/// Longer lines are hard to read, however wide the terminal.
const WIDEST_TEXT: usize = 120;
const NARROWEST_TEXT: usize = 10;
/// A subagent below this depth is printed after the conversation instead of within it.
const DEEPEST_MARGIN: usize = 24;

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
        let (earlier, first) = (
            count(conversation.earlier_turns, "earlier turn"),
            conversation.earlier_turns + 1,
        );
        page.paragraph(FAINT, &format!("{earlier}: add --before {first}"))?;
    }
    for chat in &conversation.chats {
        if !page.printed.contains(&chat.resource) {
            page.chat(chat)?;
        }
    }
    page.totals(&conversation.usage())
}

/// A call and, if it went wrong, how.
pub(super) fn call_line(call: &ToolCall) -> (Style, String) {
    let (style, outcome) = match call.status {
        _ if call.has_failed() => (ALARM, " (failed)"),
        _ if call.was_denied() => (CAUTION, " (denied)"),
        ToolStatus::Cancelled { .. } => (CAUTION, " (no result)"),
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
        facts.extend(
            session
                .working_directory
                .as_ref()
                .map(chatalog::FolderUri::display_path),
        );
        facts.extend(session.git.as_ref().and_then(|git| git.branch.clone()));
        facts.push(ago(session.modified_at, self.now));
        facts.extend(badges(session).map(|(_, badge)| badge.to_owned()));
        self.paragraph(STRONG, title(session))?;
        self.paragraph(FAINT, &facts.join(" · "))?;
        self.paragraph(FAINT, &session.session.to_string())
    }

    fn totals(&mut self, usage: &Usage) -> io::Result<()> {
        let turns = self
            .chats
            .first()
            .map_or(0, |chat| chat.all_turns().count());
        let mut totals = vec![count(turns, "turn")];
        if usage.input_tokens > 0 || usage.output_tokens > 0 {
            let (input, output) = (grouped(usage.input_tokens), grouped(usage.output_tokens));
            totals.push(format!("{input} tokens in, {output} out"));
        }
        self.line(PLAIN, "")?;
        self.paragraph(FAINT, &totals.join(" · "))
    }

    fn chat(&mut self, chat: &'a Chat) -> io::Result<()> {
        self.printed.insert(&chat.resource);
        if chat.kind != ChatKind::Default {
            if self.margin.is_empty() {
                self.line(PLAIN, "")?;
            }
            let kind = if chat.kind == ChatKind::Subagent {
                "Subagent"
            } else {
                "Chat"
            };
            self.brief(STRONG, &format!("{kind}: {}", chat.title))?;
        }
        chat.all_turns().try_for_each(|turn| self.turn(turn))?;
        for queued in &chat.queued_messages {
            self.brief(CAUTION, &format!("Waiting: {}", queued.message.text))?;
        }
        Ok(())
    }

    fn turn(&mut self, turn: &'a Turn) -> io::Result<()> {
        let sender = if turn.is_preamble() {
            "Before the first prompt"
        } else {
            sender(turn.message.origin)
        };
        let when = turn
            .started_at
            .map(|time| format!(" · {}", ago(time, self.now)));
        self.line(PLAIN, "")?;
        self.brief(
            ACCENT.bold(),
            &format!("{sender}{}", when.unwrap_or_default()),
        )?;
        self.indented("> ", |page| {
            match turn.message.origin {
                MessageOrigin::User | MessageOrigin::Agent => {
                    page.paragraph(PLAIN, &turn.message.text)?;
                }
                _ => page.detail(page.gist(&turn.message.text))?,
            }
            let mut attachments = turn.message.attachments.iter();
            attachments.try_for_each(|it| page.brief(FAINT, &format!("[attached: {}]", it.label())))
        })?;

        // Text stands apart; the lines between two texts stay together.
        let mut after_text = true;
        for part in &turn.response_parts {
            let is_text = matches!(part, ResponsePart::Markdown { .. });
            if std::mem::replace(&mut after_text, is_text) || is_text {
                self.line(PLAIN, "")?;
            }
            self.part(part)?;
        }
        match turn.state {
            TurnState::Cancelled => self.brief(CAUTION, "(interrupted)"),
            TurnState::InProgress
                if turn
                    .tool_calls()
                    .any(|it| it.status == ToolStatus::PendingConfirmation) =>
            {
                self.brief(CAUTION, "(waiting for approval)")
            }
            TurnState::InProgress => self.brief(CAUTION, "(still running)"),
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
                self.brief(ACCENT.bold(), sender(*origin))?;
                self.indented("> ", |page| page.paragraph(PLAIN, content))
            }
            ResponsePart::SystemNotification { content, .. } => {
                self.detail(&format!("· {}", self.gist(content)))
            }
            ResponsePart::Error { error, .. } => {
                self.paragraph(ALARM, &format!("Error: {}", error.message))
            }
            ResponsePart::ToolCall { tool_call, .. } => self.tool_call(tool_call),
            _ => Ok(()),
        }
    }

    fn tool_call(&mut self, call: &'a ToolCall) -> io::Result<()> {
        let (style, line) = call_line(call);
        self.brief(style, &line)?;
        self.indented("  │ ", |page| {
            if let Some(input) = call.tool_input.as_ref().filter(|_| page.full) {
                page.paragraph(FAINT, input)?;
            }
            call.content
                .iter()
                .try_for_each(|content| page.tool_content(content))
        })
    }

    fn tool_content(&mut self, content: &ToolContent) -> io::Result<()> {
        match content {
            ToolContent::Text { text, .. } if self.full => self.paragraph(PLAIN, text),
            ToolContent::EmbeddedResource { content_type, .. } if self.full => {
                self.brief(FAINT, &format!("[{content_type}]"))
            }
            ToolContent::Subagent { resource, .. } if width(&self.margin) < DEEPEST_MARGIN => {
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

    /// A notification in markup opens with a tag, and says what happened in its summary.
    fn gist<'t>(&self, text: &'t str) -> &'t str {
        let rest = text
            .split_once("<summary>")
            .filter(|_| !self.full && text.starts_with('<'));
        let summary = rest.and_then(|(_, rest)| rest.split_once("</summary>"));
        summary.map_or(text, |(summary, _)| summary)
    }

    /// Text of secondary interest: its first line, unless everything was asked for.
    fn detail(&mut self, text: &str) -> io::Result<()> {
        let mut lines = text.trim().lines();
        match (lines.next(), lines.next()) {
            _ if self.full => self.paragraph(FAINT, text),
            (Some(first), Some(_)) => self.brief(FAINT, &format!("{first} …")),
            (Some(only), None) => self.brief(FAINT, only),
            (None, _) => Ok(()),
        }
    }

    /// One line, cut to fit.
    fn brief(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.line(style, &fit(text, self.room().unwrap_or(usize::MAX)))
    }

    /// Whole text, wrapped to fit. A wrapped line keeps its indentation.
    fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        for line in text
            .trim_end()
            .lines()
            .skip_while(|line| line.trim().is_empty())
        {
            let line = printable(line);
            let Some(room) = self.room() else {
                self.line(style, &line)?;
                continue;
            };
            let indent = line.len() - line.trim_start_matches(' ').len();
            let options = Options::new(room)
                .subsequent_indent(&line[..indent.min(room / 2)])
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
        write!(
            self.console.out,
            "{}",
            self.console.screen.paint(FAINT, margin)
        )?;
        self.console.line(style, text)
    }

    fn room(&self) -> Option<usize> {
        let columns = self.console.screen.width?.min(WIDEST_TEXT);
        Some(
            columns
                .saturating_sub(width(&self.margin))
                .max(NARROWEST_TEXT),
        )
    }
}
