//! Initializes a new agent process, and creates, loads, resumes or forks a conversation in it.

use std::path::PathBuf;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    ForkSessionRequest, Implementation, InitializeRequest, LoadSessionRequest, McpServer,
    NewSessionRequest, PromptCapabilities, ResumeSessionRequest, SessionConfigOption,
    SessionConfigOptionCategory, SessionId, SessionUpdate, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use chatalog_ports::AgentErrorKind::{Failed, NoHistory};
use chatalog_ports::{AgentError, Opening};
use tokio::time::{Instant, timeout, timeout_at};

use crate::AgentCommand;
use crate::connection::{Connection, Incoming};

/// The silence that ends a replay, if the agent replayed before `session/load` returned.
const QUIET_AFTER_LOAD: Duration = Duration::from_millis(250);
/// The silence that ends a replay, if the agent replayed nothing before `session/load` returned.
const QUIET_WITHOUT_REPLAY: Duration = Duration::from_secs(3);
/// The silence that ends a replay, once replayed messages arrive after `session/load` returned.
const QUIET_AFTER_REPLAY: Duration = Duration::from_secs(1);

/// The folders and MCP servers that an agent is given.
pub(crate) struct Workspace {
    pub(crate) folder: PathBuf,
    pub(crate) other_folders: Vec<PathBuf>,
    pub(crate) servers: Vec<McpServer>,
}

/// Opens the conversation. Returns its id, and the content types that the agent accepts in a prompt.
pub(crate) async fn open(
    connection: &mut Connection,
    command: &AgentCommand,
    workspace: Workspace,
    opening: &Opening,
) -> Result<(SessionId, PromptCapabilities), AgentError> {
    let wait = command.start_timeout;
    let client = Implementation::new("chatalog", env!("CARGO_PKG_VERSION"));
    let request = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
    let initialized = connection.request(request, wait, Failed).await?;
    if initialized.protocol_version != ProtocolVersion::V1 {
        let message = "the agent does not speak version 1 of ACP";
        return Err(AgentError::new(Failed, message));
    }
    connection.auth_methods = initialized.auth_methods;

    let capabilities = initialized.agent_capabilities;
    let folder = workspace.folder;
    let servers = workspace.servers;
    let mut other_folders = workspace.other_folders;
    let supported = capabilities.session_capabilities;
    if supported.additional_directories.is_none() {
        other_folders.clear();
    }
    let (id, modes, options) = match opening {
        Opening::New => {
            let request = NewSessionRequest::new(folder).mcp_servers(servers);
            let request = request.additional_directories(other_folders);
            let opened = connection.request(request, wait, Failed).await?;
            (opened.session_id, opened.modes, opened.config_options)
        }
        Opening::Load(id) if capabilities.load_session => {
            let request = LoadSessionRequest::new(id.to_string(), folder).mcp_servers(servers);
            let request = request.additional_directories(other_folders);
            let opened = connection.request(request, wait, NoHistory).await?;
            let skipped = timeout(wait, skip_replay(connection, wait)).await;
            let message = "the agent did not stop replaying the conversation";
            skipped.map_err(|_| AgentError::new(Failed, message))?;
            (id.to_string().into(), opened.modes, opened.config_options)
        }
        Opening::Load(id) if supported.resume.is_some() => {
            let request = ResumeSessionRequest::new(id.to_string(), folder).mcp_servers(servers);
            let request = request.additional_directories(other_folders);
            let opened = connection.request(request, wait, NoHistory).await?;
            (id.to_string().into(), opened.modes, opened.config_options)
        }
        Opening::Fork(id) if supported.fork.is_some() => {
            let request = ForkSessionRequest::new(id.to_string(), folder).mcp_servers(servers);
            let request = request.additional_directories(other_folders);
            let opened = connection.request(request, wait, NoHistory).await?;
            (opened.session_id, opened.modes, opened.config_options)
        }
        Opening::Load(_) => {
            let message = "the agent cannot load an earlier conversation";
            return Err(AgentError::new(NoHistory, message));
        }
        Opening::Fork(_) => {
            let message =
                "the agent cannot fork a conversation, so it would lack this fork's history";
            return Err(AgentError::new(NoHistory, message));
        }
    };

    if let Some(mode) = command.mode.as_deref() {
        let option = options.into_iter().flatten().find(is_mode);
        if let Some(option) = option.filter(|_| modes.is_none()) {
            let request = SetSessionConfigOptionRequest::new(id.clone(), option.id, mode);
            connection.request(request, wait, Failed).await?;
        } else {
            let request = SetSessionModeRequest::new(id.clone(), mode.to_owned());
            connection.request(request, wait, Failed).await?;
        }
    }
    Ok((id, capabilities.prompt_capabilities))
}

fn is_mode(option: &SessionConfigOption) -> bool {
    match &option.category {
        Some(category) => *category == SessionConfigOptionCategory::Mode,
        None => *option.id.0 == *"mode",
    }
}

/// Discards the history that an agent replays when it loads a conversation.
///
/// The replay should end before `session/load` returns, but Gemini CLI 0.55 sends it afterwards.
/// It has no end marker and looks like a reply, so the prompt must wait until the agent is silent.
async fn skip_replay(connection: &mut Connection, start_timeout: Duration) {
    let mut quiet = QUIET_WITHOUT_REPLAY.min(start_timeout / 2);
    while let Ok(incoming) = connection.incoming.try_recv() {
        if is_conversation(&incoming) {
            quiet = QUIET_AFTER_LOAD;
        }
        incoming.discard();
    }
    let mut deadline = Instant::now() + quiet;
    while let Ok(Some(incoming)) = timeout_at(deadline, connection.incoming.recv()).await {
        if is_conversation(&incoming) {
            deadline = Instant::now() + QUIET_AFTER_REPLAY;
        }
        incoming.discard();
    }
}

fn is_conversation(incoming: &Incoming) -> bool {
    let Incoming::Update(notification) = incoming else {
        return false;
    };
    matches!(
        notification.update,
        SessionUpdate::UserMessageChunk(_)
            | SessionUpdate::AgentMessageChunk(_)
            | SessionUpdate::AgentThoughtChunk(_)
            | SessionUpdate::ToolCall(_)
            | SessionUpdate::ToolCallUpdate(_)
    )
}
