//! Recording live output, following it, and comparing action logs.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Output, Stdio};
use std::time::Duration;

use chatalog::stream::{Action, AgentEvent, EventKind, Fact, SubagentStart, ToolRequest, Update};
use chatalog::{
    Activity, Chat, ChatEvent, ChatHandle, Chatalog, Error, ErrorInfo, FileEdit, ListQuery,
    Message, NativeId, NewChat, NewSession, ProviderId, ResponsePart, Subscription, ToolCallId,
    Turn, TurnId, TurnState,
};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, document, eventually, fixtures, items};

async fn new_chat() -> (Sandbox, Chatalog, ChatHandle) {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let session = store
        .create_session(NewSession::new(ProviderId::local()))
        .await;
    (sandbox, store, session.unwrap().value.default_chat())
}

/// The chat as another process sees it.
async fn from_outside(sandbox: &Sandbox, chat: &ChatHandle) -> ChatHandle {
    Chatalog::open(sandbox.data())
        .await
        .unwrap()
        .chat(&chat.link())
}

fn delta(text: &str) -> EventKind {
    EventKind::TextDelta(text.to_owned())
}

fn text(turn: Option<&Turn>) -> &str {
    match turn.and_then(|turn| turn.response_parts.first()) {
        Some(ResponsePart::Markdown { content, .. }) => content,
        _ => "",
    }
}

/// A subscriber's copy of a chat.
struct Follower {
    subscription: Subscription,
    chat: Option<Chat>,
    snapshots: usize,
    actions: Vec<Action>,
}

impl Follower {
    async fn of(chat: &ChatHandle) -> Self {
        let subscription = chat.subscribe().await.unwrap();
        Self {
            subscription,
            chat: None,
            snapshots: 0,
            actions: Vec::new(),
        }
    }

    async fn until(&mut self, holds: impl Fn(&Chat) -> bool) -> &Chat {
        while !self.chat.as_ref().is_some_and(&holds) {
            let next = tokio::time::timeout(Duration::from_mins(1), self.subscription.next());
            match next.await.unwrap().unwrap() {
                ChatEvent::Snapshot(chat) => {
                    (self.chat, self.snapshots) = (Some(*chat), self.snapshots + 1);
                }
                ChatEvent::Action(action) => {
                    self.chat.as_mut().unwrap().apply(&action).unwrap();
                    self.actions.push(action);
                }
                _ => {}
            }
        }
        self.chat.as_ref().unwrap()
    }
}

