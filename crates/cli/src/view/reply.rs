//! Prints a reply while it streams: its text to stdout, and tool calls and notices to stderr.

use chatalog::{ResponsePart, ToolStatus, Turn, TurnState};

use super::text::truncate;
use super::tool_call::call_line;
use crate::console::{Console, PLAIN};

/// What has been printed of a turn.
#[derive(Default)]
pub(crate) struct Reply {
    /// For each part, how many bytes of its text were printed, or the last line printed about it.
    shown: Vec<Shown>,
    is_mid_line: bool,
    last_text: Option<usize>,
}

#[derive(Default)]
struct Shown {
    bytes: usize,
    line: String,
}

impl Reply {
    /// Prints what is new. Write errors are ignored, because a closed stdout must not stop the turn.
    /// The program's final flush sees them.
    pub(crate) fn show(&mut self, turn: &Turn, console: &mut Console<'_>) {
        if console.json {
            return;
        }
        let parts = &turn.response_parts;
        self.shown
            .resize_with(parts.len().max(self.shown.len()), Shown::default);
        for (at, part) in parts.iter().enumerate() {
            match part {
                ResponsePart::Markdown { content, .. } => self.text(at, content, console),
                // Print a call once its arguments are complete, and again if its line changes.
                ResponsePart::ToolCall { tool_call, .. }
                    if !matches!(tool_call.status, ToolStatus::Streaming { .. }) =>
                {
                    self.note(at, call_line(tool_call).1, console);
                }
                ResponsePart::SystemNotification { content, .. } => {
                    self.note(at, format!("· {content}"), console);
                }
                _ => {}
            }
        }
        if turn.state != TurnState::InProgress {
            self.end_line(console);
        }
        let _ = console.out.flush();
    }

    pub(crate) fn end_line(&mut self, console: &mut Console<'_>) {
        if std::mem::take(&mut self.is_mid_line) {
            let _ = writeln!(console.out);
        }
    }

    fn text(&mut self, at: usize, content: &str, console: &mut Console<'_>) {
        let new = content.get(self.shown[at].bytes..).unwrap_or_default();
        if new.is_empty() {
            return;
        }
        if self.last_text.replace(at) != Some(at) {
            self.end_line(console);
        }
        self.shown[at].bytes = content.len();
        for piece in new.split_inclusive('\n') {
            self.is_mid_line = !piece.ends_with('\n');
            let text = piece.trim_end_matches(['\n', '\r']);
            let end = if self.is_mid_line { "" } else { "\n" };
            let _ = write!(console.out, "{}{end}", console.screen.paint(PLAIN, text));
        }
    }

    fn note(&mut self, at: usize, line: String, console: &mut Console<'_>) {
        if self.shown[at].line != line {
            self.end_line(console);
            let columns = console.err_screen.width.unwrap_or(usize::MAX);
            console.note(&truncate(&line, columns));
            self.shown[at].line = line;
        }
    }
}
