//! A host that stores finished turns: `cargo run -p chatalog --example history -- DIR`.

use std::io::{Write, stdout};

use chatalog::{
    Chatalog, FileEdit, FolderUri, ListQuery, Message, NewChat, NewSession, Schedule, SessionEvent,
    ToolCallId, Turn, TurnId, TurnQuery, keys,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Chatalog::open(std::env::args().nth(1).ok_or("give a data directory")?).await?;
    let upkeep = store.start_upkeep(Schedule::new());
    let mut changes = store.changes().await?;

    let new = NewSession::new("my-agent".parse()?).workspace(FolderUri::parse("/srv/shop")?);
    let session = store.create_session(new).await?.value;
    let (chat, turn) = (session.default_chat(), TurnId::new("turn-1"));
    let edit = FileEdit::new(turn.clone(), ToolCallId::new("call-1"), "cart.js");
    chat.record_edit(edit.before("sum\n").after("sum * quantity\n"))
        .await?;
    chat.append_turn(Turn::exchange(turn.clone(), "Fix the total", "Done."))
        .await?;
    chat.set_draft(Some(&Message::user("Now add a test")))
        .await?;
    session
        .set(&keys::TITLE, &"Fix the basket".parse()?)
        .await?;

    let fork = chat
        .fork(Some(&turn), NewChat::new().title("Another way"))
        .await?
        .value;
    let inherited = fork.turns(TurnQuery::last(10)).await?.turns;
    let link = fork.link();
    writeln!(stdout(), "{link} starts with {} turn", inherited.len())?;

    for row in store.list(ListQuery::new().unread()).await?.sessions {
        writeln!(stdout(), "unread: {:?} with {:?}", row.title, row.changes)?;
    }
    if let SessionEvent::Added(row) = changes.next().await? {
        writeln!(stdout(), "added: {}", row.session)?;
    }
    upkeep.stop().await;
    Ok(())
}
