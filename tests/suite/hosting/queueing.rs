//! The queue of a host's own agent.

use std::time::Duration;

use chatalog::stream::EventKind;
use chatalog::{AgentErrorKind, AgentFailure, AgentTurn, Chatalog, Error, Message, Prompt};

use super::{hosting, id, mine, new_chat, prompts};
use crate::library::{elsewhere, soon};
use crate::sandbox::Sandbox;

/// Runs until it is cancelled if its prompt is `wait`.
async fn waiting(turn: AgentTurn) -> Result<(), AgentFailure> {
    while turn.prompt() == "wait" {
        turn.emit(EventKind::TextDelta(".".into())).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

#[tokio::test]
async fn waiting_messages_are_replaced_removed_and_reordered_and_no_id_runs_twice() {
    let (_sandbox, _store, chat) = hosting(waiting).await;
    let prompt = |name: &str| Prompt::from(name).id(id(name));
    for name in ["wait", "a", "b", "c"] {
        chat.send(prompt(name)).await.unwrap();
    }
    assert!(!chat.replace_queued(&id("wait"), None).await.unwrap());
    assert!(
        chat.replace_queued(&id("a"), Some(Message::user("edited")))
            .await
            .unwrap()
    );
    assert!(chat.replace_queued(&id("b"), None).await.unwrap());
    chat.reorder_queue(&[id("c")]).await.unwrap();
    chat.cancel().await.unwrap();
    soon(chat.wait_for(&id("a"))).await.unwrap();
    assert_eq!(prompts(&chat).await, ["wait", "c", "edited"]);
    assert!(matches!(
        chat.send(prompt("c")).await,
        Err(Error::DuplicateTurn { .. })
    ));
}

#[tokio::test]
async fn a_message_behind_an_idle_recording_is_queued_and_a_deletion_is_reported_as_such() {
    let (_sandbox, _store, chat) = hosting(waiting).await;
    let recording = chat.record().await.unwrap();
    let mut sent = chat.send("wait").await.unwrap();
    assert!(sent.queued);
    recording.finish().await.unwrap();
    while chat.read().await.unwrap().active_turn.is_none() {}
    chat.session().delete().await.unwrap();
    let ended = soon(sent.wait()).await;
    assert!(
        matches!(ended, Err(Error::SessionDeleted { .. })),
        "{ended:?}"
    );
}

#[test]
fn after_a_crash_only_a_process_with_the_agent_runs_the_waiting_messages() {
    let sandbox = Sandbox::new();
    let open = || {
        Chatalog::builder(sandbox.data())
            .agent(mine(), waiting)
            .open()
    };
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
    };
    let link = runtime().block_on(async {
        let chat = new_chat(&open().await.unwrap()).await;
        chat.send("wait").await.unwrap();
        chat.send("next").await.unwrap().chat.link()
    });
    runtime().block_on(async {
        let chat = open().await.unwrap().chat(&link);
        let refused = elsewhere(&sandbox, &chat).await.run_queue().await;
        assert!(
            matches!(refused, Err(Error::Agent(it)) if it.kind() == AgentErrorKind::NotConfigured)
        );
        chat.run_queue().await.unwrap();
        assert_eq!(
            chat.read().await.unwrap().turns[1].state,
            chatalog::TurnState::Complete
        );
    });
}
