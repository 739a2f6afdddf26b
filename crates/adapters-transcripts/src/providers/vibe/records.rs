//! What the records of all three versions mean, and the totals in their metadata.

use chatalog_domain::{Problem, Timestamp, Tokens};
use serde::{Deserialize, Serialize};

use super::{entries, legacy, store};
use crate::build::ToolVocabulary;
use crate::dialect::{ChatFiles, ChatReader, Dialect};
use crate::json::Object;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;

/// The entries of version 3, which have a `type`, and the messages of the earlier versions.
#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Records {
    /// The totals of version 3, until the model is known.
    tokens: Option<Tokens>,
}

impl Dialect for Records {
    const READER_VERSION: u32 = 1;

    const TOOLS: &[ToolVocabulary] = &[ToolVocabulary {
        spawning_tools: &[("task", "task")],
        ..ToolVocabulary::EMPTY
    }];

    fn time(record: &Object<'_>) -> Option<Timestamp> {
        record.time("createdAt")
    }

    fn is_unique(record: &Object<'_>) -> bool {
        ["id", "message_id", "tool_call_id"]
            .iter()
            .any(|it| record.has(it))
    }

    fn record(&mut self, record: &Object<'_>, out: &mut ChatReader) -> Verdict {
        if record.has("type") {
            entries::entry(record, out)
        } else {
            legacy::message(record, out)
        }
    }

    fn details(&mut self, meta: &Object<'_>, out: &mut ChatReader) {
        out.facts.started_at = meta.time("start_time").or(out.facts.started_at);
        out.facts.folder = meta.object("environment").text("working_directory");
        out.facts.branch = meta.text("git_branch");
        out.facts.archived = Some(meta.has("archived_at"));
        out.title(meta.text("title"), meta.str("title_source") == "manual");
        let names = [
            "session_prompt_tokens",
            "session_completion_tokens",
            "session_cached_tokens",
        ];
        let stats = meta.object("stats");
        let [input, output, cached] = names.map(|it| stats.count(it));
        let tokens = self
            .tokens
            .unwrap_or(Tokens::new([input, output, cached, 0]));
        out.total_usage(tokens, model(meta));
        // The messages of version 2 have no times.
        out.chat
            .note_activity(meta.time("end_time").filter(|_| out.chat.now().is_none()));
    }

    fn read_other(
        &mut self,
        files: &ChatFiles,
        out: &mut ChatReader,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        if files.records.is_document() {
            let document = out.read_document(self, &files.records, problems)?;
            self.details(&document.fields().object("metadata"), out);
            return Ok(());
        }
        let snapshot = store::replay(&files.records, problems, |text, entry| {
            out.read(self, text, entry)
        })?;
        let snapshot = Object::leading(&snapshot);
        let tokens = entries::finish(&snapshot, out);
        match files.details {
            Some(_) => self.tokens = Some(tokens),
            None => out.total_usage(tokens, None),
        }
        Ok(())
    }

    fn other_files(files: &ChatFiles) -> Vec<(String, SourceFile)> {
        store::files(&files.records)
    }
}

/// The model that the session was configured with, or else its alias.
fn model(meta: &Object<'_>) -> Option<String> {
    let config = meta.object(if meta.has("config") {
        "config"
    } else {
        "agent_config"
    });
    let alias = config.text("active_model");
    let configured = config
        .get("models")
        .objects()
        .find(|it| it.text("alias") == alias);
    let name = config
        .text("model_name")
        .or_else(|| configured?.text("name"));
    name.or(alias)
}
