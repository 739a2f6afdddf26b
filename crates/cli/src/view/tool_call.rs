//! A tool call, with as much of its edits, input and output as the reader asked for.

use std::io;

use anstyle::{AnsiColor, Style};
use chatalog::{DiffLineKind, FileDiff, ToolCall, ToolContent, ToolStatus};

use super::layout::Layout;
use super::text::count;
use crate::console::{ACCENT, BOLD, DIM, ERROR, PLAIN, WARNING};

const ADDED: Style = AnsiColor::Green.on_default();
/// How much of a file's diff is printed by default.
const DIFF_LINES: usize = 12;
/// How much of a text [`Detail::Tools`] prints.
const PREVIEW_LINES: usize = 8;

/// How much is printed besides prompts and replies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// A line for each call, and the start of each diff.
    Brief,
    /// Whole diffs, and the start of everything else.
    Tools,
    Full,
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

/// Prints what goes under the call's line, except for its subagents.
pub(super) fn write_body(
    call: &ToolCall,
    detail: Detail,
    out: &mut Layout<'_, '_>,
) -> io::Result<()> {
    if detail == Detail::Brief && (call.has_failed() || call.was_denied()) {
        return Ok(());
    }
    let diffs = call.diffs();
    for diff in &diffs {
        if diff.path != call.invocation_message {
            out.short_line(BOLD, &diff.path)?;
        }
        write_diff(diff, detail, out)?;
    }
    if detail == Detail::Brief {
        return Ok(());
    }
    if detail == Detail::Full || diffs.is_empty() {
        for (name, value) in call.arguments() {
            let separator = if name.is_empty() { "" } else { ": " };
            if detail == Detail::Full || value != call.invocation_message {
                write_text(DIM, &format!("{name}{separator}{value}"), detail, out)?;
            }
        }
    }
    call.content.iter().try_for_each(|content| match content {
        ToolContent::Text { text, .. } => write_text(PLAIN, text, detail, out),
        ToolContent::EmbeddedResource { content_type, .. } => {
            out.short_line(DIM, &format!("[{content_type}]"))
        }
        _ => Ok(()),
    })
}

/// Prints secondary text, such as reasoning or a tool's output.
pub(super) fn write_text(
    style: Style,
    text: &str,
    detail: Detail,
    out: &mut Layout<'_, '_>,
) -> io::Result<()> {
    let mut lines = text
        .trim_end()
        .lines()
        .skip_while(|it| it.trim().is_empty());
    match detail {
        Detail::Full => out.paragraph(style, text),
        Detail::Tools => {
            for line in lines.by_ref().take(PREVIEW_LINES) {
                out.short_line(style, line)?;
            }
            write_omission(lines.count(), "--full", out)
        }
        Detail::Brief => match (lines.next(), lines.next()) {
            (Some(first), Some(_)) => out.short_line(style, &format!("{first} …")),
            (Some(only), None) => out.short_line(style, only),
            (None, _) => Ok(()),
        },
    }
}

fn write_diff(diff: &FileDiff, detail: Detail, out: &mut Layout<'_, '_>) -> io::Result<()> {
    let mut lines = diff.lines.iter();
    let limit = if detail == Detail::Brief {
        DIFF_LINES
    } else {
        usize::MAX
    };
    for line in lines.by_ref().take(limit) {
        let style = match line.kind {
            DiffLineKind::Added => ADDED,
            DiffLineKind::Removed => ERROR,
            _ => DIM,
        };
        let text = format!("{}{}", line.kind.sign(), line.text);
        if text.trim().is_empty() {
            out.blank_line()?;
        }
        out.paragraph(style, &text)?;
    }
    write_omission(lines.count(), "--tools", out)
}

fn write_omission(lines: usize, option: &str, out: &mut Layout<'_, '_>) -> io::Result<()> {
    if lines == 0 {
        return Ok(());
    }
    out.short_line(
        DIM,
        &format!("… {}: use {option}", count(lines, "more line")),
    )
}
