use std::sync::{Arc, Mutex};

use chatalog_domain::sdk::Entry;
use chatalog_domain::sdk::claude::TranscriptKey;
use chatalog_domain::{ListQuery, NativeId, Problem, Turn, TurnId, Usage};
use chatalog_ports::testing::{MemoryStore, MockEntryReader, MockTranscriptReader};
use chatalog_ports::{EntryFile, Reading};
use serde_json::{Value, json};

use crate::{App, ChatHandle, Error};

fn entries(values: &Value) -> Vec<Entry> {
    serde_json::from_str(&values.to_string()).unwrap()
}

fn key(project: &str, subpath: Option<&str>) -> TranscriptKey {
    TranscriptKey {
        project_key: project.into(),
        session_id: "s".parse().unwrap(),
        subpath: subpath.map(Into::into),
    }
}

type Reads = Arc<Mutex<Vec<(Vec<EntryFile>, String)>>>;

/// An app whose reader notes its inputs, and fails the second time.
fn claude() -> (App, Reads) {
    let (mut ports, reads) = (MemoryStore::default().ports(), Reads::default());
    let (mut entry_reader, noted) = (MockEntryReader::new(), reads.clone());
    entry_reader.expect_reader().returning(move |files, state| {
        let mut noted = noted.lock().unwrap();
        noted.push((files, state.to_owned()));
        let (mut reader, count) = (MockTranscriptReader::new(), noted.len());
        reader.expect_read_tail().returning(|| None);
        reader.expect_read().returning(move || match count {
            2 => Err(Problem::new("s", "unreadable")),
            _ => Ok(Reading {
                reader_state: count.to_string(),
                ..Reading::default()
            }),
        });
        Box::new(reader)
    });
    ports.entry_reader = Some(Arc::new(entry_reader));
    (App::new(&ports), reads)
}

async fn load(app: &App, key: &TranscriptKey) -> Value {
    serde_json::to_value(app.claude.load(key).await.unwrap()).unwrap()
}

#[tokio::test]
async fn entries_outlast_a_failed_decoding_and_the_next_one_starts_over() {
    let ((app, reads), key) = (claude(), key("p", None));
    let mut problems = Vec::new();
    for n in 0..3 {
        let appended = app.claude.append(&key, &entries(&json!([{"n": n}]))).await;
        problems.push(appended.unwrap().len());
    }
    assert_eq!(problems, [0, 1, 0]);
    assert_eq!(
        load(&app, &key).await,
        json!([{"n": 0}, {"n": 1}, {"n": 2}])
    );

    let reads = reads.lock().unwrap().clone();
    assert!(reads.iter().map(|it| &it.1).eq(["", "1", ""]));
    let across_batches = reads[2].0[0].content.read(5..19).await.unwrap();
    assert_eq!(across_batches, b"0}\n{\"n\":1}\n{\"n");
}

#[tokio::test]
async fn one_id_in_two_projects_is_two_sessions_and_each_is_deleted_alone() {
    let (app, _) = claude();
    let (first, second) = (key("a", None), key("b", None));
    for key in [&first, &second] {
        app.claude
            .append(key, &entries(&json!([{"in": key.project_key}])))
            .await
            .unwrap();
    }
    assert_eq!(
        app.listing
            .list(ListQuery::new())
            .await
            .unwrap()
            .sessions
            .len(),
        2
    );

    app.claude.delete(&first).await.unwrap();
    app.claude
        .append(&second, &entries(&json!([{}])))
        .await
        .unwrap();
    assert_eq!(load(&app, &first).await, Value::Null);
    assert_eq!(load(&app, &second).await, json!([{"in": "b"}, {}]));
    app.claude
        .append(&first, &entries(&json!([{}])))
        .await
        .unwrap();
    assert_eq!(load(&app, &first).await, json!([{}]));
}