#[tokio::test]
async fn a_silent_stream_is_saved_and_its_deltas_leave_the_catalog_alone() {
    let (sandbox, store, chat) = new_chat().await;
    let mut recording = chat.record().await.unwrap();
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    recording.save().await.unwrap();
    let catalog = rusqlite::Connection::open(sandbox.data().join("agent-host.db")).unwrap();
    let version = || {
        catalog
            .query_one("PRAGMA data_version", [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    let (before, mut outside) = (
        version(),
        Follower::of(&from_outside(&sandbox, &chat).await).await,
    );

    for (piece, so_far) in [
        ("one", "one"),
        (" two", "one two"),
        (" three", "one two three"),
    ] {
        recording.feed(delta(piece)).await.unwrap();
        outside
            .until(|chat| text(chat.active_turn.as_ref()) == so_far)
            .await;
    }
    assert_eq!(
        (outside.snapshots, outside.actions.len(), version()),
        (1, 3, before)
    );
    let rows = store.list(ListQuery::new()).await.unwrap().sessions;
    assert_eq!(rows[0].status.activity, Activity::InProgress);

    recording.feed(EventKind::Idle).await.unwrap();
    let ended = outside.until(|chat| chat.active_turn.is_none()).await;
    assert_eq!(text(ended.turns.last()), "one two three");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn whenever_a_subscriber_joins_it_ends_up_with_the_stored_chat() {
    let (sandbox, _store, chat) = new_chat().await;
    let (outside, mut early) = (
        from_outside(&sandbox, &chat).await,
        Follower::of(&chat).await,
    );
    let (mut recording, mut followers, mut fed) = (chat.record().await.unwrap(), Vec::new(), 0);
    for turn in 0..10 {
        let deltas = (0..20).map(|n| delta(&format!("{turn}.{n} ")));
        for event in [EventKind::prompt("Count")]
            .into_iter()
            .chain(deltas)
            .chain([EventKind::Idle])
        {
            fed += recording.feed(event).await.unwrap().len();
            if fed % 7 == 0 {
                let chat = if fed % 2 == 0 {
                    chat.clone()
                } else {
                    outside.clone()
                };
                followers.push(tokio::spawn(async move {
                    Follower::of(&chat)
                        .await
                        .until(|it| it.turns.len() == 10)
                        .await
                        .turns
                        .clone()
                }));
            }
            if fed % 5 == 0 {
                recording.save().await.unwrap();
            }
        }
    }
    recording.finish().await.unwrap();

    let stored = chat.read().await.unwrap();
    for follower in followers {
        assert_eq!(follower.await.unwrap(), stored.turns);
    }
    assert_eq!(
        early.until(|it| it.turns.len() == 10).await.turns,
        stored.turns
    );
    assert_eq!((early.snapshots, early.actions.len()), (1, fed));
}

#[tokio::test]
async fn a_subscriber_that_falls_behind_holds_nothing_up_and_gets_a_snapshot() {
    let (_sandbox, _store, chat) = new_chat().await;
    let (mut slow, mut recording) = (Follower::of(&chat).await, chat.record().await.unwrap());
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    for _ in 0..50_000 {
        recording.feed(delta("x")).await.unwrap();
    }
    slow.until(|chat| text(chat.active_turn.as_ref()).len() == 50_000)
        .await;
    assert_eq!((slow.snapshots, slow.actions.len()), (2, 0));

    recording.feed(delta("y")).await.unwrap();
    slow.until(|chat| text(chat.active_turn.as_ref()).ends_with("xy"))
        .await;
    assert_eq!(slow.snapshots, 2);
}

#[tokio::test]
async fn a_recorded_chat_has_one_writer_and_a_dropped_recording_ends_its_turns() {
    let (_sandbox, _store, chat) = new_chat().await;
    let (mut recording, helper) = (
        chat.record().await.unwrap(),
        "helper".parse::<NativeId>().unwrap(),
    );
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    for event in [
        EventKind::SubagentStarted(SubagentStart::default()),
        delta("mine"),
    ] {
        recording
            .feed(AgentEvent::new(event).by(helper.clone()))
            .await
            .unwrap();
    }
    let subagent = chat
        .session()
        .chat(chatalog::ChatId::subagent(&helper).unwrap());
    let mut follower = Follower::of(&subagent).await;
    recording.save().await.unwrap();
    assert_eq!(
        text(subagent.read().await.unwrap().active_turn.as_ref()),
        "mine"
    );

    let refusals = [
        chat.record().await.err(),
        chat.truncate(None).await.err(),
        chat.cancel().await.err(),
        subagent
            .append_turn(Turn::exchange(TurnId::new("x"), "x", "x"))
            .await
            .err(),
    ];
    assert!(
        refusals
            .iter()
            .all(|it| matches!(it, Some(Error::ChatBusy { .. }))),
        "{refusals:?}"
    );

    drop(recording);
    let ended = &follower
        .until(|chat| chat.active_turn.is_none())
        .await
        .turns[0];
    assert_eq!((ended.state, text(Some(ended))), (TurnState::Error, "mine"));
    assert_eq!(subagent.wait_for(&ended.id).await.unwrap(), *ended);
}

#[tokio::test]
async fn a_recording_that_repeats_a_finished_turns_id_adds_a_turn() {
    let (sandbox, _store, chat) = new_chat().await;
    let (outside, mut follower) = (
        from_outside(&sandbox, &chat).await,
        Follower::of(&chat).await,
    );
    let exchanges = [("Fix", "One"), ("Test", "Two"), ("Fix", "Three")];
    // The last repeats a whole turn, as a stream does that is played back.
    for (prompt, reply) in exchanges.into_iter().chain([exchanges[0]]) {
        let mut recording = chat.record().await.unwrap();
        let start = EventKind::user_message(Some(TurnId::new("t1")), Message::user(prompt));
        for event in [start, delta(reply)] {
            recording.feed(event).await.unwrap();
        }
        recording.save().await.unwrap();
        assert_eq!(
            text(outside.read().await.unwrap().active_turn.as_ref()),
            reply
        );
        follower
            .until(|it| text(it.active_turn.as_ref()) == reply)
            .await;
        recording.feed(EventKind::Idle).await.unwrap();
        recording.finish().await.unwrap();
    }
    let turns = chat.read().await.unwrap().turns;
    let stored = turns.iter().map(|it| (&*it.message.text, text(Some(it))));
    assert!(stored.eq(exchanges), "{turns:#?}");
    follower.until(|it| it.turns == turns).await;
}

#[tokio::test]
async fn a_subagents_chat_exists_once_it_is_announced_and_counts_for_its_session() {
    let (sandbox, store, chat) = new_chat().await;
    let mut recording = chat.record().await.unwrap();
    let by_helper = |kind| AgentEvent::new(kind).by("helper".parse::<NativeId>().unwrap());
    recording.feed(EventKind::prompt("Fix")).await.unwrap();
    let start = by_helper(EventKind::SubagentStarted(SubagentStart::default()));
    let [Update::Spawned(spawned)] = &recording.feed(start).await.unwrap()[..] else {
        panic!("no subagent was announced");
    };
    let call = ToolCallId::new("edit");
    let edit = FileEdit::new(TurnId::new("t"), call.clone(), "/cart.js").after("a\nb\n");
    let subagent = chat.session().chat(spawned.chat.clone());
    subagent.record_edit(edit).await.unwrap();
    recording.feed(EventKind::Idle).await.unwrap();

    for (event, status) in [
        (delta("Looking"), "inProgress"),
        (
            EventKind::PermissionRequested(ToolRequest::new(call, "edit")),
            "inputNeeded",
        ),
        (EventKind::Failed(ErrorInfo::new("api", "Down")), "idle"),
    ] {
        recording.feed(by_helper(event)).await.unwrap();
        recording.save().await.unwrap();
        let row = &sandbox.json(&["list", "--status", status])["sessions"][0];
        assert_eq!(row["status"], status);
        assert_eq!(
            row["changes"],
            json!({"files": 1, "additions": 2, "deletions": 0})
        );
        assert_eq!(row["chats"], Value::Null);
    }
    recording.finish().await.unwrap();
    assert!(store.doctor().await.unwrap().is_healthy());
    subagent.remove().await.unwrap();
    assert_eq!(sandbox.rows()[0]["changes"], Value::Null);
}

#[test]
fn a_session_is_idle_again_when_the_process_of_its_only_running_subagent_dies() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["record", "--from", "copilot"]);
    let mut recorder = command.stdin(Stdio::piped()).spawn().unwrap();
    for line in [
        json!({"type": "user.message", "data": {"content": "Go"}}),
        json!({"type": "subagent.started", "agentId": "a", "data": {}}),
        json!({"type": "assistant.turn_start", "agentId": "a", "data": {}}),
        json!({"type": "assistant.idle", "data": {}}),
    ] {
        writeln!(recorder.stdin.as_ref().unwrap(), "{line}").unwrap();
    }
    eventually(|| {
        let chats = &sandbox.everything().pop().unwrap_or_default()["chats"];
        chats[0]["turns"][0].is_object() && chats[1]["activeTurn"].is_object()
    });
    assert_eq!(sandbox.rows()[0]["status"], "inProgress");
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    assert_eq!(sandbox.rows()[0]["status"], "idle");
    sandbox.assert_healthy();
}

#[tokio::test]
async fn a_peer_takes_its_agents_title_unless_a_person_named_it_and_its_turn_has_the_model() {
    let (_sandbox, _store, chat) = new_chat().await;
    for (new, expected) in [
        (NewChat::new(), "Theirs"),
        (NewChat::new().title("Mine"), "Mine"),
    ] {
        let peer = chat.session().add_chat(new).await.unwrap().value;
        let mut recording = peer.record().await.unwrap();
        for event in [
            EventKind::Fact(Fact::Model("small".into())),
            EventKind::prompt("Count"),
            EventKind::Fact(Fact::Title("Theirs".parse().unwrap())),
            EventKind::Idle,
        ] {
            recording.feed(event).await.unwrap();
        }
        recording.finish().await.unwrap();
        let mut read = peer.read().await.unwrap();
        let model = read.turns.remove(0).usage.and_then(|it| it.model);
        assert_eq!((&*read.title, model.as_deref()), (expected, Some("small")));
    }
    assert_eq!(chat.session().row().await.unwrap().title, None);
}

#[test]
fn closing_the_store_keeps_the_turns_of_dropped_and_open_recordings() {
    for is_dropped in [true, false] {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let sandbox = runtime.unwrap().block_on(async {
            let (sandbox, store, chat) = new_chat().await;
            let mut recording = chat.record().await.unwrap();
            for event in [EventKind::prompt("Count"), delta("one")] {
                recording.feed(event).await.unwrap();
            }
            let _open = (!is_dropped).then_some(recording);
            store.close().await.unwrap();
            sandbox
        });
        let parts = &sandbox.everything()[0]["chats"][0]["turns"][0]["responseParts"];
        let error = if is_dropped {
            "streamEnded"
        } else {
            "processDied"
        };
        assert_eq!(
            [&parts[0]["content"], &parts[1]["error"]["errorType"]],
            ["one", error]
        );
    }
}

fn stream(name: &str) -> String {
    fs::read_to_string(fixtures().join(format!("streams/{name}.jsonl"))).unwrap()
}

fn record(sandbox: &Sandbox, from: &str, input: &str, more: &[&str]) -> Output {
    let input = File::open(sandbox.write("input", input)).unwrap();
    let mut command = sandbox.command(&[&["record", "--json", "--from", from], more].concat());
    command.stdin(input).output().unwrap()
}

/// The prompts' states in each chat of the only session.
fn outline(sandbox: &Sandbox) -> Vec<Vec<Value>> {
    let [session] = &*sandbox.everything() else {
        panic!("{:#?}", sandbox.rows())
    };
    let states = |chat: &Value| {
        items(&chat["turns"])
            .iter()
            .map(|it| it["state"].clone())
            .collect()
    };
    items(&session["chats"]).iter().map(states).collect()
}

/// The transcript that Copilot writes while it prints `stream`.
fn write_transcript(sandbox: &Sandbox, stream: &str) {
    let events = stream
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (result, kept): (Vec<_>, Vec<_>) = events
        .filter(|it| it["ephemeral"] != true)
        .partition(|it| it["type"] == "result");
    let lines: Vec<_> = kept.iter().map(Value::to_string).collect();
    let id = result[0]["sessionId"].as_str().unwrap();
    sandbox.write(
        format!(".copilot/session-state/{id}/events.jsonl"),
        lines.join("\n") + "\n",
    );
}

#[test]
fn a_recording_and_its_transcript_are_one_session_in_either_order() {
    for name in ["copilot-tools", "copilot-background"] {
        let (stream, mut outlines) = (stream(name), Vec::new());
        for steps in ["r", "ri", "ir", "rr", "irri"] {
            let sandbox = Sandbox::new();
            write_transcript(&sandbox, &stream);
            for step in steps.chars() {
                if step == 'i' {
                    sandbox.import();
                } else {
                    let recorded = document(&record(&sandbox, "copilot", &stream, &[]));
                    assert_eq!(recorded["session"], sandbox.rows()[0]["session"]);
                }
            }
            outlines.push(outline(&sandbox));
            sandbox.assert_healthy();
        }
        assert!(
            outlines.iter().all(|it| *it == outlines[0]),
            "{name}: {outlines:?}"
        );
        assert_eq!(
            outlines[0].len(),
            1 + usize::from(name.ends_with("background"))
        );
    }
}

#[test]
fn a_resumed_conversation_goes_on_in_its_session() {
    let sandbox = Sandbox::new();
    for prompt in ["one", "two"] {
        let events = [
            json!({"type": "user.message", "id": prompt, "data": {"content": prompt}}),
            json!({"type": "assistant.message", "data": {"content": "Done."}}),
            json!({"type": "assistant.idle", "data": {}}),
            json!({"type": "result", "sessionId": "resumed", "exitCode": 0}),
        ];
        document(&record(
            &sandbox,
            "copilot",
            &events.map(|it| it.to_string()).join("\n"),
            &[],
        ));
    }
    let turns = &sandbox.everything()[0]["chats"][0]["turns"];
    assert_eq!(
        (outline(&sandbox)[0].len(), &turns[1]["message"]["text"]),
        (2, &json!("two"))
    );
}

#[test]
fn a_killed_recording_ends_as_an_error_with_its_text_kept() {
    let (sandbox, stream) = (Sandbox::new(), stream("claude-interrupted"));
    let mut command = sandbox.command(&["record", "--from", "claude"]);
    let mut recorder = command.stdin(Stdio::piped()).spawn().unwrap();
    let start = &stream[..stream.find("whole ").unwrap()];
    recorder
        .stdin
        .as_ref()
        .unwrap()
        .write_all(start.as_bytes())
        .unwrap();
    let first_chat = || sandbox.everything().pop().unwrap_or_default()["chats"][0].clone();
    eventually(|| first_chat()["activeTurn"]["responseParts"][0]["content"] == "Here is the ");
    assert_eq!(sandbox.rows()[0]["status"], "inProgress");

    recorder.kill().unwrap();
    recorder.wait().unwrap();
    sandbox.import();
    assert_eq!(
        items(&sandbox.json(&["list", "--status", "error"])["sessions"]).len(),
        1
    );
    let parts = &first_chat()["turns"][0]["responseParts"];
    assert_eq!(
        (&parts[0]["content"], &parts[1]["error"]["errorType"]),
        (&json!("Here is the "), &json!("processDied"))
    );
}

#[test]
fn a_bad_line_costs_only_itself_and_no_conversation_makes_no_session() {
    let sandbox = Sandbox::new();
    assert_eq!(
        record(&sandbox, "claude", "Usage: claude\n", &[])
            .status
            .code(),
        Some(1)
    );
    assert_eq!(record(&sandbox, "codex", "", &[]).status.code(), Some(2));
    assert_eq!(sandbox.rows().len(), 0);

    let output = record(
        &sandbox,
        "claude",
        &stream("claude-subagent").replacen('\n', "\n{oops\n", 1),
        &[],
    );
    assert_eq!(document(&output)["badLines"], 1);
    assert!(String::from_utf8(output.stderr).unwrap().contains("line 2"));
    assert_eq!(outline(&sandbox), [["complete"], ["complete"]]);
}

#[test]
fn action_logs_are_equal_across_runs_and_a_difference_is_named() {
    let (sandbox, stream) = (Sandbox::new(), stream("copilot-background"));
    let log = |name: &str, input: &str| {
        let path = sandbox.write(name, "").display().to_string();
        document(&record(
            &Sandbox::new(),
            "copilot",
            input,
            &["--actions", &path],
        ));
        path
    };
    let (first, second) = (log("a", &stream), log("b", &stream));
    let failed = log(
        "c",
        &stream.replacen(r#""success":true"#, r#""success":false"#, 1),
    );

    assert_eq!(
        sandbox.json(&["compare", &first, &second]),
        json!({"equal": true})
    );
    let output = sandbox.run(&["compare", &first, &failed, "--strict"]);
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.code() == Some(1) && said.contains("toolCallComplete"),
        "{said}"
    );
    assert_eq!(sandbox.failure(&["compare", &first, "missing"]).0, Some(2));
    assert!(!sandbox.data().exists());
}

#[tokio::test]
async fn recording_a_deleted_conversation_does_not_bring_its_transcript_back() {
    let (sandbox, store, _) = new_chat().await;
    sandbox.write_session("gone", &["Secret"]);
    sandbox.import();
    sandbox.ok(&["delete", "gone", "--yes"]);

    let named = EventKind::Fact(Fact::Backing("gone".parse().unwrap()));
    let events = [named, EventKind::prompt("New"), EventKind::Idle].map(AgentEvent::from);
    let mut recording = store
        .record_session(ProviderId::claude(), &events)
        .await
        .unwrap();
    for event in events {
        recording.feed(event).await.unwrap();
    }
    let chat = recording.finish().await.unwrap().chat;
    assert_eq!(sandbox.import(), [0; 3]);
    assert_eq!(chat.read().await.unwrap().turns.len(), 1);
    sandbox.assert_says(&["show", "claude:/gone"], "was deleted");
}
