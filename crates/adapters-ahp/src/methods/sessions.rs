//! Listing, creating and deleting sessions and chats.

use std::num::NonZeroUsize;

use ahp_types::commands::{ChatSource, CreateChatParams, CreateSessionParams, ListSessionsResult};
use ahp_types::errors::ahp_error_codes::{ALREADY_EXISTS, SESSION_ALREADY_EXISTS};
use chatalog_app::NewChat;
use chatalog_domain::{ChatId, ChatUri, Cursor, FolderUri, ListQuery, SessionUri, TurnId};
use serde::Deserialize;

use crate::channels::{Channels, SPEC_SESSION};
use crate::error::{Result, RpcError, require};
use crate::wire::rpc::{Reply, Target, reply};
use crate::wire::{actions, state};

#[derive(Deserialize)]
pub(super) struct Page {
    limit: Option<NonZeroUsize>,
    cursor: Option<Cursor>,
}

/// Without a limit the page has every session, because the editor never asks for a second one.
pub(super) async fn list(channels: &Channels, page: Page) -> Reply {
    let query = page
        .limit
        .map(NonZeroUsize::get)
        .into_iter()
        .fold(ListQuery::new().include_archived().all(), ListQuery::limit);
    let query = page.cursor.into_iter().fold(query, ListQuery::after);
    let page = channels.services.app.listing.list(query).await?;
    reply(&ListSessionsResult {
        items: page.sessions.iter().map(state::session_summary).collect(),
        next_cursor: page.next_cursor.map(|it| it.to_string()),
    })
}

pub(super) async fn create(
    channels: &Channels,
    client: &str,
    params: CreateSessionParams,
) -> Reply {
    channels.services.require_writable()?;
    let named: SessionUri = params.channel.parse()?;
    let provider = params
        .provider
        .map_or(Ok(named.provider().clone()), |it| it.parse())?;
    let is_consistent = *named.provider() == provider || named.provider().as_str() == SPEC_SESSION;
    require(
        is_consistent,
        "a session's URI is `<provider>:/<id>` or `ahp-session:/<id>`",
    )?;

    if named.provider().as_str() == SPEC_SESSION && channels.exists(&params.channel).await {
        return Err(RpcError::new(
            SESSION_ALREADY_EXISTS,
            format!("{named} exists"),
        ));
    }

    let uri = SessionUri::new(provider, named.id().clone());
    let session = channels
        .create_session(uri, folders(params.working_directories)?)
        .await?;
    if let Some(active) = params.active_client.filter(|it| it.client_id == client) {
        session.add_client(active).await;
    }
    reply(&())
}

pub(super) async fn dispose(channels: &Channels, target: Target) -> Reply {
    channels.services.require_writable()?;
    let session = channels.session(&target.channel).await?;
    if session.is_saved() {
        session.handle.delete().await?;
    }
    channels.discard_session(&session);
    reply(&())
}

pub(super) async fn create_chat(channels: &Channels, params: CreateChatParams) -> Reply {
    channels.services.require_writable()?;
    let session = channels.session(&params.channel).await?;
    require(
        session.is_saved(),
        "a session can have further chats only after its first turn",
    )?;
    let message = params
        .initial_message
        .as_ref()
        .map(actions::message)
        .transpose()?;
    let new = NewChat::new()
        .id(chat_id(&params.chat, session.handle.uri())?)
        .folders(folders(params.working_directories)?);

    if channels.exists(&params.chat).await {
        return Err(RpcError::new(
            ALREADY_EXISTS,
            format!("{} exists", params.chat),
        ));
    }

    let chat = match params.source {
        None => session.handle.add_chat(new).await?.value,
        Some(ChatSource::Fork(fork)) => {
            let source = channels.chat(&fork.chat).await?;
            require(
                source.handle.session().uri() == session.handle.uri(),
                "a fork stays in its session",
            )?;
            source
                .handle
                .fork(Some(&TurnId::new(fork.turn_id)), new)
                .await?
                .value
        }
        Some(_) => return Err(RpcError::invalid("a chat is new or a fork")),
    };
    if let Some(message) = message {
        let turns = &channels.services.turns;
        match chat.send(turns.prompt(message, None)).await {
            Ok(sent) => turns.track(sent),
            Err(error) => return chat.remove().await.and(Err(error)).map_err(RpcError::from),
        }
    }
    if params.chat.parse::<ChatUri>().is_err() {
        channels.name_chat(params.chat, chat.link());
    }
    session.refresh().await?;
    reply(&())
}

pub(super) async fn dispose_chat(channels: &Channels, target: Target) -> Reply {
    channels.services.require_writable()?;
    let chat = channels.chat(&target.channel).await?;
    chat.handle.remove().await?;
    chat.session.refresh().await?;
    reply(&())
}

/// The id in a chat's URI, which has the editor's form or is `ahp-chat:/<id>`.
fn chat_id(uri: &str, session: &SessionUri) -> Result<ChatId> {
    if let Some(id) = uri
        .strip_prefix("ahp-chat:/")
        .filter(|it| !it.contains('/'))
    {
        return Ok(id.parse()?);
    }
    let link = uri.parse::<ChatUri>()?.link()?;
    require(
        link.session().id() == session.id(),
        "the chat's URI names another session",
    )?;
    Ok(link.chat().cloned().unwrap_or_else(ChatId::default_chat))
}

fn folders(uris: Option<Vec<String>>) -> Result<Vec<FolderUri>> {
    uris.into_iter()
        .flatten()
        .map(|it| Ok(it.parse()?))
        .collect()
}
