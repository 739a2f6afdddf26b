//! A small data directory with some of everything that this version stores.

use chatalog::stream::EventKind;
use chatalog::{
    AgentCommand, AgentFolders, Annotation, Attachment, CancelReason, ChangedFile, Changeset,
    ChatHandle, ChatOrigin, Chatalog, ErrorInfo, FileEdit, ImportOptions, MergeOptions, Message,
    Meta, NewChat, NewSession, Prompt, ProviderId, ResponsePart, Result, ReviewedFile, Selection,
    SessionUpdate, Timestamp, ToolCall, ToolCallId, ToolContent, Turn, TurnId, Usage, keys,
};
use rusqlite::Connection;
use serde_json::json;

use super::data::DELETED;
use super::server::{self, Client};
use crate::migrating::profile::{PEERS, Recorded};
use crate::sandbox::{Sandbox, files, fixtures};

/// Parts of the paths of the recordings to import. Claude Code's has a subagent.
const RECORDINGS: [&str; 7] = [
    "82940866",
    "7f01d305",
    "e3061495",
    "9c2fdd4b",
    "58ddb809",
    "project",
    "opencode.db",
];

/// The directory remembers where a profile was, and must not name a scratch folder.
const PROFILE: &str = "/tmp/chatalog-sample";

/// Every kind of item.
const ITEM_KINDS: &str = "annotation attachment changeset draft fileEdit flags journal log mergedValues \
    original originalPiece profileLink queuedMessage reviewedFile";

pub(super) async fn write(sandbox: &Sandbox) -> Result<()> {
    super::write_all(
        &sandbox.data(),
        [("config.toml".into(), b"machine = 'desk'\n".to_vec())],
    );
    super::write_rewound(sandbox, "rewound");
    for home in ["home", "home-more"] {
        for (path, content) in files(&fixtures().join(home)) {
            let name = path.to_str().unwrap().replace("projects/", "");
            if RECORDINGS.iter().any(|part| name.contains(part)) {
                sandbox.write(path, content);
            }
        }
    }
    let opencode = Connection::open(sandbox.home().join(".local/share/opencode/opencode.db"));
    let keep_one = "PRAGMA foreign_keys = ON;
        DELETE FROM session WHERE id <> (SELECT min(id) FROM session WHERE parent_id IS NULL)";
    opencode.unwrap().execute_batch(keep_one).unwrap();

    let provider: ProviderId = "my-agent".parse()?;
    // Its workers do nothing, so a message stays in the queue.
    let store = Chatalog::builder(sandbox.data())
        .agent_folders(AgentFolders::under(sandbox.home()))
        .agent_command(provider.clone(), AgentCommand::new("true"))
        .workers("true", [""; 0])
        .open()
        .await?;
    let report = store.import(ImportOptions::new()).await?;
    assert_eq!((report.added, report.problems), (7, vec![]));
    migrate(sandbox, &store).await?;
    store.session(&DELETED.parse()?).delete().await?;
    let unwanted = "claude:/unwanted".parse()?;
    store.exclude(&unwanted, "A slip").await?;
    store.include(&unwanted).await?;
    store.exclude(&unwanted, "A test run").await?;

    let new = |id: &str| NewSession::new(provider.clone()).id(id.parse().unwrap());
    let basket = store.create_session(new("basket")).await?.value;
    let examples = (keys::ALL.iter()).fold(SessionUpdate::new(), |update, key| {
        update.set_text(key.name(), key.example())
    });
    basket.update(examples.set_text("host.pin", "3")).await?;
    let observed = SessionUpdate::new().observe(&keys::TITLE, &"A suggestion".parse()?);
    basket.update(observed).await?;
    fill(&basket.default_chat()).await?;
    branch(&basket.default_chat()).await?;

    let waiting = store.create_session(new("waiting")).await?.value;
    waiting.default_chat().send("Run the tests").await?;
    let literal = Prompt::from("/help").as_text();
    waiting.default_chat().send(literal).await?;

    let long = store
        .create_session(new("long"))
        .await?
        .value
        .default_chat();
    long.append_turn(long_turn()).await?;
    long.hand_off(provider.clone(), "Go on").await?;
    merge(&store).await?;
    store.close().await?;
    serve(sandbox);
    leave_running(sandbox).await
}

