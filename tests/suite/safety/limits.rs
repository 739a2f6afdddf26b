//! Each limit, at its bound and past it, in processes whose memory is capped.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;

use chatalog::{
    Artifact, ArtifactKind, Chatalog, FileEdit, NewChat, NewSession, ProviderId, Session,
    SessionUpdate, ToolCallId, Turn, TurnId, keys,
};
use chatalog_domain::{PayloadError, SessionPayload, limits};
use rusqlite::Connection;
use serde_json::json;

use super::confined::confined;
use super::{lines, open, said, tool_use};
use crate::sandbox::{Sandbox, items, transcript};

/// The cap for what holds no record of the largest size.
const SMALL: &str = "ulimit -d $((128 * 1024))";
/// The cap for what does.
const LARGE: &str = "ulimit -d $((512 * 1024))";

const TRANSCRIPT: &str = ".claude/projects/shop/s.jsonl";

async fn new_session() -> (Sandbox, Chatalog, Session) {
    let sandbox = Sandbox::new();
    let store = open(&sandbox).await;
    let new = NewSession::new(ProviderId::local());
    let session = store.create_session(new).await.unwrap().value;
    (sandbox, store, session)
}

#[track_caller]
fn assert_refused<T>(result: chatalog::Result<T>, limit: &str) {
    let error = result.err().expect("a refusal").to_string();
    assert!(error.contains(limit), "{error}");
}

