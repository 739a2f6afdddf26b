//! A tool call as a folded block.

use std::fmt::{self, Write as _};

use chatalog_domain::reading::{DiffLineKind, FileDiff};
use chatalog_domain::{ToolCall, ToolContent};

use super::text::{code_block, diff_line, embedded, escaped};
use crate::chats::export::labels;

/// A successful edit of at most this many lines starts unfolded.
const SHORT_EDIT_LINES: usize = 40;

pub(super) fn write(out: &mut String, call: &ToolCall) -> fmt::Result {
    let diffs = call.diffs();
    let outcome = labels::outcome(call);
    let lines: usize = diffs.iter().map(|it| it.lines.len()).sum();
    let is_open = outcome.is_none() && (1..=SHORT_EDIT_LINES).contains(&lines);
    write!(
        out,
        r#"<details class="call"{}><summary><b>{}</b> <span>{}</span>"#,
        if is_open { " open" } else { "" },
        escaped(&call.display_name),
        escaped(labels::subject(call)),
    )?;
    if let Some(outcome) = outcome {
        write!(out, " <mark>{outcome}</mark>")?;
    } else if !diffs.is_empty() {
        let count = |kind| diffs.iter().map(|it| it.count(kind)).sum::<usize>();
        let (added, removed) = (count(DiffLineKind::Added), count(DiffLineKind::Removed));
        write!(out, " <ins>+{added}</ins> <del>−{removed}</del>")?;
    }
    writeln!(out, "</summary>")?;
    if diffs.is_empty() {
        input_and_output(out, call)?;
    } else {
        for diff in &diffs {
            file(out, diff, labels::subject(call))?;
        }
        writeln!(out, "<details><summary>The call in full</summary>")?;
        input_and_output(out, call)?;
        writeln!(out, "</details>")?;
    }
    writeln!(out, "</details>")
}

fn file(out: &mut String, diff: &FileDiff, subject: &str) -> fmt::Result {
    if diff.path != subject {
        writeln!(out, r#"<p class="label">{}</p>"#, escaped(&diff.path))?;
    }
    write!(out, "<pre><code>")?;
    for line in &diff.lines {
        let line = format!("{} {}", line.kind.sign(), line.text);
        write!(out, "{}", diff_line(&line, &diff.path))?;
    }
    writeln!(out, "</code></pre>")
}

fn input_and_output(out: &mut String, call: &ToolCall) -> fmt::Result {
    for (name, value) in call.arguments() {
        let (label, language) = match &*name {
            "" => ("input", ""),
            "command" | "cmd" => (&*name, "sh"),
            name => (name, ""),
        };
        writeln!(out, r#"<p class="label">{}</p>"#, escaped(label))?;
        write!(out, "{}", code_block(&value, language))?;
    }
    for content in &call.content {
        match content {
            ToolContent::Text { text, .. } => {
                write!(
                    out,
                    r#"<p class="label">output</p>{}"#,
                    code_block(text, "")
                )?;
            }
            ToolContent::EmbeddedResource {
                data, content_type, ..
            } => {
                embedded(out, content_type, content_type, data)?;
            }
            // A subagent's chat follows the call.
            _ => {}
        }
    }
    Ok(())
}
