//! The commands that change something.

use chatalog_domain::{LedgerEntry, Revision};
use chatalog_ports::contract::samples::peer;
use chatalog_ports::testing::MockSessionWriter;
use chatalog_ports::{MembershipOutcome, RegisterOutcome};

use super::*;

fn record() -> SessionRecord {
    session("claude:/a", "Basket")
}

fn existing() -> Mocks {
    let mut mocks = Mocks::default();
    mocks.expect_nothing_pending();
    let entry = |uri: &chatalog::SessionUri| {
        (*uri == record().envelope.session).then(|| testing::entry(&record()))
    };
    mocks
        .catalog
        .expect_entry()
        .returning(move |uri| Ok(entry(uri)));
    mocks
        .membership
        .expect_default_backing()
        .returning(|_| Ok(None));
    mocks
}

async fn piped(mocks: Mocks, line: &str) -> (String, String, ExitCode) {
    output(mocks, line, Screen::default()).await
}

#[tokio::test]
async fn each_change_sets_its_key() {
    for (line, key, value) in [
        ("rename claude:/a New", "title", Some("New")),
        ("archive claude:/a claude:/a", "archived", Some("true")),
        ("unarchive claude:/a", "archived", Some("false")),
        ("mark-read claude:/a", "read", Some("true")),
        ("mark-unread claude:/a", "read", Some("false")),
        ("meta set claude:/a mine -1", "mine", Some("-1")),
        ("meta unset claude:/a old", "old", None),
    ] {
        let (mut mocks, mut record) = (existing(), record());
        record
            .metadata
            .set_text(Layer::Stored, "old", "x".into())
            .unwrap();
        mocks.expect_write(&record, move |it| {
            it.record.metadata.text(Layer::Stored, key) == value
        });
        assert_eq!(piped(mocks, line).await.2, ExitCode::SUCCESS, "{line}");
    }
}

#[tokio::test]
async fn a_mistaken_command_changes_nothing() {
    for (line, status, words) in [
        ("archive claude:/a claude:/typo", 1, "no session matches"),
        ("meta set claude:/a archived maybe", 1, "`true` or `false`"),
        ("delete claude:/a", 2, "--yes"),
        (
            "delete agent-host-session://claude/a?chat=x --yes",
            2,
            "chat remove",
        ),
    ] {
        let mut mocks = existing();
        (mocks.membership.expect_backed_chats()).returning(|_, _| Ok([].into()));
        let (_, err, found) = piped(mocks, line).await;
        assert!(
            found == ExitCode::from(status) && err.contains(words),
            "{line}: {err}"
        );
    }
}

#[tokio::test]
async fn create_answers_with_the_uri_and_the_link() {
    let mut mocks = Mocks::default();
    mocks.expect_batches();
    (mocks
        .catalog
        .expect_register()
        .withf(|it| it[0].first.payload.data().workspaceless))
    .returning(|_| Ok(vec![RegisterOutcome::Registered]));
    let (out, ..) = piped(mocks, "create --provider mine --no-workspace --json").await;
    let expected = serde_json::json!({"session": "mine:/generation", "openLink": "agent-host-session://mine/generation"});
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&out).unwrap(),
        expected
    );
}

#[tokio::test]
async fn delete_writes_the_ledger_and_names_what_went() {
    let mut mocks = existing();
    mocks.expect_lock(&record(), MockSessionWriter::new());
    mocks.expect_raise(&record());
    (mocks.ledger.expect_append().once())
        .withf(|entries| matches!(entries[..], [LedgerEntry::DeleteSession { .. }]))
        .returning(|_| Ok(()));
    assert_eq!(
        piped(mocks, "delete claude:/a --yes").await.0,
        "Deleted a  Basket\n"
    );
}

#[tokio::test]
async fn meta_lists_the_registry_and_prints_a_value_bare() {
    let (listed, ..) = piped(Mocks::default(), "meta keys").await;
    assert!(keys::ALL.iter().all(|key| listed.contains(key.example())));
    let mut mocks = existing();
    mocks
        .sessions
        .expect_read()
        .returning(|_| Ok((record(), testing::receipt(&record()))));
    assert_eq!(piped(mocks, "meta get claude:/a read").await.0, "true\n");
}

#[tokio::test]
async fn a_chat_moves_to_a_place_counted_from_1() {
    let (mut mocks, mut record) = (existing(), record());
    record.note_membership(ChatList {
        revision: Revision(1),
        entries: vec![peer("x"), peer("y")],
    });
    (mocks.membership.expect_replace().once())
        .withf(|_, _, entries| *entries == [peer("y"), peer("x")])
        .returning(|_, _, _| Ok(MembershipOutcome::Applied(Revision(2))));
    mocks.expect_write(&record, |_| true);
    let (out, ..) = piped(mocks, "chat move claude:/a --chat y 1").await;
    assert!(
        out.starts_with("ID        KIND      TITLE\ndefault   default   Basket\n"),
        "{out}"
    );
}

#[tokio::test]
async fn doctor_reports_by_kind_and_fails_if_anything_is_wrong() {
    let mut mocks = Mocks::default();
    mocks
        .import_cache
        .expect_lock()
        .returning(|_| Ok(Box::new(())));
    (mocks.catalog_maintenance.expect_check())
        .returning(|| Err(StoreError::new(StoreErrorKind::Missing, "agent-host.db")));
    let (out, err, status) = piped(mocks, "doctor").await;
    assert!(
        out.starts_with("Lost catalog (1)\n  agent-host.db is missing\n"),
        "{out}"
    );
    assert!(status == ExitCode::FAILURE && err.contains("doctor --repair"));
}

#[test]
fn only_yes_confirms() {
    for (typed, expected) in [
        ("y\n", true),
        (" YES\r\n", true),
        ("\n", false),
        ("", false),
    ] {
        let mut console = Console {
            out: &mut io::sink(),
            err: &mut io::sink(),
            keyboard: Some(&mut typed.as_bytes()),
            screen: Screen::default(),
            err_screen: Screen::default(),
            json: false,
        };
        assert_eq!(console.confirm("Sure?").unwrap(), Some(expected));
    }
}
