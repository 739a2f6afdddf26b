//! The rows of one Crush session and its subagents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_domain::{Problem, Timestamp, TitleSource, Tokens, limits};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::messages::{self, Columns};
use crate::build::ChildChat;
use crate::dialect::ChatReader;
use crate::digest::digest;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::IncrementalRead;
use crate::json::{Object, epoch_time};
use crate::originals::Originals;
use crate::parse::document::Document;
use crate::problems::verdict::Rule;
use crate::problems::{Position, ReadProblems, Within};
use crate::scan::database::{bytes, each_row, row_digest, snapshot, text};
use crate::scan::files::SourceFile;

pub(super) const DATABASE: &str = "crush.db";

const PLACEHOLDER_TITLES: [&str; 3] = ["New Agent Session", "New Session", "Untitled Session"];

/// A session or subagent, with a digest that changes whenever it or one of its messages does.
#[derive(Default, Clone, Hash, Serialize, Deserialize)]
pub(super) struct Listed {
    pub(super) id: String,
    pub(super) parent: Option<String>,
    version: u64,
}

#[derive(Hash)]
pub(crate) struct CrushFiles {
    pub(super) id: String,
    pub(super) database: PathBuf,
    pub(super) folder: Option<String>,
    pub(super) chats: Vec<Listed>,
}

pub(super) fn list(
    connection: &Connection,
    found: &mut BTreeMap<String, Listed>,
) -> rusqlite::Result<()> {
    let messages = "SELECT session_id AS id, count(*), total(updated_at), total(octet_length(parts)) FROM messages GROUP BY session_id";
    for (table, sql) in [
        ("sessions", "SELECT * FROM sessions"),
        ("messages", messages),
    ] {
        each_row(connection, table, sql, [], |row| {
            let id = text(row, "id").unwrap_or_default();
            let listed = found.entry(id.clone()).or_default();
            (listed.id, listed.version) = (id, digest(&(listed.version, row_digest(row))));
            listed.parent = listed
                .parent
                .take()
                .or_else(|| text(row, "parent_session_id"));
        })?;
    }
    Ok(())
}

impl SourceFiles for CrushFiles {
    type State = ();

    const READER_VERSION: u32 = 1;

    fn path(&self) -> &Path {
        &self.database
    }

    fn is_partial(&self) -> bool {
        self.chats.iter().all(|it| it.id != self.id)
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        let tables = [
            ("sessions", "id = ?"),
            ("messages", "session_id = ? ORDER BY rowid"),
        ];
        let ids: Vec<_> = self.chats.iter().map(|it| it.id.as_str()).collect();
        originals.add_rows(DATABASE, &self.database, &tables, &ids);
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let file = SourceFile::find(self.database.clone(), problems)
            .ok_or_else(|| Problem::new(&self.database, "the file is gone"))?;
        let connection =
            snapshot(&self.database).map_err(|error| Problem::new(&self.database, error))?;
        let read = |id: &str, problems: &mut ReadProblems| {
            let mut out = ChatReader::new(id != self.id, messages::TOOLS, &incremental.spill);
            self.read_chat(&connection, id, &mut out, problems)
                .map(|()| out)
        };
        let mut main = read(&self.id, problems)?;
        main.facts.folder.clone_from(&self.folder);
        let mut children = Vec::new();
        for Listed { id, .. } in self.chats.iter().filter(|it| it.id != self.id) {
            if id.starts_with("title-") {
                problems.leave_out_file(&self.database, Rule::Housekeeping);
                continue;
            }
            let child = read(id, problems)?;
            main.facts.merge(child.facts);
            // The id is that of a message and that of the call, joined by `$$`. Early versions have only the latter.
            let call = id.rsplit("$$").next().map(str::to_owned);
            children.push(ChildChat {
                id: id.clone(),
                call,
                history: child.chat.finish(),
                ..ChildChat::default()
            });
        }
        let transcript = (main.facts).into_transcript(
            main.chat.finish(),
            children,
            messages::TOOLS,
            &file,
            &incremental.spill,
            problems,
        );
        Ok(Parsed {
            transcript,
            ..Parsed::default()
        })
    }
}

impl CrushFiles {
    /// Fails only if memory runs out.
    fn read_chat(
        &self,
        connection: &Connection,
        id: &str,
        out: &mut ChatReader,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        let (mut summary, mut tokens) = (None, Tokens::default());
        let sql = "SELECT * FROM sessions WHERE id = ?";
        let own = each_row(connection, "sessions", sql, [id], |row| {
            let title = text(row, "title").filter(|it| !PLACEHOLDER_TITLES.contains(&it.as_str()));
            out.facts.title = title.map(|it| (it, TitleSource::Agent));
            out.facts.started_at = time(row, "created_at");
            summary = text(row, "summary_message_id");
            let [input, output] = ["prompt_tokens", "completion_tokens"].map(|it| count(row, it));
            tokens = Tokens::new([input, output, 0, 0]);
        });

        let (mut model, mut memory) = (None, Ok(()));
        // A whole turn can happen within a second, so the times give no order.
        let sql = "SELECT * FROM messages WHERE session_id = ? ORDER BY rowid";
        let messages = each_row(connection, "messages", sql, [id], |row| {
            if memory.is_ok() {
                model = text(row, "model").or(model.take());
                memory = self.read_message(row, summary.as_deref(), out, problems);
            }
        });
        if let Err(error) = own.and(messages) {
            problems.unreadable(&self.database, error);
        }
        // Crush keeps the tokens of the last request only.
        out.usage(tokens, model);
        memory
    }

    /// `summary` is the id of the session's latest summary. Fails only if memory runs out.
    fn read_message(
        &self,
        row: &Row<'_>,
        summary: Option<&str>,
        out: &mut ChatReader,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        let id = text(row, "id");
        let position = Position {
            path: self.database.as_path().into(),
            within: Within::Row(format!("messages {}", id.as_deref().unwrap_or_default())),
        };
        let parts = bytes(row, "parts").unwrap_or_default();
        if parts.len() > limits::RECORD_BYTES {
            problems.damaged_record(&position, "the record is over 64 MiB, and was left out");
            return Ok(());
        }
        problems.check_memory(&self.database, parts.len())?;
        let report = |_, cause: &str| problems.damaged_record(&position, cause);
        let parts = Document::of_value(parts, '[', report);
        let is_latest_summary = summary.is_some() && id.as_deref() == summary;
        let columns = Columns {
            id,
            role: text(row, "role").unwrap_or_default(),
            is_summary: is_latest_summary || count(row, "is_summary_message") > 0,
        };
        out.chat.set_time(time(row, "created_at"));
        let mut report =
            |part: &Object<'_>, verdict| problems.add_verdict(&position, part, verdict);
        messages::add(columns, &parts.items(None, "data"), out, &mut report);
        Ok(())
    }
}

fn count(row: &Row<'_>, column: &str) -> u64 {
    row.get::<_, i64>(column)
        .ok()
        .and_then(|it| it.try_into().ok())
        .unwrap_or(0)
}

fn time(row: &Row<'_>, column: &str) -> Option<Timestamp> {
    epoch_time(row.get(column).ok()?)
}
