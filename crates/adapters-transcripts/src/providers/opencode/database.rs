//! Reads `opencode.db`, or `opencode-<channel>.db`, and Kilo's databases of the same form.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{Problem, Timestamp, limits};
use rusqlite::{Connection, Row};

use super::listing::{Identity, ListedSession};
use super::stored::{Entity, Message, Session, Stored};
use crate::digest::digest;
use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::{Position, ReadProblems, Within};
use crate::scan::database::{Database, bytes, each_row, row_digest, snapshot, text};
use crate::scan::files;

/// OpenCode 2 uses `session_v2`, and leaves `session` in place when it migrates.
const SESSION_TABLES: [&str; 2] = ["session", "session_v2"];

/// The table in which OpenCode 2 queues messages.
const INBOX: &str = "session_inbox";

/// The tables with a session's rows, and the condition that selects those.
pub(super) const TABLES: [(&str, &str); 7] = [
    (SESSION_TABLES[0], "id = ?"),
    (SESSION_TABLES[1], "id = ?"),
    ("message", "session_id = ?"),
    ("part", "session_id = ?"),
    ("session_message", "session_id = ?"),
    ("session_part", "session_id = ?"),
    (INBOX, "session_id = ?"),
];

/// Finds the databases in `root`, followed by the one that the user has `named`.
pub(super) fn find_all(
    root: &Path,
    named: Option<&Path>,
    problems: &mut ReadProblems,
) -> Vec<Database> {
    let entries = files::list(root, problems).into_iter();
    let paths = entries
        .filter(|it| is_database(&it.name))
        .map(|it| it.path());
    let mut found = Vec::<Database>::new();
    for path in paths.chain(named.map(Path::to_owned)) {
        if !found.iter().any(|it| files::is_same(it.path(), &path)) {
            found.extend(Database::find(path, problems));
        }
    }
    found
}

/// The source id for a database's cached listing. Outside the data folder, the file name alone is not unique.
pub(super) fn id(database: &Database, root: &Path) -> String {
    match database
        .path()
        .strip_prefix(root)
        .ok()
        .and_then(Path::to_str)
    {
        Some(name) if is_database(name) && database.path().parent() == Some(root) => {
            name.to_owned()
        }
        _ => database.id(),
    }
}

pub(super) fn is_database(name: &str) -> bool {
    let stem = name.strip_suffix(".db");
    let product = stem.and_then(|it| it.split('-').next());
    matches!(product, Some("opencode" | "kilo"))
}

/// Loads a session into `stored`. Fails only if the database cannot be opened, or memory runs out.
pub(super) fn load(
    path: &Path,
    id: &str,
    stored: &mut Stored,
    problems: &mut ReadProblems,
) -> Result<(), Problem> {
    let connection = snapshot(path).map_err(|error| Problem::new(path, error))?;
    let mut memory = Ok(());
    if let Err(error) = load_rows(&connection, path, id, stored, problems, &mut memory) {
        problems.unreadable(path, error);
    }
    memory
}

/// Lists the sessions with their digests. A session's row does not change with every message, so
/// the digest also covers the message rows.
pub(super) fn list(
    connection: &Connection,
    sessions: &mut BTreeMap<String, ListedSession>,
) -> rusqlite::Result<()> {
    for table in SESSION_TABLES {
        let sql = format!("SELECT * FROM {table}");
        each_row(connection, table, &sql, [], |row| {
            let (id, parent) = (text(row, "id").unwrap_or_default(), text(row, "parent_id"));
            sessions.insert(id.clone(), (Identity { id, parent }, row_digest(row)));
        })?;
    }
    for (table, _) in &TABLES[SESSION_TABLES.len()..] {
        let (time, data) = changing_columns(table);
        let sql = format!(
            "SELECT session_id, count(*), total({time}), total(octet_length({data}))
             FROM {table} GROUP BY session_id"
        );
        each_row(connection, table, &sql, [], |row| {
            let id = text(row, "session_id").unwrap_or_default();
            // List the session even if its own row is damaged or missing.
            let session = sessions.entry(id.clone());
            let (_, version) = session.or_insert((Identity { id, parent: None }, 0));
            *version = digest(&(*version, row_digest(row)));
        })?;
    }
    Ok(())
}

