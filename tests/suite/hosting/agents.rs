//! A host's own agents.

use std::sync::Arc;

use chatalog::stream::{EventKind, ToolRequest};
use chatalog::{
    Activity, AgentFailure, AgentTurn, Approve, ChatHandle, Chatalog, ErrorInfo, ListQuery,
    NewChat, Prompt, ResponsePart, ToolContent, Turn, TurnError, TurnState, Writes,
};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc};

use super::{call, hosting, prompts};
use crate::library::{elsewhere, soon};

type Ran = Result<(), AgentFailure>;

async fn say(turn: &AgentTurn, text: impl Into<String>) -> Ran {
    Ok(turn.emit(EventKind::TextDelta(text.into())).await?)
}

/// Answers with the prompts so far.
async fn recall(turn: AgentTurn) -> Ran {
    let mut prompts: Vec<_> = turn
        .history()
        .await?
        .into_iter()
        .map(|it| it.message.text)
        .collect();
    prompts.push(turn.message().text.clone());
    say(&turn, prompts.join("+")).await
}

async fn answer(chat: &ChatHandle, prompt: impl Into<Prompt>) -> Turn {
    soon(chat.send(prompt).await.unwrap().wait()).await.unwrap()
}

async fn subagent(store: &Chatalog, turn: &Turn) -> ChatHandle {
    let mut contents = turn.tool_calls().flat_map(|it| &it.content);
    let Some(ToolContent::Subagent { resource, .. }) = contents.next() else {
        panic!("no link in {turn:?}");
    };
    let chat = store.chat_by_uri(resource).unwrap();
    assert_eq!(store.resolve(resource.as_str()).await.unwrap(), chat.link());
    chat
}

