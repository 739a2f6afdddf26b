//! The command line's `store.db`: blobs named by their hash. A root blob lists the chat's messages, and
//! the blobs that it does not reach are earlier states.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::iter;
use std::path::{Path, PathBuf};

use chatalog_domain::{History, Problem, TitleSource};
use rusqlite::Connection;

use super::messages::Messages;
use crate::build::{Facts, compaction_notice};
use crate::json::Object;
use crate::originals::{Base, Originals, relative_name};
use crate::parse::document::Document;
use crate::problems::verdict::Rule;
use crate::problems::{Position, ReadProblems, Within};
use crate::scan::database::{Database, bytes, each_row, snapshot, text};
use crate::scan::files::{self, SourceFile};
use crate::spill::Spill;

/// The folders with stores, and how many levels of folders are between each and a store's folder.
pub(super) const FOLDERS: [(&str, u8); 2] = [("chats", 1), ("acp-sessions", 0)];

const FILE: &str = "store.db";

/// The key of the row in `meta` that describes the chat.
const META_KEY: &str = "0";

/// The numbers of the Protocol Buffers fields that are read.
mod field {
    /// In the root and in an archive: the id of a message.
    pub(super) const MESSAGE: u64 = 1;
    /// In the root: a reply whose calls have not finished, as JSON.
    pub(super) const PENDING: u64 = 4;
    pub(super) const WORKSPACE_URI: u64 = 9;
    /// In the root: the id of an archive, which has the messages that a summary replaced.
    pub(super) const ARCHIVE: u64 = 13;
    pub(super) const ARCHIVE_SUMMARY: u64 = 2;
    pub(super) const ARCHIVE_SUMMARY_MESSAGE: u64 = 4;
}

#[derive(Hash)]
pub(super) struct Store {
    home: PathBuf,
    pub(super) database: Database,
    /// Part of the fingerprint, so that the store is read again once its latest commit is visible.
    is_settled: bool,
    /// `meta.json`, which newer versions write.
    sidecar: Option<SourceFile>,
}

/// The blobs that say which messages a chat has.
#[derive(Default)]
struct Index {
    meta: String,
    root: Vec<u8>,
    archives: Vec<Vec<u8>>,
}

pub(super) fn find(home: &Path, problems: &mut ReadProblems) -> Vec<(String, Store)> {
    let mut found = Vec::new();
    for (name, levels) in FOLDERS {
        let folder = home.join(name);
        files::walk(&folder, levels + 1, problems, &mut |entry, problems| {
            let path = entry.path();
            if entry.name == FILE
                && let Some(id) = path.parent().and_then(Path::file_name)
                && let Some(database) = Database::find(entry.path(), problems)
            {
                let store = Store {
                    home: home.to_owned(),
                    is_settled: database.is_settled(),
                    database,
                    sidecar: SourceFile::find(path.with_file_name("meta.json"), problems),
                };
                found.push((id.to_string_lossy().into_owned(), store));
            }
        });
    }
    found
}

impl Store {
    pub(super) fn read(
        &self,
        is_subagent: bool,
        spill: &Spill,
        problems: &mut ReadProblems,
    ) -> Result<(Facts, History), Problem> {
        let path = self.database.path();
        let failed = |error| Problem::new(path, error);
        let connection = snapshot(path).map_err(failed)?;
        let index = Index::load(&connection).map_err(failed)?;
        let meta = Object::leading(&index.meta);
        let is_root_lost = index.root.is_empty() && meta.text("latestRootBlobId").is_some();
        if is_root_lost || !meta.has("agentId") && !index.meta.is_empty() {
            problems.damaged(path, "the list of the chat's messages is missing");
        }
        let mut messages = Messages::new(is_subagent, spill);
        messages.chat.set_time(meta.time("createdAt"));
        let mut add = |messages: &mut Messages, id: &str, json: &[u8]| {
            let position = Position {
                path: path.into(),
                within: Within::Row(format!("blob {id}")),
            };
            problems.check_memory(path, json.len())?;
            let mut report = |_, cause: &str| problems.damaged_record(&position, cause);
            if json.is_empty() {
                report(1, "the message is missing");
                return Ok(());
            }
            let document = Document::new(json, report);
            let record = document.fields();
            problems.add_verdict(&position, &record, messages.record(&record));
            Ok::<_, Problem>(())
        };
        let summaries = index.summary_messages();
        for (at, list) in index.lists().enumerate() {
            for id in ids(list, field::MESSAGE).filter(|it| !summaries.contains(it)) {
                add(&mut messages, &id, &blob(&connection, &id).map_err(failed)?)?;
            }
            if at < index.archives.len() {
                let summary = values(list, field::ARCHIVE_SUMMARY).next();
                let summary = String::from_utf8_lossy(summary.unwrap_or_default());
                messages.chat.notice(compaction_notice(&summary));
            }
        }
        for pending in values(&index.root, field::PENDING) {
            add(&mut messages, "of the root", pending)?;
        }
        for _ in summaries {
            problems.leave_out_file(path, Rule::Duplicate);
        }

        let sidecar = self.sidecar.as_ref().and_then(|it| it.text(problems));
        let sidecar = Object::leading(sidecar.as_deref().unwrap_or_default());
        let workspace = values(&index.root, field::WORKSPACE_URI).next();
        let workspace = workspace.map(|it| String::from_utf8_lossy(it).into_owned());
        let title = meta.text("name").filter(|it| it != "New Agent");
        let facts = Facts {
            started_at: meta.time("createdAt"),
            title: title.map(|it| (it, TitleSource::Agent)),
            folder: (sidecar.text("cwd").or(workspace)).or(messages.folder.take()),
            ..Facts::default()
        };
        let mut history = messages.finish();
        // Replies have no times.
        let updated = sidecar.time("updatedAtMs");
        let updated = updated.unwrap_or(self.database.with_log().modified_at());
        history.last_activity = history.last_activity.map(|it| it.max(updated));
        Ok((facts, history))
    }