fn load_rows(
    connection: &Connection,
    path: &Path,
    session: &str,
    stored: &mut Stored,
    problems: &mut ReadProblems,
    memory: &mut Result<(), Problem>,
) -> rusqlite::Result<()> {
    for table in SESSION_TABLES {
        let sql = format!("SELECT * FROM {table} WHERE id = ?");
        each_row(connection, table, &sql, [session], |row| {
            let revert = text(row, "revert").unwrap_or_default();
            stored.session = Session {
                title: text(row, "title"),
                directory: text(row, "directory"),
                created: time(row, "time_created"),
                is_archived: time(row, "time_archived").is_some(),
                reverted_from: Object::leading(&revert).text("messageID"),
            };
        })?;
    }

    let (path, spill): (Arc<Path>, _) = (path.into(), stored.spill.clone());
    let mut each = |table, columns, order, visit: &mut dyn FnMut(&Row<'_>, String, Entity)| {
        let (_, data) = changing_columns(table);
        let sql = format!(
            "SELECT {columns}, time_created, iif(octet_length({data}) <= {}, {data}, NULL) AS data
             FROM {table} WHERE session_id = ? {order}",
            limits::RECORD_BYTES
        );
        each_row(connection, table, &sql, [session], |row| {
            if memory.is_ok() {
                *memory = problems.check_memory(&path, bytes(row, "data").map_or(0, <[u8]>::len));
            }
            if memory.is_err() {
                return;
            }
            let id = text(row, "id").unwrap_or_default();
            let position = Position {
                path: Arc::clone(&path),
                within: Within::Row(format!("{table} {id}")),
            };
            let mut report = |_, cause: &str| problems.damaged_record(&position, cause);
            let data = bytes(row, "data").unwrap_or_default();
            if data.is_empty() {
                report(1, "the record is over 64 MiB or missing, and was left out");
            }
            let data = Document::new(data, report);
            visit(row, id, Entity::new(data, position, &spill));
        })
    };
    each("message", "id", "", &mut |row, id, own| {
        let message = stored.messages.entry(id).or_default();
        (message.created, message.own) = (time(row, "time_created"), Some(own));
    })?;
    each("part", "id, message_id", "", &mut |row, id, part| {
        let message = text(row, "message_id").unwrap_or_default();
        let message = stored.messages.entry(message).or_default();
        message.created = message.created.or(time(row, "time_created"));
        message.put_part(id, part);
    })?;

    let has_sequence = "SELECT 1 FROM pragma_table_info('session_message') WHERE name = 'seq'";
    let order = if connection.prepare(has_sequence)?.exists([])? {
        "ORDER BY seq, time_created, id"
    } else {
        "ORDER BY time_created, id"
    };
    let mut entries = Vec::new();
    each("session_message", "id, type", order, &mut |row, id, own| {
        let message = Message::new(time(row, "time_created"), own);
        entries.push((id, text(row, "type").unwrap_or_default(), message));
    })?;
    let columns = "message_id, printf('%s/%08d', message_id, ordinal) AS id";
    each("session_part", columns, "", &mut |row, id, part| {
        let message = text(row, "message_id").unwrap_or_default();
        if let Some((.., message)) = entries.iter_mut().rfind(|it| it.0 == message) {
            message.put_part(id, part);
        }
    })?;
    if !entries.is_empty() {
        stored.entries = entries;
    }
    let order = "ORDER BY enqueued_seq";
    each(INBOX, "id, type", order, &mut |row, _, item| {
        (stored.inbox).push((text(row, "type").unwrap_or_default(), item));
    })
}

/// The names of a table's modification time column and JSON column.
fn changing_columns(table: &str) -> (&'static str, &'static str) {
    match table {
        INBOX => ("time_created", "payload"),
        _ => ("time_updated", "data"),
    }
}

fn time(row: &Row<'_>, column: &str) -> Option<Timestamp> {
    let millis = row.get(column).ok().filter(|millis| *millis > 0);
    millis.map(Timestamp::from_millis)
}