/// Leaves a turn as a killed process does, with its text in a journal. Any later read would end it.
async fn leave_running(sandbox: &Sandbox) -> Result<()> {
    let store = Chatalog::open(sandbox.data()).await?;
    let new = NewSession::new("my-agent".parse()?).id("running".parse()?);
    let chat = store.create_session(new).await?.value.default_chat();
    let mut recording = chat.record().await?;
    recording.feed(EventKind::prompt("Count")).await?;
    for word in ["one ", "two"] {
        recording.feed(EventKind::TextDelta(word.into())).await?;
        recording.save().await?;
    }
    store.close().await
}

/// The sample has every kind of item. Call this once its databases are closed.
pub(super) fn assert_complete(sandbox: &Sandbox) {
    let mut kinds = std::collections::BTreeSet::new();
    for path in sandbox.databases() {
        let database = Connection::open(path).unwrap();
        let mut select = database.prepare("SELECT kind FROM items").unwrap();
        let found = select.query_map([], |row| row.get::<_, String>(0));
        kinds.extend(found.unwrap().map(rusqlite::Result::unwrap));
    }
    kinds.retain(|kind| ITEM_KINDS.split(' ').any(|it| it == kind));
    assert_eq!(Vec::from_iter(kinds).join(" "), ITEM_KINDS);
}

/// A turn so long that its parts are stored in chunks.
fn long_turn() -> Turn {
    let mut turn = Turn::exchange(TurnId::new("t1"), "Say it at length", "So:");
    for word in ["one ", "two ", "three ", "four "] {
        turn.push_reasoning(word.repeat(20_000));
        turn.push_markdown(word);
    }
    turn
}

/// Brings in a session of another machine, and a chat that went on differently there.
async fn merge(store: &Chatalog) -> Result<()> {
    let other = Sandbox::new();
    let laptop = Chatalog::builder(other.data()).machine("laptop".parse()?);
    let laptop = laptop.open().await?;
    for id in ["long", "travelled"] {
        let new = NewSession::new("my-agent".parse()?).id(id.parse()?);
        let session = laptop.create_session(new.title("From the laptop")).await?;
        let turn = Turn::exchange(TurnId::new("elsewhere"), "On the train", "Noted.");
        session.value.default_chat().append_turn(turn).await?;
    }
    let report = store.merge(other.data(), MergeOptions::new()).await?;
    assert_eq!(
        (report.added, report.updated, report.problems),
        (1, 1, vec![])
    );
    Ok(())
}

/// Adds what only the server writes: the SDKs' stores, and a chat's own marks.
fn serve(sandbox: &Sandbox) {
    let mut client = Client::start(sandbox);
    client.run(server::SDK_WRITES);
    let listed = client.call(
        "chatalog/claude/listSessions",
        &json!({"projectKey": "shop"}),
    );
    let summary = json!({
        "key": {"projectKey": "shop", "sessionId": "sdk"}, "format": "python",
        "version": listed[0]["version"], "summary": {"firstPrompt": "Count the stock"},
    });
    client.call("chatalog/claude/saveSummary", &summary);

    let session = client.call("subscribe", &json!({"channel": "my-agent:/basket"}));
    let peer = &session["snapshot"]["state"]["chats"][1]["resource"];
    client.call("subscribe", &json!({"channel": peer}));
    let action = json!({"type": "chat/isArchivedChanged", "isArchived": true});
    client.call(
        "dispatchAction",
        &json!({"channel": peer, "clientSeq": 1, "action": action}),
    );
}

/// Brings in a session of VS Code that has peers.
async fn migrate(sandbox: &Sandbox, store: &Chatalog) -> Result<()> {
    let recorded = Recorded::with(&[PEERS]);
    super::write_all(PROFILE.as_ref(), files(&recorded.root));
    super::write_all(
        &sandbox.home().join(".claude"),
        files(&recorded.home().join(".claude")),
    );
    let report = store.import(ImportOptions::new().vscode(PROFILE)).await?;
    std::fs::remove_dir_all(PROFILE).unwrap();
    assert_eq!(report.problems, []);
    store.session(&PEERS.parse()?).row().await.map(drop)
}

