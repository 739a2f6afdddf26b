mod changing;
mod parsing;
mod reading;

use std::io;
use std::process::ExitCode;

use chatalog::{
    Activity, ChatKind, Chatalog, FolderUri, ListQuery, Problem, ProviderId, StatusName,
    StoreError, StoreErrorKind, ToolCall, ToolCallId, ToolContent, TurnState,
};
use chatalog_domain::{ChatEntry, Layer, SessionRecord, StorageId, Title, keys};
use chatalog_ports::testing::{self, MemoryStore, MockTranscriptSource, Mocks};
use chatalog_ports::{Discovery, Location, LockWait, Ports};
use clap::Parser;
use insta::assert_snapshot;

use super::*;
use crate::console::Screen;
use crate::error::Failure;
use crate::view::text::width;

fn terminal(columns: usize) -> Screen {
    Screen {
        width: Some(columns),
        ..Screen::default()
    }
}

/// Runs a command line over `ports`, and returns its stdout, its stderr and its exit status.
async fn output(ports: Ports, line: &str, screen: Screen) -> (String, String, ExitCode) {
    let args = Cli::try_parse_from(format!("chatalog {line}").split_whitespace()).unwrap();
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let mut console = Console {
        screen,
        json: args.json,
        ..Console::piped(&mut out, &mut err)
    };
    let context = Context {
        store: Chatalog::from_ports(&ports),
        data_dir: "/data".into(),
        database: None,
        now: testing::now(),
    };
    let result = Box::pin(run(&context, args, &mut console)).await;
    let status = result.map_or_else(
        |failure| failure.report(&mut console),
        |()| ExitCode::SUCCESS,
    );
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (text(out), text(err), status)
}

fn session(uri: &str, title: &str) -> SessionRecord {
    let mut record = testing::record(uri, title);
    let folders = vec![FolderUri::parse("/srv/shop").unwrap()];
    (record
        .metadata
        .set(Layer::Imported, &keys::WORKING_DIRECTORIES, &folders))
    .unwrap();
    record
}

fn listing(records: &[SessionRecord]) -> Ports {
    MemoryStore::with(records).ports()
}

fn two_sessions() -> Ports {
    let mut failed = session(
        "copilotcli:/1111-22222222",
        "レジに進む: \u{1b}[2J the checkout button in every language",
    );
    failed.default_chat.activity = Activity::Error;
    failed.envelope.modified_at = "2026-03-10T09:59:00Z".parse().unwrap();
    listing(&[session("claude:/aaaa-bbbbbbbb", "Fix the basket"), failed])
}

/// Adds a source that finds no conversation, and these problems.
fn importing(mut ports: Ports, problems: Vec<Problem>) -> Ports {
    let mut source = MockTranscriptSource::new();
    source.expect_provider().returning(ProviderId::claude);
    source.expect_discover().return_once(|_| Discovery {
        locations: vec![Location {
            path: "/home/.claude".into(),
            exists: false,
        }],
        problems,
        ..Discovery::default()
    });
    ports.sources.push(std::sync::Arc::new(source));
    ports
}

/// A session whose one turn was interrupted after it had called a subagent.
fn showing() -> Ports {
    let mut record = session("claude:/main", "Audit");
    let uri = record.envelope.session.clone();
    let mut child = record.default_chat.clone();
    child.entry = ChatEntry::new(
        "subagent/x".parse().unwrap(),
        ChatKind::Subagent,
        StorageId::new("x"),
    );
    child.title = Title::shortened("Helper");

    let mut call = ToolCall::running(ToolCallId::new("1"), "Agent");
    call.invocation_message = "shipping".into();
    call.content = vec![
        ToolContent::text("The result"),
        ToolContent::subagent(uri.chat(&child.entry.id), "Helper"),
    ];
    call.complete(false);
    let mut turns = testing::turns(&["Audit the shipping rules, and say what \u{7} is wrong"]);
    turns[0].turn.push_reasoning("First\nSecond");
    turns[0].turn.push_tool_call(call);
    let content = "<task>\n<summary>It finished</summary>\n</task>".to_owned();
    (turns[0].turn.response_parts).push(chatalog::ResponsePart::notice(content));
    turns[0].turn.state = TurnState::Cancelled;

    record.chats.entries.push(child.entry.clone());
    let store = MemoryStore::with(&[record]);
    store.put_chat(child);
    store.put_turns("main", turns);
    store.put_turns("x", testing::turns(&["Look"]));
    store.ports()
}

