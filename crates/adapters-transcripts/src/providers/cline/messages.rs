//! The messages and the manifest of a Cline session.

use std::borrow::Cow;

use chatalog_domain::{ErrorInfo, Problem, Timestamp, Tokens, TurnState};
use serde::{Deserialize, Serialize};

use crate::build::{ToolVocabulary, compaction_notice, without_context};
use crate::dialect::{ChatFiles, ChatReader, Dialect};
use crate::json::Object;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};

/// The prefixes of the messages that Cline writes in the person's name.
const INJECTED: [&str; 2] = ["[SYSTEM] ", "[TASK RESUMPTION]"];

/// The tool that ends a run in which nothing needs approval.
const FINAL_TOOL: &str = "submit_and_exit";

#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Messages;

impl Dialect for Messages {
    const READER_VERSION: u32 = 1;

    const TOOLS: &[ToolVocabulary] = &[ToolVocabulary {
        spawning_tools: &[("spawn_agent", "task")],
        ..ToolVocabulary::EMPTY
    }];

    fn time(message: &Object<'_>) -> Option<Timestamp> {
        message.time("ts")
    }

    fn is_unique(message: &Object<'_>) -> bool {
        message.has("id")
    }

    fn record(&mut self, message: &Object<'_>, out: &mut ChatReader) -> Verdict {
        let (content, metadata) = (message.get("content"), message.object("metadata"));
        match (
            &*message.str("role"),
            &*metadata.str("displayRole"),
            &*metadata.str("kind"),
        ) {
            _ if content.is_null() => return Verdict::NO_CONTENT,
            (_, "error", _) => {
                let error = out.whole_message(content).text;
                out.chat.fail(ErrorInfo::new("error", error));
            }
            ("user", _, "compaction" | "compaction_summary") => {
                let summary = out.whole_message(content).text;
                out.chat.notice(compaction_notice(&summary));
            }
            ("assistant", ..) => {
                if !out.reply(content) {
                    out.end_running(TurnState::Complete);
                }
                let metrics = message.object("metrics");
                let counts = [
                    "inputTokens",
                    "outputTokens",
                    "cacheReadTokens",
                    "cacheWriteTokens",
                ]
                .map(|it| metrics.count(it));
                out.usage(Tokens::new(counts), message.object("modelInfo").text("id"));
            }
            ("user", role, kind) => {
                let is_typed = role.is_empty()
                    && kind.is_empty()
                    && metadata.integer("userRunSpan") != Some(0);
                return user(message, is_typed, out);
            }
            _ => return Verdict::Unknown,
        }
        Verdict::Unused
    }

    fn details(&mut self, manifest: &Object<'_>, out: &mut ChatReader) {
        let metadata = manifest.object("metadata");
        out.facts.started_at = manifest.time("started_at").or(out.facts.started_at);
        out.facts.folder = manifest.first_text(&["cwd", "workspace_root"]);
        out.facts.branch = metadata.object("git").text("branch");
        out.title(metadata.text("title"), false);
        // Cline can import another agent's session, which is its own only once it has been continued.
        out.is_copy = metadata
            .object("importedFrom")
            .time("importedAt")
            .is_some_and(|at| out.chat.now() <= Some(at));
    }

    fn read_other(
        &mut self,
        files: &ChatFiles,
        out: &mut ChatReader,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        out.read_document(self, &files.records, problems).map(drop)
    }
}

fn user(message: &Object<'_>, is_typed: bool, out: &mut ChatReader) -> Verdict {
    let (id, content) = (message.text("id"), message.get("content"));
    let received = out.chat.received();
    let words = out.message(content, typed);
    if content
        .objects()
        .any(|it| it.str("name") == FINAL_TOOL && !it.flag("is_error"))
    {
        out.end_running(TurnState::Complete);
    }
    if is_typed && !INJECTED.iter().any(|it| words.text.starts_with(it)) {
        out.prompt(id, words, false);
    } else if !words.text.is_empty() {
        return out.inject(id, words.text);
    }
    out.chat.verdict_since(received).or_left_out(Rule::Injected)
}

/// The text within Cline's wrapper, without the notices that Cline adds.
fn typed(text: &str) -> Cow<'_, str> {
    let without_notices = |text| without_context(text, &["mode_notice", "environment_details"]);
    let text = without_notices(text);
    let within = |tag: &str| {
        let (attributes, rest) = text.strip_prefix(&format!("<{tag}"))?.split_once('>')?;
        Some((
            attributes,
            without_notices(rest.trim_end().strip_suffix(&format!("</{tag}>"))?),
        ))
    };
    if let Some((attributes, arguments)) = within("user_command") {
        let command = attributes.split('"').nth(1).unwrap_or_default();
        return format!("/{command} {arguments}")
            .trim_end()
            .to_owned()
            .into();
    }
    match within("user_input").or_else(|| within("task")) {
        Some((_, typed)) => typed.trim_matches('\n').into(),
        None => text.into(),
    }
}
