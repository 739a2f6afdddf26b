//! A conversation as a Markdown document.

use std::fmt::{self, Display, Formatter};

use chatalog_domain::{
    Chat, ChatKind, MessageOrigin, ResponsePart, Title, ToolCall, ToolContent, ToolStatus, Turn,
    TurnState,
};

use super::Conversation;

impl Conversation {
    /// Renders the whole conversation as Markdown, with a section for each further chat. Reasoning,
    /// and the input and output of tools, are in collapsed blocks.
    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(|f| {
            header(self, f)?;
            for chat in &self.chats {
                heading(chat, f)?;
                chat.all_turns().try_for_each(|it| turn(it, f))?;
            }
            footer(self, f)
        })
    }
}

pub(super) fn header(conversation: &Conversation, f: &mut Formatter<'_>) -> fmt::Result {
    let row = &conversation.session;
    let usage = conversation.usage();
    writeln!(
        f,
        "# {}\n",
        inline(row.title.as_ref().map_or("Untitled", Title::as_str))
    )?;
    writeln!(f, "- Session: {}", inline(&row.session.to_string()))?;
    for folder in &row.working_directories {
        writeln!(f, "- Folder: {}", inline(&folder.display_path()))?;
    }
    if let Some(branch) = row.git.as_ref().and_then(|git| git.branch.as_ref()) {
        writeln!(f, "- Branch: {}", inline(branch))?;
    }
    writeln!(f, "- From {} to {}", row.created_at, row.modified_at)?;
    if usage.input_tokens > 0 || usage.output_tokens > 0 {
        writeln!(
            f,
            "- Tokens: {} in, {} out",
            usage.input_tokens, usage.output_tokens
        )?;
    }
    Ok(())
}

pub(super) fn footer(conversation: &Conversation, f: &mut Formatter<'_>) -> fmt::Result {
    for chat in &conversation.unreadable_chats {
        writeln!(
            f,
            "\n*The chat {} could not be read.*",
            inline(chat.id.as_str())
        )?;
    }
    Ok(())
}

pub(super) fn heading(chat: &Chat, f: &mut Formatter<'_>) -> fmt::Result {
    match chat.kind {
        ChatKind::Default => Ok(()),
        ChatKind::Subagent => writeln!(f, "\n# Subagent: {}", inline(&chat.title)),
        _ => writeln!(f, "\n# Chat: {}", inline(&chat.title)),
    }
}

fn sender(origin: MessageOrigin) -> &'static str {
    match origin {
        MessageOrigin::User => "User",
        MessageOrigin::Agent => "From an agent",
        _ => "Automatic",
    }
}

fn turn(turn: &Turn, f: &mut Formatter<'_>) -> fmt::Result {
    turn_start(turn, f)?;
    parts(turn, f)?;
    turn_end(turn, f)
}

pub(super) fn turn_start(turn: &Turn, f: &mut Formatter<'_>) -> fmt::Result {
    if turn.is_preamble() {
        writeln!(f, "\n## Before the first prompt")?;
    } else {
        writeln!(f, "\n## {}", sender(turn.message.origin))?;
        prose(&turn.message.text, f)?;
        for attachment in &turn.message.attachments {
            writeln!(f, "\n*Attached: {}*", inline(attachment.label()))?;
        }
        writeln!(f, "\n## Assistant")?;
    }
    Ok(())
}

pub(super) fn parts(turn: &Turn, f: &mut Formatter<'_>) -> fmt::Result {
    for part in &turn.response_parts {
        match part {
            ResponsePart::Markdown { content, .. } => prose(content, f)?,
            ResponsePart::Reasoning { content, .. } => folded("Reasoning", [content], f)?,
            ResponsePart::SystemNotification {
                content,
                origin: Some(origin),
                ..
            } => {
                writeln!(f, "\n**{}:**", sender(*origin))?;
                prose(content, f)?;
            }
            ResponsePart::SystemNotification { content, .. } => folded("Notice", [content], f)?,
            ResponsePart::ToolCall { tool_call, .. } => call(tool_call, f)?,
            ResponsePart::Error { error, .. } => {
                writeln!(f, "\n**Error:** {}", inline(&error.message))?;
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn turn_end(turn: &Turn, f: &mut Formatter<'_>) -> fmt::Result {
    match turn.state {
        TurnState::Cancelled => writeln!(f, "\n*Interrupted.*"),
        TurnState::InProgress => writeln!(f, "\n*Still running.*"),
        _ => Ok(()),
    }
}

fn call(call: &ToolCall, f: &mut Formatter<'_>) -> fmt::Result {
    let outcome = match call.status {
        _ if call.has_failed() => " (failed)",
        _ if call.was_denied() => " (denied)",
        ToolStatus::Cancelled { .. } => " (no result)",
        _ => "",
    };
    let about = Some(&call.invocation_message).filter(|it| **it != call.display_name);
    let summary = format!(
        "{}{outcome} {}",
        call.display_name,
        about.map_or("", String::as_str)
    );
    let block = |content: &ToolContent| match content {
        ToolContent::Text { text, .. } => Some(text.clone()),
        ToolContent::EmbeddedResource { content_type, .. } => Some(format!("[{content_type}]")),
        ToolContent::Subagent { title, .. } => Some(format!("[Subagent: {title}]")),
        _ => None,
    };
    let blocks = call
        .tool_input
        .iter()
        .cloned()
        .chain(call.content.iter().filter_map(block));
    folded(summary.trim_end(), blocks, f)
}

/// Writes text that is already Markdown. A code block left open is closed, or it would include the
/// rest of the document.
fn prose(text: &str, f: &mut Formatter<'_>) -> fmt::Result {
    writeln!(f, "\n{}", text.trim_end())?;
    let mut open = None;
    for line in text.lines().map(str::trim) {
        let Some(mark @ ('`' | '~')) = line.chars().next() else {
            continue;
        };
        let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        open = match open {
            None if fence.len() >= 3 && !rest.contains('`') => Some(fence),
            Some(open) if fence.starts_with(open) && rest.is_empty() => None,
            open => open,
        };
    }
    open.map_or(Ok(()), |fence| writeln!(f, "{fence}"))
}

fn folded(
    summary: &str,
    blocks: impl IntoIterator<Item = impl AsRef<str>>,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    writeln!(f, "\n<details><summary>{}</summary>", inline(summary))?;
    for block in blocks {
        let text = block.as_ref().trim_end();
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        writeln!(f, "\n{fence}\n{text}\n{fence}")?;
    }
    writeln!(f, "\n</details>")
}

/// Escapes HTML and replaces line breaks, so that the text stays on one line.
fn inline(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace(['\n', '\r'], " ")
}

#[cfg(test)]
mod tests {
    use chatalog_domain::{ToolCallId, TurnId};

    use super::*;

    #[test]
    fn no_text_breaks_out_of_its_place() {
        let mut open = Turn::exchange(TurnId::new("t"), "```sh\nls", "~~~\nclosed\n~~~");
        let mut tool = ToolCall::running(ToolCallId::new("c"), "</details>");
        tool.content.push(ToolContent::text("```"));
        tool.complete(false);
        open.push_tool_call(tool);
        let expected = "\n## User\n\n```sh\nls\n```\n\n## Assistant\n\n~~~\nclosed\n~~~\n\n\
            <details><summary>&lt;/details> (failed)</summary>\n\n````\n```\n````\n\n</details>\n";
        assert_eq!(fmt::from_fn(|f| turn(&open, f)).to_string(), expected);
    }
}