async fn fill(chat: &ChatHandle) -> Result<()> {
    let (id, call) = (TurnId::new("t1"), ToolCallId::new("c1"));
    let edit = FileEdit::new(id.clone(), call.clone(), "cart.js");
    let edit = edit.before("sum\n").after("sum * quantity\n");
    chat.record_edit(edit).await?;
    chat.append_turn(rich_turn(id.clone(), call)).await?;
    let mut failed = Turn::new(TurnId::new("t2"), Message::user("Try again"));
    failed.fail(ErrorInfo::new("overloaded", "The model is busy."));
    chat.append_turn(failed).await?;

    chat.append_log(Some(&id), [&b"raw\0\xff"[..], b"more"])
        .await?;
    chat.append_log(None, ["of no turn"]).await?;

    let draft = Message::user("Now add a test");
    chat.set_draft(Some(&draft)).await?;
    let notes = b"Round half up.".to_vec();
    chat.attach("notes.txt", "text/plain", notes).await?;
    let mut note = Annotation::new("n1", "Check the rounding");
    (note.turn, note.path, note.line) = (Some(id), Some("cart.js".into()), Some(1));
    chat.annotate(&note).await?;
    let reviewed = ReviewedFile::new("cart.js", "4f2a9c1");
    chat.mark_reviewed(&reviewed).await?;
    let files = vec![ChangedFile::new("cart.js", 1, 1)];
    let changeset = Changeset::new("branch", "This branch", files);
    chat.set_changeset(&changeset).await
}

fn rich_turn(id: TurnId, call: ToolCallId) -> Turn {
    let meta = Meta::new().with("signature", "c2ln").unwrap();
    let mut message = Message::user("Multiply by the quantity");
    message.meta = meta.clone();
    message.attachments = vec![
        Attachment::embedded("Sketch", "image/png", "AA=="),
        Attachment::resource("cart.js", "file:///srv/shop/cart.js"),
    ];
    let mut edit = ToolCall::running(call, "edit");
    edit.tool_input = Some(r#"{"path":"cart.js"}"#.into());
    let image = ToolContent::embedded("image/png", "AA==");
    edit.content = vec![ToolContent::text("Edited."), image];
    edit.complete(true);
    edit.meta = meta.clone();
    let mut denied = ToolCall::running(ToolCallId::new("c2"), "shell");
    denied.cancel(CancelReason::Denied);
    let mut usage = Usage::default();
    (usage.input_tokens, usage.output_tokens) = (120, 30);
    (usage.cache_write_tokens, usage.cache_write_hour_tokens) = (50, 20);
    usage.model = Some("small".into());

    let mut turn = Turn::new(id, message);
    turn.push_reasoning("The sum ignores it.");
    turn.response_parts[0].meta_mut().merge(meta.clone());
    turn.meta = meta;
    turn.push_tool_call(edit);
    turn.push_tool_call(denied);
    turn.response_parts.push(ResponsePart::notice("Compacted"));
    turn.push_markdown("Done ✅");
    turn.started_at = Some(Timestamp::from_millis(1_767_261_600_000));
    (turn.duration, turn.usage) = (Some(1500), Some(usage));
    turn.state = chatalog::TurnState::Complete;
    turn
}

/// Adds a fork, a side chat that is moved ahead of it, and a peer that is deleted.
async fn branch(chat: &ChatHandle) -> Result<()> {
    let (session, first) = (chat.session(), TurnId::new("t1"));
    let fork = NewChat::new().title("Another way");
    chat.fork(Some(&first), fork).await?;

    let about = session.uri().chat(chat.id());
    let origin = ChatOrigin::side_chat(about, first, Some(Selection::new("Done")));
    let aside = (NewChat::new().origin(origin))
        .backing(chatalog::Backing::of(&"my-agent:/aside".parse()?))
        .folders(vec!["/srv/shop/cart".parse()?]);
    let aside = session.add_chat(aside).await?.value;
    let turn = Turn::exchange(TurnId::new("t1"), "Why that way?", "It is shorter.");
    aside.append_turn(turn).await?;
    aside.move_to(0).await?;

    let doomed = session.add_chat(NewChat::new()).await?.value;
    let turn = Turn::exchange(TurnId::new("t1"), "To be forgotten", "It is.");
    doomed.append_turn(turn).await?;
    doomed.remove().await.map(drop)
}
