//! The readers, through whole imports.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use chatalog::{
    Chatalog, Conversation, ExportFormat, ExportOptions, ImportOptions, ListQuery, SearchQuery,
    SessionLink, Turn, UsageQuery,
};

use super::corpus::{self, Files};
use super::mutator::{Mutator, vocabulary};
use super::rows::{columns_of, damage_rows};
use super::{Case, assert_same};
use crate::effort::seeds;
use crate::importing::accounting::account_for;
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
    let intact = account_for(&layouts[0]).await;
    assert!(intact.shown > 0 || is_database && intact.marked == 0);
    // A long run reports all of these at its end, so that one does not hide the later cases.
    let mut dropped = intact.dropped;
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
        let damaged = account_for(&files(&sandbox.home())).await;
        dropped.extend(
            damaged
                .dropped
                .iter()
                .map(|it| format!("seed {seed}: {it}")),
        );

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
        store
            .search(SearchQuery::new("the").everything())
            .await
            .unwrap();
        assert_eq!(store.usage(UsageQuery::new()).await.unwrap().problems, []);
        if let Some(any) = mutator.rng.choice(&stored) {
            sandbox.ok(&["show", "--full", &any.session.session.to_string()]);
            pass_on(&store, &any.session.open_link).await;
        }
    }
    assert!(
        dropped.is_empty(),
        "dropped in silence:\n{}",
        dropped.join("\n")
    );
}

/// Makes a brief and a web page of a session.
async fn pass_on(store: &Chatalog, link: &SessionLink) {
    assert!(store.chat(link).brief().await.unwrap().len() <= 32_000);
    let options = ExportOptions::new(ExportFormat::Html).redact();
    let (mut export, mut page) = (store.export(link, options).await.unwrap(), String::new());
    while let Some(piece) = export.next_piece().await.unwrap() {
        page += &piece;
    }
    assert!(page.trim_end().ends_with("</html>") && !page.contains("<a></a>"));
}

fn write_damaged(sandbox: &Sandbox, layout: &Files, mutator: &mut Mutator<'_>) {
    let lines = layout
        .values()
        .flat_map(|it| it.split(|byte| *byte == b'\n'));
    let donors: Vec<_> = lines.collect();
    for (path, content) in layout {
        let is_log = path.extension().is_some_and(|it| it == "jsonl");
        if let Some(columns) = columns_of(path) {
            damage_rows(&sandbox.write(path, content), columns, 99, mutator);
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

pub(super) async fn read_all(store: &Chatalog) -> Vec<Conversation> {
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
