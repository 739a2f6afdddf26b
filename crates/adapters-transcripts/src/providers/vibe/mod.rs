//! Mistral's Vibe: `unified/<id>/` since version 3, `session_<time>_<start of id>/` in version 2, and one JSON
//! document of that name in version 1.

mod entries;
mod legacy;
mod store;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::{Problem, Timestamp, Tokens};
use chatalog_ports::SourceRecord;
use serde::{Deserialize, Serialize};

use crate::build::ToolVocabulary;
use crate::dialect::{ChatFiles, ChatReader, Dialect, Header, SessionFiles, Sessions};
use crate::format::Format;
use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;
use crate::scan::environment::Environment;
use crate::scan::files::{self, Entry, SourceFile};

/// The folders beside the sessions of version 2 that are not sessions.
const OTHER_FOLDERS: [&str; 3] = ["active", "plugins", "unified"];

/// The folder of the sessions.
pub(crate) struct Vibe(Arc<Path>);

impl Format for Vibe {
    type Files = SessionFiles<Records>;

    const PROVIDER: &str = "vibe";

    fn at(root: PathBuf) -> Self {
        Self(root.into())
    }

    fn root(&self) -> &Path {
        &self.0
    }

    fn locate(environment: &Environment) -> Self {
        Self::at(
            environment
                .folder("VIBE_HOME", &[".vibe"])
                .join("logs")
                .join("session"),
        )
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut sessions = Sessions::new(known);
        for entry in files::list(&self.0, problems) {
            if !entry.is_folder() {
                self.add_document(&mut sessions, &entry, problems);
            } else if entry.name == "unified" {
                for session in files::folders(&entry.path(), problems) {
                    self.add_store(&mut sessions, &session, problems);
                }
            } else if !OTHER_FOLDERS.contains(&&*entry.name) {
                self.add_legacy(&mut sessions, &entry, problems);
            }
        }
        sessions.finish()
    }
}

impl Vibe {
    fn chat(
        &self,
        folder: &Entry,
        records: &str,
        problems: &mut ReadProblems,
    ) -> Option<ChatFiles> {
        let records = SourceFile::find(folder.path().join(records), problems)?;
        Some(ChatFiles::new(
            &folder.name,
            &self.0,
            records,
            SourceFile::find(folder.path().join("meta.json"), problems),
        ))
    }

    fn add_store(&self, sessions: &mut Sessions, folder: &Entry, problems: &mut ReadProblems) {
        let Some(mut chat) = self.chat(folder, store::CURRENT, problems) else {
            return;
        };
        let journal = files::list(&folder.path().join("journal"), problems);
        chat.others = journal.iter().filter_map(|it| it.file(problems)).collect();
        match chat.details.clone() {
            // A fork names its parent too, so a subagent is known by its id.
            _ if folder.name.starts_with("child-") => {
                let current = chat.records.clone();
                sessions.add_with_header(chat, current, problems, |it| {
                    Ok(Some(Header {
                        parent: store::parent(it)?,
                        ..Header::default()
                    }))
                });
            }
            Some(meta) => _ = sessions.add_with_header(chat, meta, problems, header),
            None => sessions.add(chat),
        }
    }

    fn add_document(&self, sessions: &mut Sessions, entry: &Entry, problems: &mut ReadProblems) {
        if let Some(stem) = entry
            .document_stem()
            .filter(|it| it.starts_with("session_"))
            && let Some(file) = entry.file(problems)
        {
            sessions.add_with_header(
                ChatFiles::new(stem, &self.0, file.clone(), None),
                file,
                problems,
                header,
            );
        }
    }

    fn add_legacy(&self, sessions: &mut Sessions, folder: &Entry, problems: &mut ReadProblems) {
        let Some(chat) = self.chat(folder, legacy::MESSAGES, problems) else {
            return;
        };
        let meta = chat.details.clone().unwrap_or_else(|| chat.records.clone());
        let Some(id) = sessions.add_with_header(chat, meta, problems, header) else {
            return;
        };
        for agent in files::folders(&folder.path().join("agents"), problems) {
            if let Some(chat) = self.chat(&agent, legacy::MESSAGES, problems) {
                sessions.add_subagent(&id, chat);
            }
        }
    }
}

fn header(meta: &SourceFile) -> Result<Option<Header>, Problem> {
    let meta = Document::read(meta, &mut ReadProblems::default())?;
    let meta = meta.fields();
    let source = meta.object("import_provenance").object("source");
    let supersedes = source
        .text("session_id")
        .filter(|_| source.str("backend") == "legacy");
    Ok(Some(Header {
        id: meta
            .text("session_id")
            .or_else(|| meta.object("metadata").text("session_id")),
        parent: None,
        supersedes,
    }))
}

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
        let config = meta.object(if meta.has("config") {
            "config"
        } else {
            "agent_config"
        });
        let stats = meta.object("stats");
        let alias = config.text("active_model");
        let configured = config
            .get("models")
            .objects()
            .find(|it| it.text("alias") == alias);
        let model = config
            .text("model_name")
            .or_else(|| configured?.text("name"))
            .or(alias);
        let counts = [
            "session_prompt_tokens",
            "session_completion_tokens",
            "session_cached_tokens",
        ]
        .map(|it| stats.count(it));
        out.total_usage(
            self.tokens
                .unwrap_or(Tokens::new([counts[0], counts[1], counts[2], 0])),
            model,
        );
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
            let document = Document::read(&files.records, problems)?;
            out.read_items(
                self,
                &files.records,
                &document,
                document.items(Some("messages"), "role"),
                problems,
            );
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
