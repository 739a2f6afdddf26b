//! The readers, through whole imports.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use chatalog::{Chatalog, Conversation, ImportOptions, ListQuery, SearchQuery, Turn};
use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use super::corpus::{self, Files};
use super::mutator::{Mutator, vocabulary};
use super::{Case, assert_same};
use crate::effort::seeds;
use crate::importing::accounting::assert_accounted_for;
use crate::safety::open;
use crate::sandbox::{Sandbox, files};

/// A case damages all of an agent's recordings, once or twice over.
const CASES: u64 = 4;

async fn fuzz(reader: &str, folder: &str, older: fn(&Path, &[u8]) -> Files) {
    let code = [&format!("providers/{reader}"), "build"]
        .map(|it| format!("adapters-transcripts/src/{it}"));
    let (words, recorded) = (vocabulary(&[&code[0], &code[1]]), corpus::recorded(folder));
    let older = recorded
        .iter()
        .flat_map(|(path, content)| older(path, content));
    let layouts = [older.collect(), recorded.clone(), recorded];
    let is_database = layouts[0].keys().any(|it| columns_of(it).is_some());
    let (marked, shown) = assert_accounted_for(&layouts[0]).await;
    assert!(shown > 0 || is_database && marked == 0);
    for seed in seeds(CASES) {
        let (_case, mut mutator) = (Case(seed), Mutator::new(seed, &words));
        let (sandbox, layout) = (Sandbox::new(), &layouts[usize::try_from(seed % 3).unwrap()]);
        let store = open(&sandbox).await;
        // A second version of each file has to be joined with what is stored of the first.
        for version in mutator.rng.u64(0..=1)..=1 {
            write_damaged(&sandbox, layout, &mut mutator);
            set_times(&sandbox, layout, Duration::from_secs(version));
            import(&store).await;
        }
        assert_accounted_for(&files(&sandbox.home())).await;

        let stored = read_all(&store).await;
        assert_eq!(import(&store).await, 0, "a second import changed something");
        // Nor does one that has to read every file again.
        set_times(&sandbox, layout, Duration::from_micros(1_000_001));
        import(&store).await;
        let again = read_all(&store).await;
        assert_eq!(stored.len(), again.len());
        for (stored, again) in stored.iter().zip(&again) {
            assert_same(&stored.chats, &again.chats);
        }
        assert_eq!(store.doctor().await.unwrap().findings, []);
        store.search(SearchQuery::new("the")).await.unwrap();
        if let Some(any) = mutator.rng.choice(&stored) {
            sandbox.ok(&["show", "--full", &any.session.session.to_string()]);
        }
    }
}

fn write_damaged(sandbox: &Sandbox, layout: &Files, mutator: &mut Mutator<'_>) {
    let lines = layout
        .values()
        .flat_map(|it| it.split(|byte| *byte == b'\n'));
    let donors: Vec<_> = lines.collect();
    for (path, content) in layout {
        let is_log = path.extension().is_some_and(|it| it == "jsonl");
        if let Some(columns) = columns_of(path) {
            damage_rows(&sandbox.write(path, content), columns, mutator);
        } else if is_log {
            sandbox.write(path, mutator.lines(content, &donors));
        } else {
            let mut content = content.clone();
            for _ in 0..*mutator.pick(&[0, 0, 1, 4]) {
                let donor = *mutator.pick(&donors);
                content = mutator.json(&content, donor);
            }
            sandbox.write(path, content);
        }
    }
}

/// Each table, with the columns to damage. One that is named more often is damaged more often.
type Columns = &'static [(&'static str, &'static [&'static str])];

#[rustfmt::skip]
const OPENCODE_COLUMNS: Columns = &[
    ("session", &["id", "parent_id", "directory", "title", "revert", "time_created", "time_archived"]),
    ("message", &["id", "session_id", "time_created", "data", "data", "data", "data"]),
    ("part", &["id", "message_id", "session_id", "data", "data", "data", "data", "data"]),
];

#[rustfmt::skip]
const CRUSH_COLUMNS: Columns = &[
    ("sessions", &["id", "parent_session_id", "title", "created_at", "prompt_tokens", "summary_message_id"]),
    ("messages", &["id", "session_id", "role", "created_at", "is_summary_message", "parts", "parts", "parts", "parts"]),
];

/// `None` if the file is not a database.
fn columns_of(path: &Path) -> Option<Columns> {
    Some(match path.file_name()?.to_str()? {
        "opencode.db" | "kilo.db" => OPENCODE_COLUMNS,
        "crush.db" => CRUSH_COLUMNS,
        "state.vscdb" => &[("cursorDiskKV", &["key", "value", "value", "value"])],
        "store.db" => &[("meta", &["value"]), ("blobs", &["id", "data", "data"])],
        _ => return None,
    })
}

