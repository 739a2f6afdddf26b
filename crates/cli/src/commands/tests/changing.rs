//! The commands that change something.

use chatalog_ports::contract::samples::peer;

use super::*;

fn record() -> SessionRecord {
    session("claude:/a", "Basket")
}

async fn piped(store: &MemoryStore, line: &str) -> (String, String, ExitCode) {
    output(store.ports(), line, Screen::default()).await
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
        let mut record = record();
        record
            .metadata
            .set_text(Layer::Stored, "old", "x".into())
            .unwrap();
        let store = MemoryStore::with(&[record]);
        assert_eq!(piped(&store, line).await.2, ExitCode::SUCCESS, "{line}");
        assert_eq!(store.sessions()[0].metadata.text(Layer::Stored, key), value);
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
        let store = MemoryStore::with(&[record()]);
        let (_, err, found) = piped(&store, line).await;
        assert_eq!(store.sessions(), [record()]);
        assert!(
            found == ExitCode::from(status) && err.contains(words),
            "{line}: {err}"
        );
    }
}

#[tokio::test]
async fn create_answers_with_the_uri_and_the_link() {
    let store = MemoryStore::default();
    let (out, ..) = piped(&store, "create --provider mine --no-workspace --json").await;
    assert!(store.sessions()[0].project().0.workspaceless);
    let expected =
        serde_json::json!({"session": "mine:/id1", "openLink": "agent-host-session://mine/id1"});
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&out).unwrap(),
        expected
    );
}

#[tokio::test]
async fn delete_names_what_went() {
    let store = MemoryStore::with(&[record()]);
    let (out, ..) = piped(&store, "delete claude:/a --yes").await;
    assert_eq!((&*out, store.sessions().len()), ("Deleted a  Basket\n", 0));
}

#[tokio::test]
async fn meta_lists_the_registry_and_prints_a_value_bare() {
    let store = MemoryStore::with(&[record()]);
    let (listed, ..) = piped(&store, "meta keys").await;
    assert!(keys::ALL.iter().all(|key| listed.contains(key.example())));
    assert_eq!(piped(&store, "meta get claude:/a read").await.0, "true\n");
}

#[tokio::test]
async fn a_chat_moves_to_a_place_counted_from_1() {
    let mut record = record();
    record.chats.entries = vec![peer("x"), peer("y")];
    let store = MemoryStore::with(&[record]);
    let (out, ..) = piped(&store, "chat move claude:/a --chat y 1").await;
    assert_eq!(store.sessions()[0].chats.entries, [peer("y"), peer("x")]);
    assert!(
        out.starts_with("ID        KIND      TITLE\ndefault   default   Basket\n"),
        "{out}"
    );
}

#[tokio::test]
async fn doctor_reports_by_kind_and_fails_if_anything_is_wrong() {
    let mut mocks = Mocks::default();
    mocks.allow_import_lock();
    (mocks.catalog_maintenance.expect_check())
        .returning(|| Err(StoreError::new(StoreErrorKind::Missing, "agent-host.db")));
    let (out, err, status) = output(mocks.into_ports(), "doctor", Screen::default()).await;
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
        let (mut out, mut err) = (io::sink(), io::sink());
        let mut console = Console {
            keyboard: Some(&mut typed.as_bytes()),
            ..Console::piped(&mut out, &mut err)
        };
        assert_eq!(console.confirm("Sure?").unwrap(), Some(expected));
    }
}

#[tokio::test]
async fn a_token_file_that_cannot_be_read_gets_advice_about_that_file() {
    let (_, err, _) = piped(&MemoryStore::default(), "serve --token-file .").await;
    assert!(
        err.contains("for the token") && !err.contains("record"),
        "{err}"
    );
}
