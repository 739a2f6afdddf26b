//! What Pi's entries mean.

use std::borrow::Cow;

use chatalog_domain::{ErrorInfo, Timestamp, TitleSource, TurnState};
use serde::{Deserialize, Serialize};

use crate::build::{compaction_notice, file_attachment, tool_output};
use crate::dialect::{ChatReader, Dialect, tokens_with_cache};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Entries {
    /// Whether the latest message is a tool's result, so that a prompt now was typed during the turn.
    follows_result: bool,
}

impl Dialect for Entries {
    const READER_VERSION: u32 = 1;

    const READS_TAILS: bool = true;

    fn time(entry: &Object<'_>) -> Option<Timestamp> {
        entry.time("timestamp")
    }

    fn is_unique(entry: &Object<'_>) -> bool {
        entry.has("timestamp")
    }

    fn record(&mut self, entry: &Object<'_>, out: &mut ChatReader) -> Verdict {
        // Version 1 is a plain list.
        let is_linked = entry.has("parentId") || entry.is_null("parentId");
        if is_linked {
            out.continue_after(entry.text("parentId").as_deref());
        }
        let verdict = match &*entry.str("type") {
            "message" => self.message(entry.text("id"), &entry.object("message"), out),
            "compaction" => {
                out.chat.notice(compaction_notice(&entry.str("summary")));
                Verdict::Used
            }
            "branch_summary" => {
                out.chat
                    .notice(format!("Left a branch\n\n{}", entry.str("summary")));
                Verdict::Used
            }
            "custom_message" => inject(entry.text("id"), entry, out),
            "session" => {
                out.facts.folder = entry.text("cwd");
                Verdict::LeftOut(Rule::Status)
            }
            "session_info" => {
                out.facts.title = entry.text("name").map(|it| (it, TitleSource::User));
                Verdict::LeftOut(Rule::Status)
            }
            "context_edit"
            | "custom"
            | "label"
            | "model_change"
            | "thinking_level_change"
            | "usage" => Verdict::LeftOut(Rule::Status),
            _ => Verdict::Unknown,
        };
        add_usage(entry, out);
        if is_linked {
            out.remember(&entry.str("id"));
        }
        verdict
    }
}

impl Entries {
    fn message(
        &mut self,
        id: Option<String>,
        message: &Object<'_>,
        out: &mut ChatReader,
    ) -> Verdict {
        let (role, content) = (message.str("role"), message.get("content"));
        let follows_result = std::mem::replace(&mut self.follows_result, role == "toolResult");
        match &*role {
            "user" => {
                let mut files = Vec::new();
                let mut typed = out.message(content, |text| {
                    without_skill(without_files(text, &mut files))
                });
                typed
                    .attachments
                    .extend(files.into_iter().map(file_attachment));
                out.prompt(id, typed, follows_result);
            }
            "assistant" => {
                out.chat.resume();
                let has_call = out.reply(content);
                add_usage(message, out);
                match &*message.str("stopReason") {
                    "error" => out
                        .chat
                        .fail(ErrorInfo::new("error", message.str("errorMessage"))),
                    "aborted" => {
                        out.chat.cancel();
                        return Verdict::Used;
                    }
                    _ if has_call => {}
                    _ => out.chat.end(TurnState::Complete),
                }
            }
            "toolResult" => {
                out.result(
                    &message.str("toolCallId"),
                    tool_output(content),
                    !message.flag("isError"),
                );
                add_usage(message, out);
            }
            "bashExecution" => out.shell_command(&message.str("command"), &message.str("output")),
            "custom" | "hookMessage" => return inject(id, message, out),
            "system" => return Verdict::LeftOut(Rule::Injected),
            _ => return Verdict::Unknown,
        }
        Verdict::Unused
    }
}

/// Adds an extension's message.
fn inject(id: Option<String>, message: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let text = out.whole_message(message.get("content")).text;
    out.inject(id, text)
}

fn add_usage(holder: &Object<'_>, out: &mut ChatReader) {
    let usage = holder.object("usage");
    let tokens = tokens_with_cache(&usage, ["input", "output", "cacheRead", "cacheWrite"]);
    out.usage(
        tokens.with_hour_cache(usage.count("cacheWrite1h")),
        holder.text("model"),
    );
}

/// Pi puts the content of each file that its command line names before the prompt.
fn without_files<'a>(mut text: &'a str, files: &mut Vec<String>) -> &'a str {
    while let Some((path, rest)) = text
        .strip_prefix("<file name=\"")
        .and_then(|it| it.split_once("\">"))
        && let Some((_, rest)) = rest.split_once("</file>\n")
    {
        files.push(path.to_owned());
        text = rest;
    }
    text
}

/// Pi replaces the command `/skill:<name>` with the skill's text.
fn without_skill(text: &str) -> Cow<'_, str> {
    let command = || {
        let (name, rest) = text.strip_prefix("<skill name=\"")?.split_once('"')?;
        let (_, arguments) = rest.split_once("\n</skill>")?;
        Some(
            format!("/skill:{name} {}", arguments.trim())
                .trim_end()
                .to_owned(),
        )
    };
    command().map_or(text.into(), Cow::from)
}
