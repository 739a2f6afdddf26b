//! Factory's Droid: `sessions/<folder>/<id>.jsonl`, with its totals in `<id>.settings.json`.

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::{ErrorInfo, Timestamp, TurnState};
use chatalog_ports::SourceRecord;

use crate::build::{ToolVocabulary, compaction_notice, without_context};
use crate::dialect::{ChatFiles, ChatReader, Dialect, Header, SessionFiles, Sessions};
use crate::format::Format;
use crate::json::Object;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::scan::environment::Environment;
use crate::scan::files::{self, SourceFile};
use serde::{Deserialize, Serialize};

/// What Droid writes in the person's name when a turn is stopped.
const INTERRUPTIONS: [&str; 2] = ["Request cancelled by user", "Request interrupted by user"];

const PLACEHOLDER_TITLE: &str = "New Session";

/// The folder of the sessions.
pub(crate) struct Droid(Arc<Path>);

impl Format for Droid {
    type Files = SessionFiles<Events>;

    const PROVIDER: &str = "droid";

    fn at(root: PathBuf) -> Self {
        Self(root.into())
    }

    fn root(&self) -> &Path {
        &self.0
    }

    fn locate(environment: &Environment) -> Self {
        Self::at(
            environment
                .folder("FACTORY_HOME_OVERRIDE", &[])
                .join(".factory")
                .join("sessions"),
        )
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut sessions = Sessions::new(known);
        // Early versions have no folder for each project.
        files::walk(&self.0, 1, problems, &mut |entry, problems| {
            if let Some(id) = entry.transcript_stem()
                && let Some(file) = entry.file(problems)
            {
                let settings = SourceFile::find(
                    file.path.with_file_name(format!("{id}.settings.json")),
                    problems,
                );
                let header = |it: &Object<'_>| {
                    (it.str("type") == "session_start").then(|| Header {
                        id: it.text("id"),
                        parent: it.text("callingSessionId"),
                        supersedes: None,
                    })
                };
                sessions.add_with_header(
                    ChatFiles::new(id, &self.0, file.clone(), settings),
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
pub(crate) struct Events {
    /// The model that answered last.
    model: Option<String>,
    /// The header's title and whether a person chose it, until the first prompt is known.
    title: Option<(Option<String>, bool)>,
}

impl Dialect for Events {
    const READER_VERSION: u32 = 1;

    const TOOLS: &[ToolVocabulary] = &[ToolVocabulary {
        spawning_tools: &[("Task", "prompt")],
        ..ToolVocabulary::EMPTY
    }];

    fn time(event: &Object<'_>) -> Option<Timestamp> {
        event.time("timestamp")
    }

    fn is_unique(event: &Object<'_>) -> bool {
        event.has("id") || event.has("turnId")
    }

    fn record(&mut self, event: &Object<'_>, out: &mut ChatReader) -> Verdict {
        match &*event.str("type") {
            "message" => {
                let verdict = self.message(event.text("id"), &event.object("message"), out);
                if let Some((title, is_chosen)) = self.title.take_if(|_| out.chat.turn_count() > 0)
                {
                    out.title(title, is_chosen);
                }
                return verdict;
            }
            "session_start" => {
                let title = event
                    .first_text(&["sessionTitle", "title"])
                    .filter(|it| it != PLACEHOLDER_TITLE);
                self.title = Some((title, event.flag("isSessionTitleManuallySet")));
                out.facts.folder = event.first_text(&["lastCwd", "cwd"]);
                out.as_child.call = event.text("callingToolUseId");
            }
            "compaction_state" => {
                out.chat
                    .notice(compaction_notice(&event.str("summaryText")));
                return Verdict::Used;
            }
            "agent_turn_outcome" if out.chat.turn_count() > 0 => match &*event.str("reason") {
                "completed" | "spec_handoff" => out.chat.end(TurnState::Complete),
                "cancelled" | "permission_rejected" | "process_exit" => out.chat.cancel(),
                reason => out
                    .chat
                    .fail(ErrorInfo::new(reason, reason.replace('_', " "))),
            },
            "agent_turn_outcome" | "session_end" | "todo_state" => {}
            _ => return Verdict::Unknown,
        }
        Verdict::LeftOut(Rule::Status)
    }

    fn details(&mut self, settings: &Object<'_>, out: &mut ChatReader) {
        let names = [
            "inputTokens",
            "outputTokens",
            "cacheReadTokens",
            "cacheCreationTokens",
        ];
        let tokens = ChatReader::tokens_beside_cache(&settings.object("tokenUsage"), names);
        out.total_usage(tokens, self.model.take().or_else(|| settings.text("model")));
        out.facts.archived = Some(settings.has("archivedAt"));
    }
}

impl Events {
    fn message(
        &mut self,
        id: Option<String>,
        message: &Object<'_>,
        out: &mut ChatReader,
    ) -> Verdict {
        let content = message.get("content");
        match (&*message.str("role"), &*message.str("visibility")) {
            ("assistant", _) => {
                self.model = message.text("modelId").or(self.model.take());
                if !out.reply(content) {
                    out.end_running(TurnState::Complete);
                }
            }
            ("user" | "system", "user_only") => {
                let notice = out.whole_message(content).text;
                out.chat.notice(notice);
            }
            ("user", "llm_only") | ("system", _) => {
                let text = out.whole_message(content).text;
                return out.inject(id, text);
            }
            ("user" | "tool", _) if content.is_null() => return Verdict::NO_CONTENT,
            ("user" | "tool", _) => {
                let received = out.chat.received();
                let typed = out.message(content, |it| {
                    without_context(it, &["system-reminder", "system-notification"]).into()
                });
                if INTERRUPTIONS.contains(&typed.text.trim()) {
                    out.chat.cancel();
                } else {
                    out.prompt(id, typed, false);
                }
                return out.chat.verdict_since(received).or_left_out(Rule::Injected);
            }
            _ => return Verdict::Unknown,
        }
        Verdict::Unused
    }
}
