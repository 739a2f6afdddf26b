//! Pi: `sessions/<folder>/<time>_<id>.jsonl`. The entries form a tree, in which the last one is current.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::{ErrorInfo, Timestamp, TitleSource, TurnState};
use chatalog_ports::SourceRecord;

use crate::build::{compaction_notice, file_attachment, tool_output};
use crate::dialect::{ChatFiles, ChatReader, Dialect, Header, SessionFiles, Sessions};
use crate::format::Format;
use crate::json::Object;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::scan::environment::Environment;
use crate::scan::files;
use serde::{Deserialize, Serialize};

/// The folder of the sessions.
pub(crate) struct Pi(Arc<Path>);

impl Format for Pi {
    type Files = SessionFiles<Entries>;

    const PROVIDER: &str = "pi";

    fn at(root: PathBuf) -> Self {
        Self(root.into())
    }

    fn root(&self) -> &Path {
        &self.0
    }

    fn locate(environment: &Environment) -> Self {
        let usual = || {
            environment
                .folder("PI_CODING_AGENT_DIR", &[".pi", "agent"])
                .join("sessions")
        };
        Self::at(
            environment
                .variable("PI_CODING_AGENT_SESSION_DIR")
                .unwrap_or_else(usual),
        )
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut sessions = Sessions::new(known);
        // A folder that the user has chosen holds the files directly.
        files::walk(&self.0, 1, problems, &mut |entry, problems| {
            if let Some(stem) = entry.transcript_stem()
                && let Some(file) = entry.file(problems)
            {
                let id = stem.split_once('_').map_or(stem, |it| it.1);
                let header = |it: &Object<'_>| {
                    (it.str("type") == "session").then(|| Header {
                        id: it.text("id"),
                        ..Header::default()
                    })
                };
                sessions.add_with_header(
                    ChatFiles::new(id, &self.0, file.clone(), None),
                    file,
                    problems,
                    |it| lines::header(it, header),
                );
            }
        });
        sessions.finish()
    }
}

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
            "bashExecution" => out.chat.command_output(&format!(
                "! {}\n\n{}",
                message.str("command"),
                message.str("output")
            )),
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
    let tokens =
        ChatReader::tokens_beside_cache(&usage, ["input", "output", "cacheRead", "cacheWrite"]);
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