/// Makes the file's last line this long, without using the disk, and writes `rest` after it.
fn stretch(path: &Path, bytes: usize, rest: &str) {
    let mut file = OpenOptions::new().append(true).open(path).unwrap();
    file.set_len(bytes as u64).unwrap();
    write!(file, "\n{rest}").unwrap();
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn the_cap_holds() {
    confined(SMALL, async {
        assert!(Vec::<u8>::new().try_reserve(128 << 20).is_err());
    });
}

#[test]
fn a_record_of_64_mib_is_kept() {
    confined(LARGE, async {
        let sandbox = Sandbox::new();
        let output = limits::RECORD_BYTES - tool_use("")[2].to_string().len();
        let content = lines(&tool_use("OUTPUT")).replace("OUTPUT", &"x".repeat(output));
        sandbox.write(TRANSCRIPT, content);
        assert_eq!(sandbox.import(), [1, 0, 0]);
        let store = open(&sandbox).await;
        let chat = store
            .chat(&store.resolve("s").await.unwrap())
            .read()
            .await
            .unwrap();
        let call = chat
            .turns
            .iter()
            .chain(&chat.active_turn)
            .flat_map(Turn::tool_calls)
            .next();
        assert!(format!("{:?}", call.unwrap()).len() > output);
    });
}

#[test]
fn a_longer_record_is_reported_even_in_a_file_that_is_larger_than_memory() {
    confined(SMALL, async {
        let sandbox = Sandbox::new();
        for (id, bytes) in [("just", limits::RECORD_BYTES + 1), ("far", 512 << 20)] {
            let path = sandbox.write(format!(".claude/projects/shop/{id}.jsonl"), "{\"a\":\"");
            stretch(&path, bytes, &transcript(&["After it"]));
        }
        let report = sandbox.json(&["import"]);
        assert_eq!(
            (&report["added"], items(&report["problems"]).len()),
            (&json!(2), 2)
        );
        assert_eq!(report.to_string().matches("over 64 MiB").count(), 2);
    });
}

#[test]
fn an_endless_line_of_a_stream_or_of_an_mcp_client_is_refused() {
    confined(LARGE, async {
        let sandbox = Sandbox::new();
        let path = sandbox.write("line", "{\"a\":\"");
        stretch(&path, 600 << 20, "");
        for args in [&["record", "--from", "claude"][..], &["mcp"]] {
            let output = sandbox
                .command(args)
                .stdin(File::open(&path).unwrap())
                .output()
                .unwrap();
            let error = String::from_utf8(output.stderr).unwrap();
            assert!(
                output.status.code() == Some(1) && error.contains("64 MiB"),
                "{error}"
            );
        }
    });
}

#[test]
fn an_attachment_or_an_edited_file_has_at_most_64_mib() {
    confined(LARGE, async {
        let (_sandbox, _store, session) = new_session().await;
        let (chat, most) = (session.default_chat(), limits::RECORD_BYTES);
        let edit =
            |size| FileEdit::new(TurnId::new("t"), ToolCallId::new("c"), "a").after(vec![0; size]);
        assert_refused(
            chat.attach("a", "image/png", vec![0; most + 1]).await,
            "64 MiB",
        );
        assert_refused(chat.record_edit(edit(most + 1)).await, "64 MiB");
        chat.attach("a", "image/png", vec![0; most]).await.unwrap();
        chat.record_edit(edit(most)).await.unwrap();
        assert_eq!(chat.attachment("a").await.unwrap().unwrap().len(), most);
    });
}

/// Readers keep a call's input as text, so its depth costs nothing.
#[test]
fn any_nesting_is_imported_and_arguments_past_128_levels_are_refused() {
    confined(SMALL, async {
        let sandbox = Sandbox::new();
        for depth in [128, 129, 200_000] {
            let input = format!(r#""input":{{"a":{}}}"#, nested(depth));
            let content = lines(&tool_use("Out")).replace(r#""input":{}"#, &input);
            sandbox.write(format!(".claude/projects/shop/{depth}.jsonl"), content);
            assert_eq!(sandbox.import()[0], 1);
            assert!(
                said(&sandbox, &["export", &format!("claude:/{depth}")]).contains(&nested(depth))
            );
        }
        for (depth, is_too_deep) in [(127, false), (129, true), (50_000, true)] {
            let (status, error) = sandbox.failure(&["tool", "list_sessions", &nested(depth)]);
            assert_eq!(
                (status, error.contains("recursion limit")),
                (Some(2), is_too_deep)
            );
        }
    });
}

#[test]
fn a_title_has_at_most_1024_characters_and_an_imported_one_is_shortened() {
    confined(SMALL, async {
        let (sandbox, _store, session) = new_session().await;
        session.rename(&"📦".repeat(1024)).await.unwrap();
        assert_refused(session.rename(&"a".repeat(1025)).await, "1024");
        let title = json!({"type": "custom-title", "customTitle": "📦".repeat(1 << 18)});
        sandbox.write(TRANSCRIPT, transcript(&["Hello"]) + &lines(&[title]));
        sandbox.import();
        let length = |row: &serde_json::Value| row["title"].as_str().unwrap().chars().count();
        assert_eq!(
            sandbox.rows().iter().map(length).collect::<Vec<_>>(),
            [1024; 2]
        );
    });
}

#[test]
fn a_metadata_value_has_at_most_1_mib() {
    confined(SMALL, async {
        let (_sandbox, _store, session) = new_session().await;
        let set =
            |bytes| session.update(SessionUpdate::new().set_text("own.key", "x".repeat(bytes)));
        set(limits::METADATA_VALUE_BYTES).await.unwrap();
        assert_refused(set(limits::METADATA_VALUE_BYTES + 1).await, "1 MiB");
    });
}

#[test]
fn a_payload_has_at_most_4_mib_and_a_larger_one_hides_no_session() {
    confined(SMALL, async {
        let (sandbox, _store, session) = new_session().await;
        session.rename("Still here").await.unwrap();
        let text = SessionPayload::default().seal().unwrap().text().to_owned();
        let mut text = " ".repeat(limits::PAYLOAD_BYTES - text.len()) + &text;
        SessionPayload::decode(&text).unwrap();
        text.push(' ');
        assert_eq!(SessionPayload::decode(&text), Err(PayloadError::TooLarge));

        let catalog = Connection::open(sandbox.data().join("agent-host.db")).unwrap();
        catalog
            .execute("UPDATE sessions_v2 SET payload = ?", [text])
            .unwrap();
        assert_eq!(sandbox.rows()[0]["title"], "Still here");
    });
}

#[test]
fn a_session_has_at_most_1000_peers() {
    confined(SMALL, async {
        let (sandbox, _store, session) = new_session().await;
        session.add_chat(NewChat::new()).await.unwrap();
        // Adding them one by one would take a minute, so all but two are only named.
        let name_more = "WITH RECURSIVE n (n) AS (SELECT 1 UNION SELECT n + 1 FROM n WHERE n < 998)
            INSERT INTO session_chats (session_uri, chat_id, chat_order, kind, storage)
            SELECT session_uri, n, chat_order + n, kind, storage || 'f' || n FROM session_chats, n;
            UPDATE session_chat_catalogs SET revision = revision + 1";
        let catalog = Connection::open(sandbox.data().join("agent-host.db")).unwrap();
        catalog.execute_batch(name_more).unwrap();
        session.add_chat(NewChat::new()).await.unwrap();
        assert_refused(session.add_chat(NewChat::new()).await, "1,000");
    });
}

#[test]
fn a_row_has_the_last_100_artifacts_and_its_session_all() {
    confined(SMALL, async {
        let (sandbox, _store, session) = new_session().await;
        for count in [100, 101, 5000] {
            let artifact = |n: usize| Artifact::new(n.to_string(), ArtifactKind::File, "Plan");
            let all: Vec<_> = (0..count).map(artifact).collect();
            session.set(&keys::ARTIFACTS, &all).await.unwrap();
            assert_eq!(sandbox.rows()[0]["artifacts"], json!(all[count - 100..]));
            assert_eq!(session.get(&keys::ARTIFACTS).await.unwrap(), Some(all));
        }
    });
}
