//! A conversation as one web page.

mod call;
mod text;

use std::fmt::{self, Display, Write as _};

use chatalog_domain::{
    Attachment, Chat, ChatKind, FolderUri, Message, MessageOrigin, ResponsePart, Timestamp, Title,
    Turn,
};

use self::text::{attached, code_block, embedded, escaped, markdown};
use super::document::Document;
use super::labels;
use crate::chats::Conversation;

/// The policy is a second line of defence: the page has no script, and names nothing to load.
const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">"#;
const STYLE: &str = include_str!("page.css");

#[derive(Default)]
pub(super) struct Html {
    /// How many chats have started and not ended.
    depth: usize,
    is_past_first_chat: bool,
    /// A link to each turn of the first chat.
    contents: Vec<String>,
}

impl Html {
    fn is_in_first_chat(&self) -> bool {
        self.depth == 1 && !self.is_past_first_chat
    }
}

impl Document for Html {
    fn start(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result {
        let title = escaped(labels::title(conversation));
        writeln!(
            out,
            "{HEAD}\n<title>{title}</title>\n<style>\n{STYLE}</style>\n</head>"
        )?;
        writeln!(out, "<body>\n<main>\n<header>\n<h1>{title}</h1>\n<ul>")?;
        for fact in facts(conversation) {
            writeln!(out, "<li>{}</li>", escaped(&fact))?;
        }
        writeln!(out, "</ul>\n</header>")
    }

    fn start_chat(&mut self, out: &mut String, chat: &Chat) -> fmt::Result {
        self.depth += 1;
        let is_folded = chat.kind == ChatKind::Subagent && !self.is_in_first_chat();
        let Some(kind) = labels::chat_kind(chat) else {
            return Ok(());
        };
        writeln!(
            out,
            r#"<details class="chat"{}><summary><b>{kind}</b> <span>{}</span></summary>"#,
            if is_folded { "" } else { " open" },
            escaped(&chat.title)
        )
    }

    fn start_turn(&mut self, out: &mut String, turn: &Turn, number: u32) -> fmt::Result {
        let sender = if turn.is_preamble() {
            "Before the first prompt"
        } else {
            labels::sender(turn.message.origin)
        };
        write!(out, "<article><h2>")?;
        if self.is_in_first_chat() {
            write!(
                out,
                r##"<a id="turn-{number}" href="#turn-{number}">Turn {number}</a>"##
            )?;
            let prompt = Title::from_prompt(&turn.message.text);
            let prompt = escaped(prompt.as_ref().map_or(sender, Title::as_str));
            (self.contents).push(format!(
                r##"<a href="#turn-{number}"><b>{number}</b> {prompt}</a>"##
            ));
        } else {
            write!(out, "<b>Turn {number}</b>")?;
        }
        write!(out, " <span>{sender}</span>")?;
        if let Some(time) = turn.started_at {
            write!(out, r#" <time datetime="{time}">{}</time>"#, minute(time))?;
        }
        writeln!(out, "</h2>")?;
        if turn.message.is_empty() {
            return Ok(());
        }
        message(out, &turn.message)
    }

    fn part(&mut self, out: &mut String, part: &ResponsePart) -> fmt::Result {
        match part {
            ResponsePart::Markdown { content, .. } => prose(out, "reply", content),
            ResponsePart::Reasoning { content, .. } => {
                start_aside(out, "Reasoning", content)?;
                prose(out, "reply", content)?;
                writeln!(out, "</details>")
            }
            ResponsePart::SystemNotification {
                content,
                origin: Some(origin),
                ..
            } => {
                writeln!(out, r#"<p class="remark">{}</p>"#, labels::sender(*origin))?;
                prose(out, "prompt", content)
            }
            ResponsePart::SystemNotification { content, .. } => notice(out, content),
            ResponsePart::ToolCall { tool_call, .. } => call::write(out, tool_call),
            ResponsePart::Error { error, .. } => {
                writeln!(out, r#"<p class="error">{}</p>"#, escaped(&error.message))
            }
            _ => Ok(()),
        }
    }

    fn end_turn(&mut self, out: &mut String, turn: &Turn) -> fmt::Result {
        if let Some(remark) = labels::unfinished(turn) {
            writeln!(out, r#"<p class="remark">{remark}</p>"#)?;
        }
        writeln!(out, "</article>")
    }

    fn end_chat(&mut self, out: &mut String, chat: &Chat) -> fmt::Result {
        self.depth -= 1;
        self.is_past_first_chat |= self.depth == 0;
        labels::chat_kind(chat).map_or(Ok(()), |_| writeln!(out, "</details>"))
    }

    fn end(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result {
        for chat in &conversation.unreadable_chats {
            let id = escaped(chat.id.as_str());
            writeln!(
                out,
                r#"<p class="error">The chat {id} could not be read.</p>"#
            )?;
        }
        let session = conversation.session.session.to_string();
        writeln!(
            out,
            "<footer>{} · exported by Chatalog</footer>\n</main>",
            escaped(&session)
        )?;
        if self.contents.len() > 1 {
            writeln!(
                out,
                "<nav aria-label=\"Turns\">\n{}\n</nav>",
                self.contents.join("\n")
            )?;
        }
        writeln!(out, "</body>\n</html>")
    }

    fn nests_subagents(&self) -> bool {
        true
    }
}

fn facts(conversation: &Conversation) -> Vec<String> {
    let row = &conversation.session;
    let usage = conversation.usage();
    let mut facts = vec![row.provider.name().to_owned()];
    facts.extend(row.working_directories.iter().map(FolderUri::display_path));
    facts.extend(row.git.as_ref().and_then(|git| git.branch.clone()));
    facts.extend(
        (row.created_at != Timestamp::default()).then(|| minute(row.created_at).to_string()),
    );
    facts.extend(labels::excerpt(conversation));
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    facts.extend(
        (input > 0 || output > 0)
            .then(|| format!("{} tokens in, {} out", grouped(input), grouped(output))),
    );
    facts
}

fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// The reader's time zone is unknown, so times are in UTC.
fn minute(time: Timestamp) -> impl Display {
    format!("{:.16} UTC", time.to_string().replace('T', " "))
}

fn message(out: &mut String, message: &Message) -> fmt::Result {
    if !matches!(message.origin, MessageOrigin::User | MessageOrigin::Agent) {
        notice(out, &message.text)?;
    } else if !message.text.trim().is_empty() {
        prose(out, "prompt", &message.text)?;
    }
    message.attachments.iter().try_for_each(|it| match it {
        Attachment::EmbeddedResource {
            label,
            data,
            content_type,
            ..
        } => embedded(out, label, content_type, data),
        other => attached(out, other.label()),
    })
}

fn prose(out: &mut String, class: &str, text: &str) -> fmt::Result {
    writeln!(out, r#"<div class="{class}">"#)?;
    markdown(out, text)?;
    writeln!(out, "</div>")
}

fn notice(out: &mut String, text: &str) -> fmt::Result {
    start_aside(out, "Notice", text)?;
    writeln!(out, "{}</details>", code_block(text, ""))
}

/// Opens a folded block that shows the start of its text.
fn start_aside(out: &mut String, kind: &str, text: &str) -> fmt::Result {
    let start = Title::from_prompt(text);
    let start = escaped(start.as_ref().map_or("", Title::as_str));
    writeln!(
        out,
        r#"<details class="aside"><summary><b>{kind}</b> <span>{start}</span></summary>"#
    )
}