#[tokio::test]
async fn the_queue_runs_in_order_and_a_fork_or_a_truncation_changes_the_history() {
    // The store's own handle is dropped, which must not stop its agents.
    let (_sandbox, _, chat) = hosting(recall).await;
    let first = chat.send("a").await.unwrap();
    chat.send("b").await.unwrap();
    assert_eq!(answer(&chat, "c").await.reply(), "a+b+c");

    let fork = chat
        .fork(Some(&first.turn), NewChat::new())
        .await
        .unwrap()
        .value;
    assert_eq!(answer(&fork, "x").await.reply(), "a+x");
    fork.truncate(None).await.unwrap();
    assert_eq!(answer(&fork, "y").await.reply(), "y");
    assert_eq!(prompts(&chat).await, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_failure_or_a_panic_ends_only_its_turn_and_keeps_the_output() {
    let (_sandbox, _store, chat) = hosting(async |turn: AgentTurn| -> Ran {
        say(&turn, "So far").await?;
        match turn.prompt() {
            "typed" => Err(ErrorInfo::new("rateLimit", "Slow down").into()),
            "event" => Ok(turn.emit(EventKind::Idle).await?),
            "panic" => panic!("on purpose"),
            _ => Ok(()),
        }
    })
    .await;
    for (prompt, kind, words) in [
        ("typed", "rateLimit", "Slow down"),
        ("event", "agentFailed", "cannot start or end"),
        ("panic", "agentFailed", "on purpose"),
    ] {
        let turn = answer(&chat, prompt).await;
        let Some(ResponsePart::Error { error, .. }) = turn.response_parts.last() else {
            panic!("{turn:?}");
        };
        assert!(
            error.error_type == kind && error.message.contains(words),
            "{error:?}"
        );
        assert_eq!(turn.reply(), "So far");
    }
    assert_eq!(answer(&chat, "fine").await.state, TurnState::Complete);
}

#[tokio::test]
async fn the_prompt_decides_on_permission_for_the_agent_and_its_subagent() {
    async fn asking(turn: AgentTurn) -> Ran {
        let is_granted = turn.ask(ToolRequest::new(call("c"), "bash")).await?;
        say(&turn, is_granted.to_string()).await
    }
    let (_sandbox, _store, chat) = hosting(async |turn: AgentTurn| -> Ran {
        turn.emit(EventKind::ToolReady(ToolRequest::new(call("task"), "task")))
            .await?;
        let mut child = turn
            .start_subagent(&call("task"), "Child", "Ask", asking)
            .await?;
        say(&turn, child.wait().await?.reply()).await?;
        asking(turn).await
    })
    .await;
    let granted = answer(&chat, Prompt::from("Go").approve(Approve::All)).await;
    assert_eq!(granted.reply(), "true\n\ntrue");
    let denied = answer(&chat, "Go").await;
    assert_eq!(denied.reply(), "false\n\nfalse");
    assert!(denied.tool_calls().last().unwrap().was_denied());
}

#[tokio::test]
async fn another_process_cancels_a_turn_with_its_subagent_and_later_events_are_refused() {
    let (sender, mut turns) = mpsc::unbounded_channel();
    let (sandbox, store, chat) = hosting(move |turn: AgentTurn| {
        let sender = sender.clone();
        async move {
            let waiting = async |turn: AgentTurn| -> Ran {
                turn.cancelled().await;
                say(&turn, "Stopping").await
            };
            turn.emit(EventKind::ToolReady(ToolRequest::new(call("task"), "task")))
                .await?;
            turn.start_subagent(&call("task"), "Child", "Wait", waiting)
                .await?;
            sender.send(turn.clone())?;
            waiting(turn).await
        }
    })
    .await;
    let mut sent = chat.send("Go").await.unwrap();
    let running = soon(turns.recv()).await.unwrap();
    assert_eq!(
        elsewhere(&sandbox, &chat).await.cancel().await.unwrap(),
        Some(sent.turn.clone())
    );

    let turn = soon(sent.wait()).await.unwrap();
    assert_eq!(
        (turn.state, turn.reply().as_str()),
        (TurnState::Cancelled, "Stopping")
    );
    let child = subagent(&store, &turn).await;
    let ended = soon(child.wait_for(&child.find_turn("1").await.unwrap()))
        .await
        .unwrap();
    assert_eq!(ended.state, TurnState::Cancelled);
    assert!(matches!(
        running.emit(EventKind::Text("Late".into())).await,
        Err(TurnError::Cancelled)
    ));
}

#[tokio::test]
async fn a_background_subagent_outlives_its_turn_and_does_not_hold_up_the_next() {
    let gate = Arc::new(Semaphore::new(0));
    let agents_gate = Arc::clone(&gate);
    let (sandbox, store, chat) = hosting(move |turn: AgentTurn| {
        let gate = Arc::clone(&agents_gate);
        let child = move |turn: AgentTurn| {
            let gate = Arc::clone(&gate);
            async move {
                tokio::select! {
                    _ = gate.acquire() => say(&turn, "Finished late").await,
                    () = turn.cancelled() => Ok(()),
                }
            }
        };
        async move {
            turn.emit(EventKind::ToolReady(ToolRequest::new(call("task"), "task")))
                .await?;
            turn.start_subagent(&call("task"), "Background", "Work", child)
                .await?;
            Ok(turn
                .emit(EventKind::tool_finished(call("task"), true, Vec::new()))
                .await?)
        }
    })
    .await;
    let first = subagent(&store, &answer(&chat, "One").await).await;
    let second = subagent(&store, &answer(&chat, "Two").await).await;
    let activity = async || chat.session().row().await.unwrap().status.activity;
    assert_eq!(activity().await, Activity::InProgress);

    let cancelled = elsewhere(&sandbox, &second)
        .await
        .cancel()
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        soon(second.wait_for(&cancelled)).await.unwrap().state,
        TurnState::Cancelled
    );
    gate.add_permits(1);
    let late = soon(first.wait_for(&first.find_turn("1").await.unwrap()))
        .await
        .unwrap();
    assert_eq!(
        (late.state, late.reply().as_str()),
        (TurnState::Complete, "Finished late")
    );
    assert_eq!(activity().await, Activity::Idle);
    assert!(store.doctor().await.unwrap().is_healthy());
}

#[tokio::test]
async fn the_writing_tools_work_for_a_hosts_agent() {
    let (_sandbox, store, chat) = hosting(async |turn: AgentTurn| -> Ran {
        let Ok(Value::Array(request)) = serde_json::from_str(turn.prompt()) else {
            return say(&turn, turn.prompt()).await;
        };
        let tools = turn.tools().writes(Writes::Approved);
        say(
            &turn,
            tools
                .call(request[0].as_str().unwrap(), request[1].clone())
                .await?,
        )
        .await
    })
    .await;
    let use_tool = async |name: &str, arguments: Value| {
        let turn = answer(&chat, json!([name, arguments]).to_string()).await;
        assert_eq!(turn.state, TurnState::Complete, "{turn:?}");
    };
    let last_reply = async |chat: &ChatHandle, number: &str| {
        soon(chat.wait_for(&chat.find_turn(number).await.unwrap()))
            .await
            .unwrap()
            .reply()
    };
    let folder = std::env::temp_dir();
    use_tool(
        "create_session",
        json!({"prompt": "Hello", "workspace": folder}),
    )
    .await;
    let mut rows = store.list(ListQuery::new()).await.unwrap().sessions;
    rows.retain(|it| it.created_by.is_some());
    let other = store.chat(&rows[0].open_link);
    let reply = last_reply(&other, "1").await;
    assert!(
        reply.contains(&chat.link().to_string()) && reply.ends_with("Hello"),
        "{reply}"
    );

    use_tool(
        "send_message",
        json!({"session": other.link(), "message": "Again"}),
    )
    .await;
    assert!(last_reply(&other, "2").await.ends_with("Again"));
    use_tool("create_chat", json!({"prompt": "Aside"})).await;
    let peer = chat.session().chats().await.unwrap().pop().unwrap();
    assert!(
        last_reply(&store.chat(&peer.open_link), "1")
            .await
            .ends_with("Aside")
    );
    use_tool("delete_session", json!({"session": other.link()})).await;
    assert!(other.read().await.is_err());
}
