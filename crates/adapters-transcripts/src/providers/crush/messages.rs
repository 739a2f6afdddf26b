//! Crush's messages, each of which is a list of parts.

use chatalog_domain::{Attachment, ErrorInfo, Message, ToolContent, TurnState};

use crate::build::{ToolVocabulary, block_attachment, compaction_notice, tool_output};
use crate::dialect::ChatReader;
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict};

pub(super) const TOOLS: &[ToolVocabulary] = &[ToolVocabulary {
    spawning_tools: &[("agent", "prompt"), ("agentic_fetch", "prompt")],
    ..ToolVocabulary::EMPTY
}];

/// What a message's row says besides its parts.
pub(super) struct Columns {
    pub(super) id: Option<String>,
    pub(super) role: String,
    pub(super) is_summary: bool,
}

/// Adds a message, and passes the verdict on each part to `report`.
pub(super) fn add(
    columns: Columns,
    parts: &[Json<'_>],
    out: &mut ChatReader,
    report: &mut impl FnMut(&Object<'_>, Verdict),
) {
    let mut prompt = Message::user("");
    for part in parts.iter().map(|it| it.object()) {
        let (kind, data) = (part.str("type"), part.object("data"));
        let verdict = out.judge(None, |out| match (&*kind, &*columns.role) {
            ("text", _) if columns.is_summary => {
                out.chat.notice(compaction_notice(&data.str("text")));
                Verdict::Used
            }
            _ if columns.is_summary => Verdict::LeftOut(Rule::Housekeeping),
            (_, "system") => Verdict::LeftOut(Rule::Injected),
            ("text", "user") if data.flag("hidden") => {
                out.inject(columns.id.clone(), data.str("text").into_owned())
            }
            ("text", "user") if data.get("text").str().is_some() => {
                prompt.text.push_str(&data.str("text"));
                Verdict::Used
            }
            ("binary" | "image_url", _) => {
                prompt.attachments.extend(attachment(&data));
                Verdict::Used
            }
            ("finish", "assistant") => finish(&data, out),
            ("finish", _) => Verdict::Unused,
            _ => output(&kind, &data, out),
        });
        report(&part, verdict);
    }
    out.prompt(columns.id, prompt, false);
}

fn output(kind: &str, data: &Object<'_>, out: &mut ChatReader) -> Verdict {
    match kind {
        "text" => out.chat.text(data.str("text").into_owned()),
        "reasoning" => out.chat.reasoning(data.str("thinking").into_owned()),
        "tool_call" => out.call(data),
        "tool_result" => {
            let mut content = tool_output(data.get("content"));
            content.extend(
                data.text("mime_type")
                    .zip(data.text("data"))
                    .map(|(kind, data)| ToolContent::embedded(kind, data)),
            );
            out.result(&data.str("tool_call_id"), content, !data.flag("is_error"));
        }
        "shell_command" => out.shell_command(&data.str("command"), &data.str("output")),
        _ => return Verdict::Unknown,
    }
    Verdict::Unused
}

fn finish(data: &Object<'_>, out: &mut ChatReader) -> Verdict {
    out.chat.set_time(data.time("time"));
    out.chat.resume();
    match &*data.str("reason") {
        "tool_use" => {}
        "canceled" | "permission_denied" => out.chat.cancel(),
        "error" => {
            let texts: Vec<_> = ["message", "details"]
                .iter()
                .filter_map(|it| data.text(it))
                .collect();
            out.chat.fail(ErrorInfo::new("error", texts.join(": ")));
        }
        _ => out.chat.end(TurnState::Complete),
    }
    Verdict::Used
}

fn attachment(data: &Object<'_>) -> Option<Attachment> {
    let embedded = data.text("MIMEType").zip(data.text("Data"));
    let embedded = embedded.map(|(kind, bytes)| {
        Attachment::embedded(data.text("Path").unwrap_or(kind.clone()), kind, bytes)
    });
    embedded.or_else(|| block_attachment(data))
}
