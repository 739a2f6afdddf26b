//! What a host wants back exactly: `meta`, the raw log, and conversations in its own format.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chatalog::stream::{EventKind, ToolRequest};
use chatalog::{
    ChatHandle, ChatId, Chatalog, Error, FileEdit, ImportOptions, Key, Message, Meta, NativeId,
    NewChat, Provider, ProviderConversation, ProviderEntry, ProviderError, ProviderId,
    ProviderSubagent, SessionUpdate, Timestamp, ToolCall, ToolContent, async_trait,
};

use super::{call, id, mine, plain};
use crate::library::{elsewhere, turn};
use crate::sandbox::{Sandbox, files};

fn meta(value: &str) -> Meta {
    Meta::new().with("host", value).unwrap()
}

async fn log(chat: &ChatHandle) -> Vec<String> {
    chat.log()
        .await
        .unwrap()
        .into_iter()
        .map(|it| String::from_utf8(it.data).unwrap())
        .collect()
}

#[tokio::test]
async fn streamed_meta_reaches_its_place_through_the_journal_and_survives_a_fork() {
    let (sandbox, _store, chat) = plain().await;
    let mut recording = chat.record().await.unwrap();
    let mut message = Message::user("Go");
    message.meta = meta("message");
    recording
        .feed(EventKind::user_message(None, message))
        .await
        .unwrap();
    recording.save().await.unwrap();
    for event in [
        EventKind::ReasoningDelta("Think".into()),
        EventKind::ReasoningMeta(meta("signature")),
        EventKind::ReasoningMeta(meta("redacted")),
        EventKind::TextDelta("Text".into()),
        EventKind::TextMeta(meta("text")),
        EventKind::ToolReady(ToolRequest::new(call("c"), "bash")),
        EventKind::tool_meta(call("c"), meta("call")),
        EventKind::tool_finished(call("c"), true, Vec::new()),
        EventKind::TurnMeta(meta("turn")),
    ] {
        recording.feed(event).await.unwrap();
    }
    recording.save().await.unwrap();
    let running = elsewhere(&sandbox, &chat)
        .await
        .read()
        .await
        .unwrap()
        .active_turn
        .unwrap();
    recording.feed(EventKind::Idle).await.unwrap();
    recording.finish().await.unwrap();
    let fork = chat.fork(None, NewChat::new()).await.unwrap().value;

    for turn in [running, fork.read().await.unwrap().turns.remove(0)] {
        assert_eq!(
            (turn.meta, turn.message.meta),
            (meta("turn"), meta("message"))
        );
        let parts: Vec<_> = turn
            .response_parts
            .iter()
            .map(|it| it.meta().clone())
            .collect();
        assert_eq!(parts, ["signature", "redacted", "text", "call"].map(meta));
    }
}

#[tokio::test]
async fn the_log_follows_forks_and_truncations_and_is_compressed() {
    let (sandbox, store, chat) = plain().await;
    chat.append_log(None, ["system"]).await.unwrap();
    for name in ["a", "b"] {
        chat.append_log(Some(&id(name)), [name, ""]).await.unwrap();
        chat.append_turn(turn(name)).await.unwrap();
    }
    let new = NewChat::new().id("other".parse().unwrap());
    let fork = chat.fork(Some(&id("a")), new.clone()).await.unwrap().value;
    assert_eq!(fork.id().as_str(), "other");
    assert_eq!(log(&fork).await, ["system", "a", ""]);
    assert_eq!(log(&chat).await, ["system", "a", "", "b", ""]);
    chat.truncate(None).await.unwrap();
    assert_eq!(log(&chat).await, ["system"]);

    fork.append_log(None, [vec![b'x'; 20 << 20]]).await.unwrap();
    let bytes: usize = files(&sandbox.data()).values().map(Vec::len).sum();
    assert!(bytes < 2 << 20, "{bytes}");
    assert_eq!(log(&fork).await[3].len(), 20 << 20);

    let session = chat.session();
    assert!(matches!(
        session.add_chat(new.clone()).await,
        Err(Error::DuplicateChat { .. })
    ));
    assert!(
        session
            .add_chat(NewChat::new().id("subagent/x".parse().unwrap()))
            .await
            .is_err()
    );
    fork.remove().await.unwrap();
    let again = session.add_chat(new).await.unwrap().value;
    store.rebuild().await.unwrap();
    assert!(log(&again).await.is_empty() && store.doctor().await.unwrap().is_healthy());
}

static TICKET: Key<i64> = Key::host("ticket");

struct Own(Arc<AtomicI64>);

#[async_trait]
impl Provider for Own {
    fn id(&self) -> ProviderId {
        mine()
    }

    async fn conversations(&self) -> Result<Vec<ProviderEntry>, ProviderError> {
        Ok(vec![ProviderEntry::new(
            "s".parse()?,
            self.0.load(Ordering::Relaxed),
        )])
    }

    async fn read(&self, _: &NativeId) -> Result<ProviderConversation, ProviderError> {
        let version = self.0.load(Ordering::Relaxed);
        let mut first = turn("t");
        first.meta = meta(&version.to_string());
        first.push_tool_call(ToolCall::running(call("task"), "task"));
        let edit = |turn, path: &str| {
            FileEdit::new(id(turn), call("edit"), path).after(format!("{version}\n"))
        };
        let mut subagent = ProviderSubagent::new("child".parse()?, vec![turn("u")]);
        (subagent.call, subagent.edits) = (Some(call("task")), vec![edit("u", "b.js")]);

        let mut conversation = ProviderConversation::new(Timestamp::default(), vec![first]);
        (conversation.subagents, conversation.edits) = (vec![subagent], vec![edit("t", "a.js")]);
        conversation.metadata = SessionUpdate::new().set(&TICKET, &version);
        Ok(conversation)
    }
}

#[tokio::test]
async fn an_import_of_a_hosts_format_carries_subagents_edits_and_metadata() {
    let (sandbox, version) = (Sandbox::new(), Arc::new(AtomicI64::new(0)));
    let builder = Chatalog::builder(sandbox.data()).provider(Own(Arc::clone(&version)));
    let store = builder.open().await.unwrap();
    let session = store.session(&"mine:/s".parse().unwrap());
    let child = session.chat(ChatId::subagent(&"child".parse().unwrap()).unwrap());
    for round in [1, 2] {
        version.store(round, Ordering::Relaxed);
        assert_eq!(
            store.import(ImportOptions::new()).await.unwrap().problems,
            []
        );
        let row = session.row().await.unwrap();
        assert_eq!(
            (row.get(&TICKET), row.changes.unwrap().files),
            (Some(round), 2)
        );
        let edit = child
            .file_edit(&child.file_edits().await.unwrap()[0])
            .await
            .unwrap();
        assert_eq!(
            edit.unwrap().after.unwrap(),
            format!("{round}\n").as_bytes()
        );
        let first = session
            .default_chat()
            .turns(chatalog::TurnQuery::last(1))
            .await
            .unwrap()
            .turns
            .remove(0);
        assert_eq!(first.meta, meta(&round.to_string()));
        assert_eq!(
            first.tool_calls().next().unwrap().content,
            [ToolContent::subagent(child.uri(), "Subagent")]
        );
    }
}