#[tokio::test]
async fn a_summary_counts_only_for_its_format_and_until_the_main_transcript_grows() {
    let ((app, _), main, one) = (claude(), key("p", None), entries(&json!([{}])));
    let listed = async |format| app.claude.list("p", Some(format)).await.unwrap().remove(0);
    app.claude.append(&main, &one).await.unwrap();
    let version = listed("python").await.version;
    app.claude
        .save_summary(&main, "python".into(), version, &one[0])
        .await
        .unwrap();
    app.claude
        .append(&key("p", Some("other")), &one)
        .await
        .unwrap();
    assert!(listed("python").await.summary.is_some());
    assert!(listed("typescript").await.summary.is_none());
    app.claude.append(&main, &one).await.unwrap();
    assert!(listed("python").await.summary.is_none());
}

#[tokio::test]
async fn an_excluded_session_is_neither_empty_nor_brought_back() {
    let ((app, _), key, one) = (claude(), key("p", None), entries(&json!([{}])));
    app.claude.append(&key, &one).await.unwrap();
    app.deletion.exclude(&key.session(), "noise").await.unwrap();
    assert!(matches!(
        app.claude.load(&key).await,
        Err(Error::SessionExcluded { .. })
    ));
    assert!(matches!(
        app.claude.append(&key, &one).await,
        Err(Error::SessionExcluded { .. })
    ));
}

async fn openai(prompt: &str) -> (App, NativeId, ChatHandle) {
    let (app, id) = (
        App::new(&MemoryStore::default().ports()),
        "s".parse().unwrap(),
    );
    app.openai.add(&id, say("user", prompt)).await.unwrap();
    let chat = app
        .handles
        .session("openai-agents:/s".parse().unwrap())
        .default_chat();
    (app, id, chat)
}

fn say(role: &str, text: &str) -> Vec<Entry> {
    entries(&json!([{"role": role, "content": text}]))
}

async fn exchanges(chat: &ChatHandle) -> Vec<String> {
    let exchange = |it: &Turn| format!("{}: {}", it.message.text, it.reply());
    chat.read()
        .await
        .unwrap()
        .all_turns()
        .map(exchange)
        .collect()
}

#[tokio::test]
async fn a_pop_changes_the_last_turn_and_leaves_a_hosts_own_turns() {
    let (app, id, chat) = openai("A").await;
    app.openai.add(&id, say("user", "B")).await.unwrap();
    app.openai.add(&id, say("assistant", "b")).await.unwrap();
    chat.append_turn(Turn::exchange(TurnId::new("own"), "C", "c"))
        .await
        .unwrap();

    let popped = app.openai.pop(&id).await.unwrap().unwrap();
    assert_eq!(popped.as_str(), say("assistant", "b")[0].as_str());
    assert_eq!(exchanges(&chat).await, ["A: ", "B: ", "C: c"]);
    app.openai.pop(&id).await.unwrap();
    app.openai.add(&id, say("user", "D")).await.unwrap();
    assert_eq!(exchanges(&chat).await, ["A: ", "C: c", "D: "]);
    assert_eq!(chat.find_turn("2").await.unwrap().as_str(), "own");
}

#[tokio::test]
async fn a_clear_keeps_the_turns_and_their_tokens() {
    let (app, id, chat) = openai("A").await;
    app.openai.add(&id, say("assistant", "a")).await.unwrap();
    let mut usage = Usage::default();
    usage.output_tokens = 7;
    app.openai.add_usage(&id, usage).await.unwrap();
    app.openai.clear(&id).await.unwrap();
    assert!(app.openai.pop(&id).await.unwrap().is_none());
    app.openai.add(&id, say("user", "B")).await.unwrap();

    assert_eq!(app.openai.items(&id, None).await.unwrap().len(), 1);
    assert_eq!(exchanges(&chat).await, ["A: a", "B: "]);
    let row = chat.session().row().await.unwrap();
    assert_eq!(
        (row.turn_count, row.usage.unwrap().output_tokens),
        (Some(2), 7)
    );
}
