//! A conversation as a Markdown document.

use std::fmt::{self, Display, Write as _};

use chatalog_domain::{Chat, ResponsePart, ToolCall, ToolContent, Turn};

use super::document::Document;
use super::labels::{self, sender};
use crate::chats::Conversation;

impl Conversation {
    /// Renders the whole conversation as Markdown, with a section for each further chat. Reasoning,
    /// and the input and output of tools, are in collapsed blocks.
    pub fn markdown(&self) -> impl Display {
        fmt::from_fn(|f| {
            let out = &mut String::new();
            Markdown.start(out, self)?;
            for chat in &self.chats {
                Markdown.start_chat(out, chat)?;
                chat.all_turns().try_for_each(|it| whole_turn(out, it))?;
            }
            for rewound in &self.rewound_turns {
                writeln!(out, "\n# Rewound")?;
                whole_turn(out, &rewound.turn)?;
            }
            Markdown.end(out, self)?;
            f.write_str(out)
        })
    }
}

fn whole_turn(out: &mut String, turn: &Turn) -> fmt::Result {
    prompt(out, turn)?;
    (turn.response_parts.iter()).try_for_each(|it| Markdown.part(out, it))?;
    Markdown.end_turn(out, turn)
}

pub(super) struct Markdown;

impl Document for Markdown {
    fn start(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result {
        let row = &conversation.session;
        let usage = conversation.usage();
        writeln!(out, "# {}\n", inline(labels::title(conversation)))?;
        writeln!(out, "- Session: {}", inline(&row.session.to_string()))?;
        for folder in &row.working_directories {
            writeln!(out, "- Folder: {}", inline(&folder.display_path()))?;
        }
        if let Some(branch) = row.git.as_ref().and_then(|git| git.branch.as_ref()) {
            writeln!(out, "- Branch: {}", inline(branch))?;
        }
        writeln!(out, "- From {} to {}", row.created_at, row.modified_at)?;
        if let Some(excerpt) = labels::excerpt(conversation) {
            writeln!(out, "- {excerpt}")?;
        }
        let (input, output) = (usage.input_tokens, usage.output_tokens);
        if input > 0 || output > 0 {
            writeln!(out, "- Tokens: {input} in, {output} out")?;
        }
        Ok(())
    }

    fn start_chat(&mut self, out: &mut String, chat: &Chat) -> fmt::Result {
        labels::chat_kind(chat).map_or(Ok(()), |kind| {
            writeln!(out, "\n# {kind}: {}", inline(&chat.title))
        })
    }

    fn start_turn(&mut self, out: &mut String, turn: &Turn, _: u32) -> fmt::Result {
        prompt(out, turn)
    }

    fn part(&mut self, out: &mut String, part: &ResponsePart) -> fmt::Result {
        match part {
            ResponsePart::Markdown { content, .. } => prose(out, content),
            ResponsePart::Reasoning { content, .. } => folded(out, "Reasoning", [content]),
            ResponsePart::SystemNotification {
                content,
                origin: Some(origin),
                ..
            } => {
                writeln!(out, "\n**{}:**", sender(*origin))?;
                prose(out, content)
            }
            ResponsePart::SystemNotification { content, .. } => folded(out, "Notice", [content]),
            ResponsePart::ToolCall { tool_call, .. } => call(out, tool_call),
            ResponsePart::Error { error, .. } => {
                writeln!(out, "\n**Error:** {}", inline(&error.message))
            }
            _ => Ok(()),
        }
    }

    fn end_turn(&mut self, out: &mut String, turn: &Turn) -> fmt::Result {
        labels::unfinished(turn).map_or(Ok(()), |remark| writeln!(out, "\n*{remark}*"))
    }

    fn end_chat(&mut self, _: &mut String, _: &Chat) -> fmt::Result {
        Ok(())
    }

    fn end(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result {
        for chat in &conversation.unreadable_chats {
            let id = inline(chat.id.as_str());
            writeln!(out, "\n*The chat {id} could not be read.*")?;
        }
        Ok(())
    }
}

fn prompt(out: &mut String, turn: &Turn) -> fmt::Result {
    if turn.is_preamble() {
        return writeln!(out, "\n## Before the first prompt");
    }
    writeln!(out, "\n## {}", sender(turn.message.origin))?;
    prose(out, &turn.message.text)?;
    for attachment in &turn.message.attachments {
        writeln!(out, "\n*Attached: {}*", inline(attachment.label()))?;
    }
    writeln!(out, "\n## Assistant")
}

fn call(out: &mut String, call: &ToolCall) -> fmt::Result {
    let outcome = labels::outcome(call).map_or_else(String::new, |it| format!(" ({it})"));
    let summary = format!("{}{outcome} {}", call.display_name, labels::subject(call));
    let block = |content: &ToolContent| match content {
        ToolContent::Text { text, .. } => Some(text.clone()),
        ToolContent::EmbeddedResource { content_type, .. } => Some(format!("[{content_type}]")),
        ToolContent::Subagent { title, .. } => Some(format!("[Subagent: {title}]")),
        _ => None,
    };
    let output = call.content.iter().filter_map(block);
    let blocks = call.tool_input.iter().cloned().chain(output);
    folded(out, summary.trim_end(), blocks)
}

/// Writes text that is already Markdown. A code block left open is closed, or it would include the
/// rest of the document.
fn prose(out: &mut String, text: &str) -> fmt::Result {
    writeln!(out, "\n{}", text.trim_end())?;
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
    open.map_or(Ok(()), |fence| writeln!(out, "{fence}"))
}

fn folded(
    out: &mut String,
    summary: &str,
    blocks: impl IntoIterator<Item = impl AsRef<str>>,
) -> fmt::Result {
    writeln!(out, "\n<details><summary>{}</summary>", inline(summary))?;
    for block in blocks {
        let text = block.as_ref().trim_end();
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        writeln!(out, "\n{fence}\n{text}\n{fence}")?;
    }
    writeln!(out, "\n</details>")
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
        let mut out = String::new();
        whole_turn(&mut out, &open).unwrap();
        assert_eq!(out, expected);
    }
}
