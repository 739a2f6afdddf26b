//! Reads drafts, reviewed files, file edits, and the turns that VS Code answered without an agent.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use chatalog_domain::legacy::{ForeignItem, ForeignSession, LocalTurn, ProfileLink};
use chatalog_domain::{
    ChatId, FileEditSummary, Item, ItemValue, Message, Problem, ReviewedFile, Turn, TurnId,
    TurnState, limits,
};
use chatalog_sqlite_support::Result;
use rusqlite::Connection;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::peers::Peer;
use crate::tables;

/// Reads the items in a session's databases. Read the peers' databases first, because the session's
/// database also holds rows that belong to peers.
pub(crate) struct ItemReader<'a> {
    seen: &'a BTreeMap<String, String>,
    peers: &'a [Peer],
    /// Maps VS Code's turn id to the turn's chat and to its id in the transcript.
    turns: HashMap<String, (ChatId, TurnId)>,
}

/// The state of reading one database.
struct DatabaseRead<'a> {
    view: &'a Connection,
    path: &'a Path,
    chat: &'a ChatId,
    found: &'a mut ForeignSession,
}

impl<'a> ItemReader<'a> {
    pub(crate) fn new(seen: &'a BTreeMap<String, String>, peers: &'a [Peer]) -> Self {
        Self {
            seen,
            peers,
            turns: HashMap::new(),
        }
    }

    /// Adds the items in one database to `found`, including those that were read before an error.
    pub(crate) fn read(
        &mut self,
        view: &Connection,
        path: &Path,
        chat: &ChatId,
        found: &mut ForeignSession,
    ) -> Result<()> {
        for row in tables::rows(view, "turns", "", [])? {
            let id = row["id"].as_str().unwrap_or_default();
            let first = (chat.clone(), TurnId::new(id));
            let known = self.turns.entry(id.to_owned()).or_insert(first);
            if let Some(event) = row["event_id"].as_str() {
                known.1 = TurnId::new(event);
            }
        }
        let mut reading = DatabaseRead {
            view,
            path,
            chat,
            found,
        };
        self.drafts_and_reviews(&mut reading)?;
        self.file_edits(&mut reading)?;
        self.local_turns(&mut reading)
    }

    fn drafts_and_reviews(&self, reading: &mut DatabaseRead<'_>) -> Result<()> {
        for row in tables::rows(reading.view, "chat_drafts", "", [])? {
            let Some(chat) = self.chat_of(&row) else {
                continue;
            };
            let draft = reading.message(&tables::parse(row["draft"].as_str()));
            let item = draft.and_then(|it| it.to_item([None, None]).ok());
            let changed = self.changed_item(reading, "a draft", chat, item);
            reading.found.items.extend(changed);
        }
        // If several versions of a file were reviewed, the last one wins.
        let rows = tables::rows(reading.view, "reviewed_files", "ORDER BY rowid", [])?;
        let files: BTreeMap<_, _> = rows
            .iter()
            .map(|row| (row["uri"].as_str(), row["nonce"].as_str()))
            .collect();
        for (path, version) in files {
            let file = path.and_then(|path| Some(ReviewedFile::new(path, version?)));
            let item = file.and_then(|it| it.to_item([None, None]).ok());
            let changed = self.changed_item(reading, "a reviewed file", reading.chat.clone(), item);
            reading.found.items.extend(changed);
        }
        Ok(())
    }

    /// File contents are loaded only for new or changed edits.
    fn file_edits(&self, reading: &mut DatabaseRead<'_>) -> Result<()> {
        let columns = tables::columns(reading.view, "file_edits")?;
        if columns.is_empty() {
            return Ok(());
        }
        let kind = if columns.iter().any(|it| it == "edit_type") {
            "edit_type"
        } else {
            "'edit'"
        };
        let sql = format!(
            "SELECT rowid AS id, turn_id, tool_call_id, file_path, added_lines, removed_lines,
                {kind} AS kind,
                max(coalesce(length(before_content), 0), coalesce(length(after_content), 0)) AS size
             FROM file_edits ORDER BY rowid"
        );
        for row in tables::select(reading.view, &sql, [])? {
            let (chat, turn) = self.turn(row["turn_id"].as_str().unwrap_or_default(), reading.chat);
            let lines = |column| row[column].as_u64().unwrap_or(0);
            let summary: Option<FileEditSummary> = decode(&json!({
                "turn": turn, "toolCall": row["tool_call_id"],
                "file": {"path": row["file_path"], "additions": lines("added_lines"), "deletions": lines("removed_lines")},
            }));
            let item = summary.and_then(|it| it.to_item([None, None]).ok());
            let item = item.filter(|_| lines("size") <= limits::RECORD_BYTES as u64);
            let Some(mut changed) = self.changed_item(reading, "a file edit", chat, item) else {
                continue;
            };
            let sql = "SELECT CAST(before_content AS BLOB), CAST(after_content AS BLOB) FROM file_edits WHERE rowid = ?";
            let mut select = reading.view.prepare(sql)?;
            let (before, after): (Option<Vec<u8>>, Option<Vec<u8>>) =
                select.query_row([row["id"].as_i64()], |it| it.try_into())?;
            changed.item.contents = [
                before.filter(|_| row["kind"] != "create"),
                after.filter(|_| row["kind"] != "delete"),
            ];
            reading.found.items.push(changed);
        }
        Ok(())
    }

