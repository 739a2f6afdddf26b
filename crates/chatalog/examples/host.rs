//! A host with its own agent loop: `cargo run -p chatalog --example host -- DIR`.

use std::io::{Write, stdout};

use chatalog::stream::{EventKind, Permission, ToolRequest};
use chatalog::{
    AgentFailure, AgentTurn, Approval, ApprovalRequest, ChatHandle, Chatalog, Confirmation, Key,
    ListQuery, Meta, NewSession, ToolCallId, ToolContent, async_trait,
};

type Result = std::result::Result<(), AgentFailure>;

/// A key of our own. Rows show it, and lists can filter by it.
static TICKET: Key<u32> = Key::host("ticket");

/// The agent loop. A real one would send the history and the prompt to a model.
async fn agent(turn: AgentTurn) -> Result {
    let thought = format!("{} turns so far", turn.history().await?.len());
    let signature = Meta::new().with("signature", "c2ln")?;
    turn.emit(EventKind::ReasoningDelta(thought)).await?;
    turn.emit(EventKind::ReasoningMeta(signature)).await?;

    let id = ToolCallId::new("call-1");
    let output = if turn.prompt().starts_with("Fix") {
        if !turn.ask(ToolRequest::new(id.clone(), "edit")).await? {
            return Ok(());
        }
        turn.record_edit(&id, "cart.js", None, Some(b"a\n")).await?;
        "Wrote cart.js".to_owned()
    } else {
        let call = ToolRequest::new(id.clone(), "review");
        turn.emit(EventKind::ToolReady(call)).await?;
        // Without `wait`, the subagent would go on in the background.
        let review = turn.start_subagent(&id, "Review", "Check the cart", reviewer);
        review.await?.wait().await?.reply()
    };
    let result = EventKind::tool_finished(id, true, vec![ToolContent::text(&output)]);
    turn.emit(result).await?;

    for word in output.split_inclusive(' ') {
        turn.emit(EventKind::TextDelta(word.to_owned())).await?;
    }
    let raw = [turn.prompt(), &output];
    Ok(turn.chat().append_log(Some(turn.id()), raw).await?)
}

/// A subagent. Like any agent, it can call the session tools.
async fn reviewer(turn: AgentTurn) -> Result {
    let arguments = serde_json::json!({"withChanges": true});
    let found = turn.tools().call("list_sessions", arguments).await?;
    let verdict = format!("Sessions with edits: {}", found.matches("shop:/").count());
    Ok(turn.emit(EventKind::Text(verdict)).await?)
}

/// Stands in for a dialog.
struct Dialog;

#[async_trait]
impl Approval for Dialog {
    async fn approve(&self, request: ApprovalRequest) -> Permission {
        match request.call.name.as_str() {
            "edit" => Permission::Granted(Confirmation::UserAction),
            _ => Permission::Denied,
        }
    }
}

/// Sends a message, and follows its turn as a user interface would.
async fn converse(chat: &ChatHandle, prompt: &str) -> Result {
    let (mut shown, mut events) = (chat.read().await?, chat.subscribe().await?);
    let mut sent = chat.send(prompt).await?;
    while shown.turns.last().is_none_or(|it| it.id != sent.turn) {
        events.next().await?.apply_to(&mut shown)?;
        let partial = shown.active_turn.as_ref().map(chatalog::Turn::reply);
        write!(stdout(), "\r{prompt}: {}", partial.unwrap_or_default())?;
    }
    let reply = sent.wait().await?.reply();
    Ok(writeln!(stdout(), "\r{prompt}: {reply}")?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let directory = std::env::args().nth(1).ok_or("give a data directory")?;
    let builder = Chatalog::builder(directory).agent("shop".parse()?, agent);
    let store = builder.approval(Dialog).open().await?;

    let new = NewSession::new("shop".parse()?).set(&TICKET, &42);
    let chat = store.create_session(new).await?.value.default_chat();
    converse(&chat, "Fix the total").await?;
    converse(&chat, "Reveiw it").await?;

    // Edit and resend: the second turn goes, with its subagent and its part of the log.
    let first = chat.find_turn("1").await?;
    chat.truncate_with_subagents(Some(&first)).await?;
    converse(&chat, "Review it").await?;

    let query = ListQuery::new().with_value(&TICKET, &42)?;
    serde_json::to_writer_pretty(stdout(), &store.list(query).await?)?;
    Ok(store.close().await?)
}