    /// Keeps only the blobs that are read. The others repeat them for every step of the chat.
    pub(super) fn originals(&self, originals: &mut Originals<'_>) {
        let path = self.database.path();
        let index = match snapshot(path).and_then(|it| Index::load(&it)) {
            Ok(index) => index,
            Err(error) => return originals.problems.unreadable(path, error),
        };
        let mut keys = BTreeSet::from([META_KEY.to_owned()]);
        keys.extend(Object::leading(&index.meta).text("latestRootBlobId"));
        keys.extend(ids(&index.root, field::ARCHIVE));
        keys.extend(index.lists().flat_map(|it| ids(it, field::MESSAGE)));
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();

        let Some(name) = relative_name(path, &self.home) else {
            let cause = "its path cannot be stored, so no original is kept";
            return originals.problems.damaged(path, cause);
        };
        originals.add_rows(
            &name,
            path,
            &[("meta", "key = ?"), ("blobs", "id = ?")],
            &keys,
        );
        // The file's time is the only record of when the chat was last active.
        if let Some(copy) = originals.files.last_mut().filter(|it| it.role == name) {
            copy.info.modified = self.database.with_log().modified_nanos();
        }
        if let Some(sidecar) = &self.sidecar {
            let base = Base {
                path: &self.home,
                depth: 0,
            };
            originals.add_transcript(Some(base), sidecar, false);
        }
    }
}

impl Index {
    fn load(connection: &Connection) -> rusqlite::Result<Self> {
        let mut index = Self::default();
        let sql = "SELECT coalesce(unhex(value), value) AS json FROM meta WHERE key = ?";
        each_row(connection, "meta", sql, [META_KEY], |row| {
            index.meta = text(row, "json").unwrap_or_default();
        })?;
        let root = Object::leading(&index.meta).text("latestRootBlobId");
        index.root = blob(connection, &root.unwrap_or_default())?;
        let archives = ids(&index.root, field::ARCHIVE).map(|id| blob(connection, &id));
        index.archives = archives.collect::<Result<_, _>>()?;
        Ok(index)
    }

    /// The blobs that list messages, oldest first.
    fn lists(&self) -> impl Iterator<Item = &[u8]> {
        self.archives.iter().chain([&self.root]).map(Vec::as_slice)
    }

    /// The ids of the messages that give the model a summary.
    fn summary_messages(&self) -> HashSet<String> {
        let archives = self.archives.iter();
        archives
            .flat_map(|it| ids(it, field::ARCHIVE_SUMMARY_MESSAGE))
            .collect()
    }
}

/// A blob's content, which is empty if the blob is missing.
fn blob(connection: &Connection, id: &str) -> rusqlite::Result<Vec<u8>> {
    let mut data = Vec::new();
    let sql = "SELECT data FROM blobs WHERE id = ?";
    each_row(connection, "blobs", sql, [id], |row| {
        data = bytes(row, "data").unwrap_or_default().to_vec();
    })?;
    Ok(data)
}

/// The values of a field as blob ids, which are hexadecimal.
fn ids(message: &[u8], field: u64) -> impl Iterator<Item = String> {
    values(message, field).map(|hash| {
        hash.iter().fold(String::new(), |mut id, byte| {
            let _never_fails = write!(id, "{byte:02x}");
            id
        })
    })
}

/// The values of a length-delimited field in a Protocol Buffers message, up to any damage.
fn values(mut message: &[u8], field: u64) -> impl Iterator<Item = &[u8]> {
    let fields = iter::from_fn(move || {
        let tag = varint(&mut message)?;
        let length = match tag & 7 {
            0 => varint(&mut message).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut message)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        Some((tag, message.split_off(..length)?))
    });
    fields.filter_map(move |(tag, value)| (tag == field << 3 | 2).then_some(value))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|it| it & 0x80 == 0)?;
    let digits = bytes.split_off(..=last)?.iter().rev();
    Some(digits.fold(0, |number, it| number << 7 | u64::from(it & 0x7f)))
}