#[tokio::test]
async fn the_plain_command_lists_what_is_stored_if_another_import_does_not_end() {
    let ports = two_sessions();
    let _held = ports
        .storage
        .import_cache
        .lock(LockWait::Full)
        .await
        .unwrap();
    let (table, warning, status) = output(ports, "", terminal(72)).await;
    assert_eq!((table.lines().count(), status), (3, ExitCode::SUCCESS));
    assert!(warning.contains("only what is stored"), "{warning}");
}

#[tokio::test]
async fn list_is_a_table_that_fits_the_terminal() {
    assert_snapshot!(output(two_sessions(), "list", terminal(72)).await.0, @r"
    ID        ACTIVE  AGENT    FOLDER  TITLE
    bbbbbbbb  2h ago  claude   shop    Fix the basket
    22222222  2h ago  copilot  shop    [error] レジに進む: ␛[2J the checkou…
    ");
    for columns in 12..90 {
        let (table, ..) = output(two_sessions(), "list", terminal(columns)).await;
        assert!(table.lines().all(|line| width(line) <= columns), "{table}");
    }
}

#[tokio::test]
async fn only_a_colour_terminal_gets_escapes_and_a_pipe_gets_whole_titles() {
    let (piped, ..) = output(two_sessions(), "list", Screen::default()).await;
    assert!(piped.contains("in every language") && !piped.contains('\u{1b}'));
    let colour = Screen {
        has_colour: true,
        ..terminal(80)
    };
    let (coloured, ..) = output(two_sessions(), "list", colour).await;
    assert!(coloured.contains("\u{1b}[0m") && !coloured.contains("\u{1b}[2J"));
}

#[tokio::test]
async fn every_flag_reaches_the_catalog() {
    let mut expected = (ListQuery::new().limit(8).include_archived())
        .provider(ProviderId::copilot())
        .provider(ProviderId::codex())
        .workspace(FolderUri::parse("/no/such/folder").unwrap())
        .status(StatusName::Activity(Activity::Error))
        .unread()
        .with_changes()
        .with_pull_request()
        .created_after("2026-01-01T00:00:00Z".parse().unwrap())
        .created_before("2026-03-09T12:00:00Z".parse().unwrap())
        .modified_since("2026-03-03T12:00:00Z".parse().unwrap());
    expected.latest_plausible = Some(testing::now().latest_plausible());
    let (mut mocks, entry) = (Mocks::default(), testing::entry(&session("a:/b", "c")));
    mocks.expect_no_dirty_rows();
    (mocks.catalog.expect_page().once())
        .withf(move |query| *query == expected)
        .return_once(|_| Ok(vec![entry]));
    let line = "list -n 7 --include-archived --provider copilot,codex --workspace /no/such/folder/ \
        --status error --unread --with-changes --with-pull-request \
        --created-after 2026-01-01T00:00:00Z --created-before 1d --since 1w";
    assert_eq!(
        output(mocks.into_ports(), line, Screen::default()).await.2,
        ExitCode::SUCCESS
    );
}

#[tokio::test]
async fn the_next_page_is_offered_beside_the_table_or_within_the_json() {
    let (json, stderr, _) = output(two_sessions(), "list -n 1 --json", Screen::default()).await;
    let page: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        (page["sessions"].as_array().unwrap().len(), &*stderr),
        (1, "")
    );
    let (_, stderr, _) = output(two_sessions(), "list -n 1", Screen::default()).await;
    assert!(stderr.contains(&format!(
        "--cursor {}",
        page["nextCursor"].as_str().unwrap()
    )));
}

#[tokio::test]
async fn an_empty_result_says_where_it_looked() {
    let (out, ..) = output(listing(&[]), "list", Screen::default()).await;
    assert!(out.starts_with("No sessions in /data yet."), "{out}");
    let (_, err, _) = output(listing(&[]), "list --provider cladue", Screen::default()).await;
    assert!(err.contains("`cladue` is not one of"), "{err}");
    for line in ["", "import"] {
        let (out, ..) = output(importing(listing(&[]), vec![]), line, Screen::default()).await;
        assert!(
            out.contains("  claude /home/.claude (does not exist)"),
            "{out}"
        );
    }
    let (out, err, _) = output(importing(listing(&[]), vec![]), "--json", Screen::default()).await;
    assert!(out == "{\"sessions\":[]}\n" && err.contains("/home/.claude"));
}

#[tokio::test]
async fn problems_are_reported_and_do_not_fail_an_import() {
    let problems = || {
        vec![1, 2]
            .into_iter()
            .map(|n| Problem::new("/a", "torn").at_line(n))
            .collect()
    };
    let (_, err, status) = output(
        importing(listing(&[]), problems()),
        "import",
        Screen::default(),
    )
    .await;
    assert_eq!(
        (&*err, status),
        (
            "warning: /a:1: torn\nwarning: /a:2: torn\n",
            ExitCode::SUCCESS
        )
    );

    let (out, err, _) = output(importing(two_sessions(), problems()), "", Screen::default()).await;
    assert!(out.contains("Fix the basket") && err == "warning: /a:1: torn (and 1 more)\n");

    let (json, ..) = output(
        importing(listing(&[]), problems()),
        "import --json",
        Screen::default(),
    )
    .await;
    let start = r#"{"added":0,"updated":0,"unchanged":0,"problems":[{"path":"/a","line":1,"message":"torn"}"#;
    assert!(json.starts_with(start), "{json}");
}

#[tokio::test]
async fn show_wraps_the_conversation_and_nests_subagents() {
    assert_snapshot!(output(showing(), "show main", terminal(40)).await.0, @r"
    Audit
    claude · /srv/shop · 2h ago
    claude:/main

    Turn 1 · You
    > Audit the shipping rules, and say what
    > � is wrong

    About Audit the shipping rules, and say
    what � is wrong

    Thinking: First …
    → Agent (failed)  shipping
      │ Subagent: Helper
      │
      │ Turn 1 · You
      │ > Look
      │
      │ About Look
    · It finished
    (interrupted)

    1 turn
    ");
    let (full, ..) = output(showing(), "show main --full", Screen::default()).await;
    assert!(
        full.contains("Second") && full.contains("  │ The result"),
        "{full}"
    );
}

#[tokio::test]
async fn a_failure_names_its_cause_and_the_next_step() {
    let (out, err, status) = output(listing(&[]), "show nope --json", Screen::default()).await;
    assert_eq!((&*out, status), ("", ExitCode::FAILURE));
    assert_snapshot!(err, @r"
    error: no session matches `nope`
    Run `chatalog` to import what is new and see the ids.
    ");

    let mut mocks = Mocks::default();
    let too_new = || StoreError::new(StoreErrorKind::TooNew, "/data/agent-host.db");
    mocks.expect_no_dirty_rows();
    mocks
        .catalog
        .expect_page()
        .returning(move |_| Err(too_new()));
    assert_snapshot!(output(mocks.into_ports(), "list", Screen::default()).await.1, @r"
    error: /data/agent-host.db was written by a newer version of Chatalog
    The file was left as it is. Upgrade Chatalog.
    ");
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let mut err = Vec::new();
    let failure = Failure::from(io::Error::from(io::ErrorKind::BrokenPipe));
    let status = failure.report(&mut Console::piped(&mut io::sink(), &mut err));
    assert_eq!((status, err.len()), (ExitCode::SUCCESS, 0));
}
