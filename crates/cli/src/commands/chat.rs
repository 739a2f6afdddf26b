//! `chatalog chat`.

use chatalog::{ChatHandle, ChatKind, NewChat, Saved, Session};
use serde_json::json;

use super::Context;
use crate::args::{ChatCommand, OneChat};
use crate::console::{Console, FAINT, PLAIN};
use crate::error::{Failure, Result};
use crate::view::outcome::{mention, mention_deletion};
use crate::view::text::fit;

pub(super) async fn run(
    context: &Context,
    command: ChatCommand,
    console: &mut Console<'_>,
) -> Result<()> {
    let titled = |title: Option<String>| title.into_iter().fold(NewChat::new(), NewChat::title);
    let whole = |session| {
        find(
            context,
            OneChat {
                session,
                chat: None,
            },
        )
    };
    // Every command that does not make a chat answers with the session's chats as they now are.
    let chat = match command {
        ChatCommand::Add { session, title } => {
            return announce(
                &whole(session)
                    .await?
                    .session()
                    .add_chat(titled(title))
                    .await?,
                console,
            );
        }
        ChatCommand::Fork { chat, at, title } => {
            let chat = find(context, chat).await?;
            let at = match at {
                Some(turn) => Some(chat.find_turn(&turn).await?),
                None => None,
            };
            return announce(&chat.fork(at.as_ref(), titled(title)).await?, console);
        }
        ChatCommand::List { session } => whole(session).await?,
        ChatCommand::Move { chat, position } => {
            let chat = find(context, chat).await?;
            mention(&chat.move_to(position - 1).await?, console);
            chat
        }
        ChatCommand::Rename { chat, title } => {
            let chat = find(context, chat).await?;
            mention(&chat.rename(&title).await?, console);
            chat
        }
        ChatCommand::Remove { chat, yes } => {
            let chat = find(context, chat).await?;
            let question = format!("Delete the chat {} for good?", chat.id().short());
            if !yes && !chat.id().is_default() && console.confirm(&question)? == Some(false) {
                return Err(Failure::Declined);
            }
            mention_deletion(&chat.remove().await?, console);
            chat
        }
    };
    list(chat.session(), console).await
}

pub(super) async fn find(
    context: &Context,
    OneChat { session, chat }: OneChat,
) -> Result<ChatHandle> {
    let linked = context.store.chat(&context.store.resolve(&session).await?);
    match chat {
        Some(fragment) => Ok(linked.session().find_chat(&fragment).await?),
        None => Ok(linked),
    }
}

fn announce(
    Saved {
        value: chat,
        outcome,
        ..
    }: &Saved<ChatHandle>,
    console: &mut Console<'_>,
) -> Result<()> {
    mention(outcome, console);
    let document =
        json!({"session": chat.session().uri(), "chat": chat.id(), "openLink": chat.link()});
    Ok(console.result(&document, &chat.link().to_string())?)
}

async fn list(session: &Session, console: &mut Console<'_>) -> Result<()> {
    let chats = session.chats_with_titles().await?;
    if console.json {
        return Ok(console.document(&json!({"session": session.uri(), "chats": chats}))?);
    }
    let columns = console.screen.width.unwrap_or(usize::MAX);
    console.line(FAINT, &fit("ID        KIND      TITLE", columns))?;
    for (position, chat) in chats.iter().enumerate() {
        let kind = match chat.kind {
            ChatKind::Default => "default".to_owned(),
            ChatKind::Peer => format!("peer {position}"),
            _ => "subagent".to_owned(),
        };
        let title = chat.title.as_ref().map_or("", |title| title.as_str());
        let line = format!("{:8}  {kind:8}  {title}", chat.id.short());
        console.line(PLAIN, &fit(line.trim_end(), columns))?;
    }
    Ok(())
}
