//! A host that runs agents in its own process.

use chatalog::{
    AgentCommand, Approval, ApprovalRequest, Chat, ChatEvent, Chatalog, Message, MessageOrigin,
    NewSession, Prompt, ProviderId, ToolServer, TurnState, async_trait,
};

use chatalog::Confirmation;
use chatalog::stream::Permission;

use super::*;

struct OnlyTheCart;

#[async_trait]
impl Approval for OnlyTheCart {
    async fn approve(&self, request: ApprovalRequest) -> Permission {
        match (request.chat, request.call.description.as_deref()) {
            (Some(_), Some("Edit /cart.js")) => Permission::Granted(Confirmation::UserAction),
            _ => Permission::Denied,
        }
    }
}

#[tokio::test]
async fn a_host_sends_approves_cancels_and_follows() {
    let (stage, provider) = (Stage::new(), "mine".parse::<ProviderId>().unwrap());
    let mut command = AgentCommand::new(AGENT);
    command
        .env
        .insert("HOME".into(), stage.home().display().to_string());
    let builder = Chatalog::builder(stage.data())
        .agent_command(provider.clone(), command)
        .tool_servers(|chat| {
            vec![ToolServer::new(
                "tools",
                "/bin/tools",
                vec![chat.to_string()],
            )]
        })
        .approval(OnlyTheCart);
    let store = builder.open().await.unwrap();

    let mut first = store
        .start_session(NewSession::new(provider), "HOLD never")
        .await
        .unwrap();
    let chat = first.chat.clone();
    let mut subscription = chat.subscribe().await.unwrap();
    let relayed = Prompt::new(Message::new(MessageOrigin::Agent, "EDIT /cart.js")).hops(2);
    assert!(!first.queued && chat.send(relayed).await.unwrap().queued);
    let mut last = chat.send("EDIT /secret").await.unwrap();
    let queue = chat.queue().await.unwrap();
    let hops: Vec<_> = queue.iter().map(|it| it.hops).collect();
    assert_eq!(hops, [0, 2, 0]);

    assert_eq!(chat.cancel().await.unwrap(), Some(first.turn.clone()));
    assert_eq!(first.wait().await.unwrap().state, TurnState::Cancelled);
    let denied = last.wait().await.unwrap();
    assert!(denied.tool_calls().all(chatalog::ToolCall::was_denied));

    let mut seen: Option<Chat> = None;
    while seen.as_ref().is_none_or(|it| it.turns.len() < 3) {
        match subscription.next().await.unwrap() {
            ChatEvent::Snapshot(snapshot) => seen = Some(*snapshot),
            ChatEvent::Action(action) => seen.as_mut().unwrap().apply(&action).unwrap(),
            _ => {}
        }
    }
    let stored = chat.read().await.unwrap();
    assert_eq!(seen.unwrap().turns, stored.turns);
    assert_eq!(stored.turns[1].message.origin, MessageOrigin::Agent);
    let edits = chat.file_edits().await.unwrap();
    let edit = chat.file_edit(&edits[0]).await.unwrap().unwrap();
    assert_eq!(
        (edits.len(), &edit.turn, edit.after.unwrap()),
        (1, &stored.turns[1].id, b"a\nc\nd\n".to_vec())
    );
    assert_eq!(
        stage.heard("session/load")[0]["mcpServers"][0]["args"][0],
        chat.link().to_string()
    );
}
