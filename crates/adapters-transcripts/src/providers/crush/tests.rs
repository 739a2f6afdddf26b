//! Crush's databases.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::Crush;
use crate::format::Format;
use crate::problems::ReadProblems;
use crate::testing::{Home, fact, outline, read_again, read_all, subagents};

fn project(home: &Home, messages: &[(&str, &str, Value)]) -> Crush {
    let list = json!({"projects": [{"path": home.root().join("shop"), "data_dir": ".crush"}]});
    home.write("projects.json", list.to_string());
    let database = Connection::open(home.write("shop/.crush/crush.db", "")).unwrap();
    let schema = "
        CREATE TABLE sessions (id, parent_session_id, title, summary_message_id);
        CREATE TABLE messages (id, session_id, role, parts, updated_at);
        INSERT INTO sessions VALUES ('s', NULL, 'Untitled Session', 'm97'), ('m$$c', 's', '', NULL), ('title-s', 's', '', NULL)";
    database.execute_batch(schema).unwrap();
    // The ids sort against the order of the rows.
    for ((session, role, parts), number) in messages.iter().zip((0..100).rev()) {
        let row = (format!("m{number}"), session, role, parts.to_string());
        database
            .execute("INSERT INTO messages VALUES (?, ?, ?, ?, 0)", row)
            .unwrap();
    }
    Crush::at(home.root())
}

fn text(text: &str) -> Value {
    json!([{"type": "text", "data": {"text": text}}])
}

#[test]
fn a_session_has_its_rows_in_order_a_summary_and_a_subagent() {
    let home = Home::new();
    let call = json!([{"type": "tool_call", "data": {"id": "c", "name": "agent"}}, {"type": "finish", "data": {"reason": "canceled"}}]);
    let crush = project(
        &home,
        &[
            ("s", "user", text("One")),
            ("s", "assistant", call),
            ("s", "assistant", text("So far")),
            ("m$$c", "user", text("Look")),
            ("title-s", "user", text("Name it")),
            (
                "s",
                "assistant",
                json!([{"type": "poem", "data": {"text": "Roses"}}]),
            ),
        ],
    );
    let read = &read_all(&crush)["s"];
    assert_eq!(
        outline(&read.transcript.history),
        ["One > agent= | (Conversation compacted: So far) [Cancelled]"]
    );
    assert!(
        subagents(&read.transcript)
            .iter()
            .map(|it| it.contains("from default c: Agent: Look"))
            .eq([true])
    );
    assert_eq!(fact(&read.transcript, "title"), None);
    assert!(
        fact(&read.transcript, "workingDirectories")
            .unwrap()
            .contains("/shop")
    );
    assert!(matches!(&read.problems[..], [it] if it.message.starts_with("messages m94")));
}

#[test]
fn an_unchanged_database_is_not_listed_again() {
    let home = Home::new();
    let crush = project(&home, &[("s", "user", text("One"))]);
    let mut first = read_all(&crush);
    for reading in first.values_mut() {
        reading.reader_state = reading
            .reader_state
            .replace(r#""id":"s""#, r#""id":"cached""#);
    }
    assert!(read_again(&crush, &first).contains_key("cached"));
}

#[test]
fn a_list_of_projects_that_is_not_whole_is_a_problem_of_the_whole_root() {
    let home = Home::new();
    let is_root_reported = || {
        let mut problems = ReadProblems::default();
        Crush::at(home.root()).discover(&[], &mut problems);
        let problems = problems.into_reading().problems;
        problems.iter().any(|it| it.path == home.root())
    };
    assert!(!is_root_reported());
    for (content, expected) in [
        (r#"{"projects": null}"#, false),
        (r#"{"proj"#, true),
        ("", true),
    ] {
        home.write("projects.json", content);
        assert_eq!(is_root_reported(), expected, "{content}");
    }
    let unreadable = home.root().join("projects.json");
    fs::remove_file(&unreadable).unwrap();
    fs::create_dir(unreadable).unwrap();
    assert!(is_root_reported());
}
