//! What the records of `wire.jsonl` and the session's `state.json` mean, for both programs.

use chatalog_domain::{Timestamp, TitleSource};
use serde::{Deserialize, Serialize};

use super::{code, python};
use crate::build::ToolVocabulary;
use crate::dialect::{ChatReader, Dialect};
use crate::json::Object;
use crate::problems::verdict::Verdict;

/// The records of `wire.jsonl`. Those of the Python program have no `type` of their own.
#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Wire {
    /// The model of the latest request.
    model: Option<String>,
}

impl Dialect for Wire {
    const READER_VERSION: u32 = 1;

    const TOOLS: &[ToolVocabulary] = &[ToolVocabulary {
        dialogs: &["AskUserQuestion"],
        spawning_tools: &[("Agent", "prompt"), ("Task", "prompt")],
        ..ToolVocabulary::EMPTY
    }];

    const READS_TAILS: bool = true;

    fn time(record: &Object<'_>) -> Option<Timestamp> {
        if record.has("type") {
            code::time(record)
        } else {
            python::time(record)
        }
    }

    fn is_unique(record: &Object<'_>) -> bool {
        // A migrated session has one time for all its turns.
        let is_migrated = record.str("type").starts_with("turn.")
            && !record.has("promptId")
            && !record.has("durationMs");
        (record.has("time") || record.has("timestamp")) && !is_migrated
    }

    fn record(&mut self, record: &Object<'_>, out: &mut ChatReader) -> Verdict {
        if record.has("type") {
            code::record(record, &mut self.model, out)
        } else {
            python::message(&record.object("message"), out)
        }
    }

    fn details(&mut self, state: &Object<'_>, out: &mut ChatReader) {
        out.facts.started_at = state.time("createdAt").or(out.facts.started_at);
        out.facts.folder = state.first_text(&["cwd", "workDir"]);
        out.facts.archived = state.bool("archived");
        // Until a title is chosen or generated, both programs store the start of a prompt.
        let source = match &*state.str("titleKind") {
            kind if kind == "custom" || state.flag("isCustomTitle") => Some(TitleSource::User),
            kind => {
                (kind == "generated" || state.flag("title_generated")).then_some(TitleSource::Agent)
            }
        };
        out.facts.title = state.first_text(&["title", "custom_title"]).zip(source);
    }
}
