//! Laying out one turn.

use std::ops::Range;

use chatalog::{MessageOrigin, ResponsePart, ToolCall, ToolContent, Turn, TurnState};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::page::{Format, Position, Row, RowKind};
use super::styled::Styled;
use super::{highlight, markdown};
use crate::text::{ACCENT, BOLD, DIM, ERROR, MATCH, PLAIN, SUBAGENT, WARNING, count, fit, span};

/// How much of a tool's input or output the details show.
const DETAIL_LINES: usize = 40;
const DETAIL_BYTES: usize = 8 << 10;

const PROMPT_MARGIN: &str = "> ";
const TOOL_MARGIN: &str = "  │ ";

/// The rows of the turn with this index. There is always at least its heading.
pub(crate) fn rows(turn: &Turn, index: u32, format: &Format) -> Vec<Row> {
    let mut out = Writer {
        format,
        rows: Vec::new(),
        position: Position::of_turn(index),
    };
    let sender = match turn.message.origin {
        _ if turn.is_preamble() => "Before the first prompt",
        origin => sender(origin),
    };
    let heading = Span::styled(format!("Turn {} · {sender}", index + 1), ACCENT.bold());
    out.row(heading.into(), RowKind::Heading(turn.started_at));
    match turn.message.origin {
        MessageOrigin::User | MessageOrigin::Agent => {
            out.text(PROMPT_MARGIN, &turn.message.text, BOLD);
        }
        _ => out.aside(&turn.message.text),
    }
    for attachment in &turn.message.attachments {
        let label = format!("[attached: {}]", attachment.label());
        out.text(PROMPT_MARGIN, &label, DIM);
    }

    // Put a blank row before and after each text, but none between the other parts.
    let mut after_text = true;
    for part in &turn.response_parts {
        out.next_part();
        let is_text = matches!(part, ResponsePart::Markdown { .. });
        if std::mem::replace(&mut after_text, is_text) || is_text {
            out.blank();
        }
        out.part(part);
    }
    out.next_part();
    if turn.state == TurnState::Cancelled {
        out.text("", "(interrupted)", WARNING);
    }
    out.blank();
    out.rows
}

fn sender(origin: MessageOrigin) -> &'static str {
    match origin {
        MessageOrigin::User => "You",
        MessageOrigin::Agent => "From an agent",
        _ => "Automatic",
    }
}

struct Writer<'a> {
    format: &'a Format,
    rows: Vec<Row>,
    position: Position,
}