    fn local_turns(&self, reading: &mut DatabaseRead<'_>) -> Result<()> {
        for row in tables::rows(reading.view, "local_turns", "ORDER BY seq", [])? {
            let Some(chat) = self.chat_of(&row) else {
                continue;
            };
            let turn = reading.turn(&row);
            let Some(turn) = reading.require("a turn of the host's own", turn) else {
                continue;
            };
            let anchor = row["anchor_turn_id"].as_str();
            let anchor = anchor.map(|id| self.turn(id, &chat).1);
            let local = LocalTurn { chat, anchor, turn };
            reading.found.local_turns.push(local);
        }
        Ok(())
    }

    fn turn(&self, id: &str, otherwise: &ChatId) -> (ChatId, TurnId) {
        let known = self.turns.get(id).cloned();
        known.unwrap_or_else(|| (otherwise.clone(), TurnId::new(id)))
    }

    /// The chat that a row belongs to, or `None` if that chat was removed.
    fn chat_of(&self, row: &Value) -> Option<ChatId> {
        let uri = row["chat_uri"].as_str()?;
        let peer = self.peers.iter().find(|peer| peer.uri() == uri);
        let default = || Some(crate::names::chat(uri)?.0).filter(ChatId::is_default);
        peer.map(|peer| peer.id.clone()).or_else(default)
    }

    /// Records that an item exists, or reports it as malformed. Returns the item if it differs from
    /// the version that was last imported.
    fn changed_item(
        &self,
        reading: &mut DatabaseRead<'_>,
        what: &str,
        chat: ChatId,
        item: Option<Item>,
    ) -> Option<ForeignItem> {
        let item = reading.require(what, item)?;
        let label = ForeignItem::label(&chat, &item.key);
        let is_changed = self.seen.get(&label) != Some(&ProfileLink::mark(&item.json));
        (reading.found.labels.insert(label) && is_changed).then_some(ForeignItem { chat, item })
    }
}

impl DatabaseRead<'_> {
    fn require<T>(&mut self, what: &str, value: Option<T>) -> Option<T> {
        if value.is_none() {
            let cause = format!("{what} is malformed or too large, and left out");
            self.found.problems.push(Problem::new(self.path, cause));
        }
        value
    }

    fn decode_each<T: DeserializeOwned>(&mut self, what: &str, list: &Value) -> Vec<T> {
        let list = list.as_array().into_iter().flatten();
        list.filter_map(|it| self.require(what, decode(it)))
            .collect()
    }

    fn message(&mut self, theirs: &Value) -> Option<Message> {
        let mut message = Message::user(theirs["text"].as_str()?);
        message.origin = decode(&theirs["origin"]).unwrap_or(message.origin);
        message.attachments = self.decode_each("an attachment", &theirs["attachments"]);
        Some(message)
    }

    fn turn(&mut self, row: &Value) -> Option<Turn> {
        let theirs = tables::parse(row["payload"].as_str());
        let message = self.message(theirs.get("message").unwrap_or(&theirs["userMessage"]))?;
        let mut turn = Turn::new(TurnId::new(row["turn_id"].as_str()?), message);
        turn.state = decode(&theirs["state"]).unwrap_or(TurnState::Complete);
        turn.started_at = decode(&theirs["startedAt"]);
        turn.duration = theirs["duration"].as_u64();
        turn.response_parts = self.decode_each("a part of a turn", &theirs["responseParts"]);
        turn.close();
        Some(turn)
    }
}

fn decode<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}
