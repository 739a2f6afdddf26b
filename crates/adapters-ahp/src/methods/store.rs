//! The `chatalog/*` methods that read, create and continue sessions.

use std::collections::BTreeMap;

use chatalog_app::{NewSession, Prompt, ReadOptions, TurnQuery};
use chatalog_domain::{Approve, FolderUri, NativeId, ProviderId, Turn, TurnId};
use serde::Deserialize;
use serde_json::json;

use crate::services::Services;
use crate::wire::rpc::{Reply, Target, reply};

#[derive(Deserialize)]
pub(super) struct Read {
    channel: String,
    last: Option<u32>,
    before: Option<u32>,
    #[serde(default)]
    rewound: bool,
}

#[derive(Deserialize)]
pub(super) struct Create {
    provider: ProviderId,
    id: Option<NativeId>,
    title: Option<String>,
    workspace: Option<FolderUri>,
    metadata: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub(super) struct AppendTurn {
    channel: String,
    turn: Turn,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SendMessage {
    channel: String,
    text: String,
    turn_id: Option<TurnId>,
    #[serde(default)]
    approve_all: bool,
    #[serde(default)]
    as_text: bool,
}

pub(super) async fn read(services: &Services, params: Read) -> Reply {
    let link = services.app.listing.resolve(&params.channel).await?;
    let mut options = link
        .turn()
        .cloned()
        .into_iter()
        .fold(ReadOptions::new(), ReadOptions::turn);
    if params.last.or(params.before).is_some() {
        let page = TurnQuery::last(params.last.unwrap_or(u32::MAX));
        options = options.page(params.before.into_iter().fold(page, TurnQuery::before));
    }
    if params.rewound {
        options = options.rewound();
    }
    reply(
        &services
            .app
            .handles
            .conversation_with(&link, options)
            .await?,
    )
}

pub(super) async fn create(services: &Services, params: Create) -> Reply {
    services.require_writable()?;
    let new = params
        .id
        .into_iter()
        .fold(NewSession::new(params.provider), NewSession::own_id);
    let new = params
        .title
        .as_deref()
        .into_iter()
        .fold(new, NewSession::title);
    let new = params
        .workspace
        .into_iter()
        .fold(new, NewSession::workspace);
    let metadata = params.metadata.into_iter().flatten();
    let new = metadata.fold(new, |new, (key, text)| new.set_text(&key, text));
    let session = services.app.handles.create_session(new).await?.value;
    reply(&session.row().await?)
}

pub(super) async fn delete(services: &Services, target: Target) -> Reply {
    services.require_writable()?;
    services.session(&target.channel).await?.delete().await?;
    reply(&())
}

pub(super) async fn append_turn(services: &Services, params: AppendTurn) -> Reply {
    services.require_writable()?;
    services
        .chat(&params.channel)
        .await?
        .append_turn(params.turn)
        .await?;
    reply(&())
}

/// Like `chatalog send`, the turn asks nobody for permission and can outlive the server.
pub(super) async fn send(services: &Services, params: SendMessage) -> Reply {
    services.require_writable()?;
    let approve = if params.approve_all {
        Approve::All
    } else {
        Approve::None
    };
    let prompt = Prompt::from(params.text).approve(approve);
    let mut prompt = params.turn_id.into_iter().fold(prompt, Prompt::id);
    if params.as_text {
        prompt = prompt.as_text();
    }
    let sent = services.chat(&params.channel).await?.send(prompt).await?;
    reply(&json!({
        "session": sent.chat.session().uri(),
        "openLink": sent.chat.link(),
        "turnId": sent.turn,
        "queued": sent.queued,
    }))
}

pub(super) async fn cancel(services: &Services, target: Target) -> Reply {
    services.require_writable()?;
    reply(&services.chat(&target.channel).await?.cancel().await?)
}