fn damage_rows(path: &Path, tables: Columns, mutator: &mut Mutator<'_>) {
    let database = Connection::open(path).unwrap();
    let setup = "PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF";
    database.execute_batch(setup).unwrap();
    // An index on a member of the JSON would refuse damaged JSON.
    let on_json = "SELECT group_concat('DROP INDEX ' || name, ';') FROM sqlite_schema WHERE type = 'index' AND sql LIKE '%json%'";
    let drops: Option<String> = database.query_row(on_json, [], |row| row.get(0)).unwrap();
    database.execute_batch(&drops.unwrap_or_default()).unwrap();
    for _ in 0..mutator.rng.u8(1..100) {
        let (table, columns) = mutator.pick(tables);
        let column = *mutator.pick(columns);
        let cells = |column: &str| {
            let sql = format!("SELECT rowid, CAST(ifnull({column}, '') AS BLOB) FROM {table}");
            let mut select = database.prepare(&sql).unwrap();
            let cells = select.query_map([], |row| <(i64, Vec<u8>)>::try_from(row));
            cells.unwrap().map(Result::unwrap).collect::<Vec<_>>()
        };
        // A parent is any session, which makes cycles.
        let (own, others) = (
            cells(column),
            cells(if column.starts_with("parent_") {
                "id"
            } else {
                column
            }),
        );
        let ((row, old), (_, other)) = (mutator.pick(&own), mutator.pick(&others));
        let text = |bytes: &[u8]| Cell::Text(String::from_utf8_lossy(bytes).into_owned());
        let new = match mutator
            .rng
            .u8(..if ["data", "parts", "value"].contains(&column) {
                20
            } else {
                5
            }) {
            0 => Cell::Integer(*mutator.pick(&[0, -1, i64::MAX, i64::MIN])),
            1 => Cell::Blob(mutator.json(old, other)),
            2 | 3 => text(other),
            _ => text(&mutator.json(old, other)),
        };
        let sql = format!("UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?");
        database.execute(&sql, (new, row)).unwrap();
    }
}

/// A file's time can become its session's, and must not depend on when the test runs.
fn set_times(sandbox: &Sandbox, layout: &Files, offset: Duration) {
    for path in layout.keys() {
        let file = File::open(sandbox.home().join(path)).unwrap();
        (file.set_modified(UNIX_EPOCH + Duration::from_hours(480_000) + offset)).unwrap();
    }
}

/// How many sessions it added or updated.
async fn import(store: &Chatalog) -> usize {
    let report = store.import(ImportOptions::new()).await.unwrap();
    for problem in report.problems {
        // That is what becomes of a reader's panic.
        assert!(!problem.message.contains("unexpectedly"), "{problem:?}");
    }
    report.added + report.updated
}

async fn read_all(store: &Chatalog) -> Vec<Conversation> {
    let mut query = ListQuery::new().all();
    query.filter.include_archived = true;
    let (mut rows, mut all) = (store.list(query).await.unwrap().sessions, Vec::new());
    rows.sort_by(|a, b| a.session.cmp(&b.session));
    for row in rows {
        let link = store.resolve(&row.open_link.to_string()).await.unwrap();
        let conversation = store.conversation(&link).await.unwrap();
        assert_eq!(
            (&conversation.session, &*conversation.unreadable_chats),
            (&row, &[][..])
        );
        assert!(conversation.markdown().to_string().starts_with("# "));
        for turn in conversation.chats.iter().flat_map(|chat| &chat.turns) {
            let json = serde_json::to_string(turn).unwrap();
            assert_eq!(serde_json::from_str::<Turn>(&json).unwrap(), *turn);
        }
        all.push(conversation);
    }
    all
}

#[tokio::test]
async fn claude() {
    fuzz("claude", ".claude", corpus::older_claude).await;
}

#[tokio::test]
async fn codex() {
    fuzz("codex", ".codex", corpus::older_codex).await;
}

#[tokio::test]
async fn copilot() {
    fuzz("copilot", ".copilot", corpus::older_copilot).await;
}

#[tokio::test]
async fn gemini() {
    fuzz("gemini", ".gemini", corpus::older_gemini).await;
}

#[tokio::test]
async fn opencode() {
    fuzz("opencode", ".local/share/opencode", corpus::older_opencode).await;
}

#[tokio::test]
async fn kilo() {
    fuzz("opencode", ".local/share/kilo", corpus::unchanged).await;
}

#[tokio::test]
async fn pi() {
    fuzz("pi", ".pi", corpus::unchanged).await;
}

#[tokio::test]
async fn qwen() {
    fuzz("qwen", ".qwen", corpus::unchanged).await;
}

#[tokio::test]
async fn cline() {
    fuzz("cline", ".cline", corpus::unchanged).await;
}

#[tokio::test]
async fn droid() {
    fuzz("droid", ".factory", corpus::unchanged).await;
}

#[tokio::test]
async fn kimi() {
    fuzz("kimi", ".kimi", corpus::unchanged).await;
}

#[tokio::test]
async fn vibe() {
    fuzz("vibe", ".vibe", corpus::unchanged).await;
}

#[tokio::test]
async fn crush() {
    fuzz("crush", ".local/share/crush", corpus::unchanged).await;
}

#[tokio::test]
async fn vscodechat() {
    fuzz("vscodechat", ".config/Code", corpus::unchanged).await;
}

#[tokio::test]
async fn cursor_editor() {
    fuzz("cursor", ".config/Cursor", corpus::unchanged).await;
}

#[tokio::test]
async fn cursor_command_line() {
    fuzz("cursor", ".cursor", corpus::unchanged).await;
}
