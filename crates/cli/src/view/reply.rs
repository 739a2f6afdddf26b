//! A reply as it streams: its text on standard output, and the rest beside it.

use chatalog::{ResponsePart, ToolStatus, Turn, TurnState};

use super::conversation::call_line;
use super::text::fit;
use crate::console::{Console, PLAIN};

/// What has been printed of a turn.
#[derive(Default)]
pub(crate) struct Reply {
    /// For each part, how much of its text, or its last line.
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
    /// Prints what is new. A closed output must not stop the turn, so it is left for the last flush
    /// to notice.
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
                // A call's line comes once there is something to say, and again if it goes wrong.
                ResponsePart::ToolCall { tool_call, .. }
                    if !matches!(tool_call.status, ToolStatus::Streaming { .. }) =>
                {
                    self.aside(at, call_line(tool_call).1, console);
                }
                ResponsePart::SystemNotification { content, .. } => {
                    self.aside(at, format!("· {content}"), console);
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
        let Some(new) = content
            .get(self.shown[at].bytes..)
            .filter(|new| !new.is_empty())
        else {
            return;
        };
        if self.last_text.replace(at) != Some(at) {
            self.end_line(console);
        }
        self.shown[at].bytes = content.len();
        for piece in new.split_inclusive('\n') {
            self.is_mid_line = !piece.ends_with('\n');
            let text = console
                .screen
                .paint(PLAIN, piece.trim_end_matches(['\n', '\r']));
            let _ = write!(
                console.out,
                "{text}{}",
                if self.is_mid_line { "" } else { "\n" }
            );
        }
    }

    fn aside(&mut self, at: usize, line: String, console: &mut Console<'_>) {
        if self.shown[at].line != line {
            self.end_line(console);
            console.note(&fit(&line, console.err_screen.width.unwrap_or(usize::MAX)));
            self.shown[at].line = line;
        }
    }
}
