//! The protocol's view of agents, sessions and chats.

use ahp_types::state::{self as ahp, SessionStatus};
use chatalog_app::ChatOutline;
use chatalog_domain::{Activity, Changes, Chat, ChatId, ProviderId, SessionRow, ToolStatus, Turn};
use serde_json::{Value, json};

use super::actions::with_options;

pub(crate) const READ: u32 = SessionStatus::IsRead.0;
pub(crate) const ARCHIVED: u32 = SessionStatus::IsArchived.0;

pub(crate) fn with_flag(status: u32, flag: u32, is_set: bool) -> u32 {
    if is_set {
        status | flag
    } else {
        status & !flag
    }
}

fn status(activity: Activity, is_read: bool, is_archived: bool) -> u32 {
    with_flag(
        with_flag(activity.bits().into(), READ, is_read),
        ARCHIVED,
        is_archived,
    )
}

/// The editor sends only to an agent with a model. Each agent picks its own, so it has just one here.
pub(crate) fn agent(provider: &ProviderId, can_run: bool) -> Value {
    let name = provider.display_name();
    let model =
        can_run.then(|| json!({"id": "default", "provider": provider, "name": "Agent's default"}));
    json!({
        "provider": provider,
        "displayName": name,
        "description": format!("Sessions of {name} in Chatalog"),
        "models": Vec::from_iter(model),
        "capabilities": {"multipleChats": {"fork": true}},
    })
}

pub(crate) fn session_summary(row: &SessionRow) -> ahp::SessionSummary {
    let title = row
        .title
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    let peer = |chat: &chatalog_domain::ChatSummary| ahp::SessionChatSummary {
        resource: row.session.chat(&chat.id).to_string(),
        title: chat_title(
            &chat.id,
            &title,
            chat.title
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        ),
        origin: None,
        interactivity: None,
        status: None,
        changes: chat.changes.map(changes),
    };
    let folders: Vec<_> = row
        .working_directories
        .iter()
        .map(ToString::to_string)
        .collect();
    let project = row.project_uri.as_ref().zip(row.project.clone());
    ahp::SessionSummary {
        resource: row.session.to_string(),
        provider: row.provider.to_string(),
        status: status(row.status.activity, !row.unread, row.status.archived),
        created_at: row.created_at.to_string(),
        modified_at: row.modified_at.to_string(),
        project: project.map(|(uri, display_name)| ahp::ProjectInfo {
            uri: uri.to_string(),
            display_name,
        }),
        working_directories: (!folders.is_empty()).then_some(folders),
        changes: row.changes.map(changes),
        chats: (!row.chats.is_empty()).then(|| row.chats.iter().map(peer).collect()),
        default_chat: Some(row.session.chat(&ChatId::default_chat()).to_string()),
        title,
        activity: None,
        origin: None,
        annotations: None,
        meta: None,
    }
}

/// A session's state, without its chats and clients.
pub(crate) fn session_state(row: &SessionRow) -> ahp::SessionState {
    let summary = session_summary(row);
    ahp::SessionState {
        provider: summary.provider,
        title: summary.title,
        status: summary.status,
        project: summary.project,
        working_directories: summary.working_directories,
        default_chat: summary.default_chat,
        lifecycle: ahp::SessionLifecycle::Ready,
        active_clients: Vec::new(),
        chats: Vec::new(),
        input_needed: None,
        activity: None,
        origin: None,
        annotations: None,
        creation_error: None,
        server_tools: None,
        config: None,
        customizations: None,
        changesets: None,
        meta: None,
    }
}

/// The status bits that say whether a chat is read and archived.
pub(crate) fn chat_flags(ChatOutline { chat, flags }: &ChatOutline, session: &SessionRow) -> u32 {
    let is_read = flags
        .read_at
        .map_or(!session.unread, |it| it >= chat.modified_at);
    with_flag(with_flag(0, READ, is_read), ARCHIVED, flags.archived)
}

pub(crate) fn chat_summary(
    chat: &Chat,
    flags: u32,
    session_title: &str,
    is_read_only: bool,
) -> ahp::ChatSummary {
    let is_read_only = is_read_only || chat.id.is_subagent();
    ahp::ChatSummary {
        resource: chat.resource.to_string(),
        title: chat_title(&chat.id, session_title, chat.title.clone()),
        status: u32::from(chat.activity.bits()) | flags,
        modified_at: chat.modified_at.to_string(),
        origin: chat
            .origin
            .as_ref()
            .and_then(|it| serde_json::from_value(json!(it)).ok()),
        interactivity: is_read_only.then_some(ahp::ChatInteractivity::ReadOnly),
        activity: None,
        changes: None,
        movable: None,
        working_directories: None,
    }
}

/// The editor shows the default chat's title as the session's, and renames the session through it.
fn chat_title(chat: &ChatId, session_title: &str, own: String) -> String {
    if chat.is_default() {
        session_title.to_owned()
    } else {
        own
    }
}

/// A running turn, which must have a start time.
pub(crate) fn active_turn(turn: &Turn, chat: &Chat) -> Value {
    let mut json = json!(turn);
    json["startedAt"] = json!(turn.started_at.unwrap_or(chat.modified_at));
    let parts = json["responseParts"].as_array_mut().into_iter().flatten();
    for call in parts.filter_map(|part| part.get_mut("toolCall")) {
        if call["status"] == "pending-confirmation" {
            *call = with_options(call.take());
        }
    }
    json
}

/// The requests of a chat's running turn, for a client that answers without opening the chat.
pub(crate) fn input_requests(chat: &Chat, turn: &Turn) -> Vec<Value> {
    let waiting = turn
        .tool_calls()
        .filter(|it| it.status == ToolStatus::PendingConfirmation);
    let request = |call: &chatalog_domain::ToolCall| {
        json!({
            "kind": "toolConfirmation",
            "id": format!("{}/{}/{}", chat.id, turn.id, call.tool_call_id),
            "chat": chat.resource,
            "turnId": turn.id,
            "toolCall": with_options(json!(call)),
        })
    };
    waiting.map(request).collect()
}

fn changes(changes: Changes) -> ahp::ChangesSummary {
    ahp::ChangesSummary {
        files: Some(changes.files.into()),
        additions: Some(changes.additions.into()),
        deletions: Some(changes.deletions.into()),
    }
}