impl Writer<'_> {
    fn part(&mut self, part: &ResponsePart) {
        match part {
            ResponsePart::Markdown { content, .. } => {
                for line in markdown::lines(content.trim_matches('\n')) {
                    self.line("", line, true);
                }
            }
            ResponsePart::Reasoning { content, .. } => {
                self.aside(&format!("Thinking: {}", content.trim()));
            }
            ResponsePart::SystemNotification {
                content, origin, ..
            } => match origin {
                Some(origin) => {
                    self.text("", sender(*origin), ACCENT);
                    self.text(PROMPT_MARGIN, content, BOLD);
                }
                None => self.aside(&format!("· {content}")),
            },
            ResponsePart::Error { error, .. } => {
                self.text("", &format!("Error: {}", error.message), ERROR);
            }
            ResponsePart::ToolCall { tool_call, .. } => self.tool_call(tool_call),
            _ => self.text("", "(a part that this version cannot show)", DIM),
        }
    }

    fn tool_call(&mut self, call: &ToolCall) {
        let (style, outcome) = match call {
            _ if call.has_failed() => (ERROR, " (failed)"),
            _ if call.was_denied() => (WARNING, " (denied)"),
            _ => (ACCENT, ""),
        };
        let mut line = Styled::new(&format!("→ {}{outcome}", call.display_name), style);
        if call.invocation_message != call.display_name {
            line.push(&format!("  {}", call.invocation_message), DIM);
        }
        let details = self.format.details;
        self.line("", line, details);
        for content in &call.content {
            if let ToolContent::Subagent {
                resource, title, ..
            } = content
            {
                let line = Styled::new(&format!("↳ Subagent: {title}"), SUBAGENT);
                let first = self.rows.len();
                self.line("  ", line, false);
                if let Some(chat) = resource.link().ok().and_then(|it| it.chat().cloned()) {
                    self.rows[first].kind = RowKind::Subagent(chat);
                }
            }
        }
        if let Some(input) = call.tool_input.as_ref().filter(|_| details) {
            self.detail(input, DIM);
        }
        for content in call.content.iter().filter(|_| details) {
            match content {
                ToolContent::Text { text, .. } => self.detail(text, PLAIN),
                ToolContent::EmbeddedResource { content_type, .. } => {
                    self.detail(&format!("[{content_type}]"), DIM);
                }
                _ => {}
            }
        }
    }

    /// The start of a tool's input or output, and how much is left out.
    fn detail(&mut self, text: &str, style: Style) {
        let text = text.trim_end();
        let lines = text.split_inclusive('\n').take(DETAIL_LINES);
        let end = text.floor_char_boundary(lines.map(str::len).sum::<usize>().min(DETAIL_BYTES));
        self.text(TOOL_MARGIN, &text[..end], style);
        if end < text.len() {
            let rest = count(text[end..].lines().count(), "more line");
            self.text(
                TOOL_MARGIN,
                &format!("… {rest} in `chatalog show --full`"),
                DIM,
            );
        }
    }

    /// Secondary text, such as reasoning. Without the details, it takes one row.
    fn aside(&mut self, text: &str) {
        if self.format.details {
            self.text("", text, DIM);
        } else if !text.is_empty() {
            let start = &text[..text.floor_char_boundary(4 * self.format.width + 4)];
            let line = fit(span(start, DIM), self.format.width);
            self.row(line, RowKind::Text);
        }
    }

    fn text(&mut self, margin: &'static str, text: &str, style: Style) {
        for line in text.trim_end().trim_start_matches('\n').lines() {
            self.line(margin, Styled::new(line, style), true);
        }
    }

    /// Writes a line of the source. Unless it `wraps` or has a match, it is cut to one row.
    fn line(&mut self, margin: &'static str, mut line: Styled, wraps: bool) {
        let find = |term: &String| highlight::find(&line.text, term).collect::<Vec<_>>();
        let found: Vec<_> = self.format.terms.iter().map(find).collect();
        for range in found.iter().flatten() {
            line.restyle(range.clone(), MATCH);
        }
        let margin = Span::styled(margin, DIM);
        if !wraps && found.iter().all(Vec::is_empty) {
            let spans = [margin].into_iter().chain(line.spans(0..line.text.len()));
            let cut = fit(spans.collect::<Line<'_>>(), self.format.width);
            return self.row(cut, RowKind::Text);
        }
        for range in line.wrap(self.format.width.saturating_sub(margin.width()).max(2)) {
            let starts_here = |ranges: &&Vec<Range<usize>>| {
                let next = ranges.get(ranges.partition_point(|it| it.start < range.start));
                next.is_some_and(|it| it.start < range.end)
            };
            self.rows.push(Row {
                position: Position {
                    byte: range.start,
                    ..self.position
                },
                matches: found.iter().filter(starts_here).count(),
                line: [margin.clone()]
                    .into_iter()
                    .chain(line.spans(range))
                    .collect(),
                kind: RowKind::Text,
            });
        }
        self.position.line += 1;
    }

    fn blank(&mut self) {
        self.row(Line::default(), RowKind::Text);
    }

    fn row(&mut self, line: Line<'static>, kind: RowKind) {
        let position = self.position;
        self.rows.push(Row {
            position,
            line,
            kind,
            matches: 0,
        });
        self.position.line += 1;
    }

    fn next_part(&mut self) {
        self.position.part += 1;
        self.position.line = 0;
    }
}
