//! What Droid's events mean.

use chatalog_domain::{ErrorInfo, Message, Timestamp, TurnState};
use serde::{Deserialize, Serialize};

use crate::build::{ToolVocabulary, compaction_notice, without_context};
use crate::dialect::{ChatReader, Dialect, tokens_with_cache};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

/// What Droid writes in the person's name when a turn is stopped.
const INTERRUPTIONS: [&str; 2] = ["Request cancelled by user", "Request interrupted by user"];

/// The first line of a notice about a failed or refused request has one of these.
const FAILURE_WORDS: [&str; 2] = ["error", "subscri"];

const PLACEHOLDER_TITLE: &str = "New Session";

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
                _ if out.chat.state() == Some(TurnState::Error) => {}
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
        let tokens = tokens_with_cache(&settings.object("tokenUsage"), names);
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
        let is_hidden =
            message.bool("isUserVisible") == Some(false) || message.flag("hiddenFromUserViews");
        match &*message.str("role") {
            "assistant" => {
                self.model = message.text("modelId").or(self.model.take());
                if !out.reply(content) {
                    out.end_running(TurnState::Complete);
                }
                Verdict::Unused
            }
            "user" | "tool" | "system" if content.is_null() => Verdict::NO_CONTENT,
            role @ ("user" | "tool" | "system") => {
                let received = out.chat.received();
                let words = out.message(content, |it| {
                    without_context(it, &["system-reminder", "system-notification"]).into()
                });
                match &*message.str("visibility") {
                    _ if INTERRUPTIONS.contains(&words.text.trim()) => out.chat.cancel(),
                    "llm_only" => {}
                    "" if is_hidden || role == "system" => {}
                    "" => match shell_command(&words.text) {
                        Some((command, output)) => out.shell_command(&command, &output),
                        None => out.prompt(id, words, false),
                    },
                    _ => notice(id, words.text, out),
                }
                out.chat.verdict_since(received).or_left_out(Rule::Injected)
            }
            _ => Verdict::Unknown,
        }
    }
}

/// Adds what Droid showed to the person. Versions without outcomes have no other trace of a failure.
fn notice(id: Option<String>, text: String, out: &mut ChatReader) {
    let skill = text
        .strip_prefix("Skill \"")
        .and_then(|it| it.split_once("\" activated"));
    let first_line = text.lines().next().unwrap_or_default().to_lowercase();
    if let Some((name, rest)) = skill {
        let command = format!("/{name} {}", rest.trim_start_matches([':', ' ']));
        out.chat.offer_prompt(id, Message::user(command.trim_end()));
    } else if out.chat.is_running() && FAILURE_WORDS.iter().any(|it| first_line.contains(it)) {
        out.chat.fail(ErrorInfo::new("error", text));
    } else {
        out.chat.notice(text);
    }
}

/// A command that the person ran, and its output. Droid submits both as JSON.
fn shell_command(text: &str) -> Option<(String, String)> {
    let result = Object::parse(text).filter(|it| it.str("type") == "bash_result")?;
    let output = [result.str("stdout"), result.str("stderr")].concat();
    Some((result.str("command").into_owned(), output))
}
