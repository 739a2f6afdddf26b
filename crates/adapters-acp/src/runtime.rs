//! Starting an agent and opening its conversation.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    ForkSessionRequest, Implementation, InitializeRequest, LoadSessionRequest, McpServer,
    McpServerStdio, NewSessionRequest, SessionId, SetSessionModeRequest,
};
use async_trait::async_trait;
use chatalog_domain::{FolderUri, ProviderId, SessionLink};
use chatalog_ports::AgentErrorKind::{Failed, NoFolder, NoHistory};
use chatalog_ports::{Agent, AgentError, AgentRuntime, Launch, Opening};

use crate::connection::Connection;
use crate::process::Process;
use crate::session::AcpAgent;
use crate::{AgentCommand, ToolServer, platform};

/// What a runtime has to be told. It asks anew for each agent.
pub trait Settings: Send + Sync + 'static {
    /// How to start a provider's agent. This may block.
    fn command(&self, provider: &ProviderId) -> Result<AgentCommand, AgentError>;

    /// The servers that the agent of a chat gets.
    fn tool_servers(&self, chat: &SessionLink) -> Vec<ToolServer>;
}

/// Starts one process for each chat that runs.
pub struct AcpRuntime {
    data_dir: PathBuf,
    settings: Arc<dyn Settings>,
}

/// A launch with everything looked up.
struct Plan {
    command: AgentCommand,
    program: PathBuf,
    folder: PathBuf,
}

impl AcpRuntime {
    /// A runtime for the data directory at this absolute path.
    pub fn new(data_dir: PathBuf, settings: impl Settings) -> Self {
        let settings = Arc::new(settings);
        Self { data_dir, settings }
    }

    async fn plan(
        &self,
        provider: &ProviderId,
        folder: Option<FolderUri>,
    ) -> Result<Plan, AgentError> {
        let (settings, data_dir) = (Arc::clone(&self.settings), self.data_dir.clone());
        let provider = provider.clone();
        let planned = tokio::task::spawn_blocking(move || {
            let command = settings.command(&provider)?;

            Ok(Plan {
                program: command.locate(&data_dir)?,
                command,
                folder: working_directory(folder.as_ref(), &data_dir)?,
            })
        });
        planned
            .await
            .map_err(|error| AgentError::new(Failed, error))?
    }
}

#[async_trait]
impl AgentRuntime for AcpRuntime {
    async fn check(
        &self,
        provider: &ProviderId,
        folder: Option<FolderUri>,
    ) -> Result<(), AgentError> {
        self.plan(provider, folder).await.map(drop)
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Agent>, AgentError> {
        let plan = self.plan(&launch.provider, launch.folder.clone()).await?;
        let server = |it: ToolServer| {
            McpServer::Stdio(McpServerStdio::new(it.name, it.program).args(it.args))
        };
        let servers = self
            .settings
            .tool_servers(&launch.chat)
            .into_iter()
            .map(server)
            .collect();
        let (process, pipes) =
            Process::start(&plan.program, &plan.command, &plan.folder).map_err(|error| {
                let program = plan.program.display();
                AgentError::new(Failed, format!("{program} could not be started: {error}"))
            })?;
        let mut connection = Connection::open(process, pipes).await?;
        let opened = open(&mut connection, plan, servers, &launch.opening).await;
        match opened.and_then(|id| {
            id.0.parse()
                .map_err(|cause| AgentError::new(Failed, format!("the agent's answer is {cause}")))
        }) {
            Ok(id) => Ok(Box::new(AcpAgent::new(connection, id, &launch.provider))),
            Err(error) => {
                connection.close().await;
                Err(error)
            }
        }
    }
}

async fn open(
    connection: &mut Connection,
    plan: Plan,
    servers: Vec<McpServer>,
    opening: &Opening,
) -> Result<SessionId, AgentError> {
    let Plan {
        command, folder, ..
    } = plan;
    let patience = command.start_timeout;
    let client = Implementation::new("chatalog", env!("CARGO_PKG_VERSION"));
    let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
    let hello = connection.request(hello, patience, Failed).await?;
    if hello.protocol_version != ProtocolVersion::V1 {
        return Err(AgentError::new(
            Failed,
            "the agent does not speak version 1 of ACP",
        ));
    }

    let able = hello.agent_capabilities;
    let id = match opening {
        Opening::New => {
            let request = NewSessionRequest::new(folder).mcp_servers(servers);
            connection
                .request(request, patience, Failed)
                .await?
                .session_id
        }
        Opening::Load(id) if able.load_session => {
            let id = SessionId::new(id.as_str());
            let request = LoadSessionRequest::new(id.clone(), folder).mcp_servers(servers);
            connection.request(request, patience, NoHistory).await?;
            id
        }
        Opening::Fork(id) if able.session_capabilities.fork.is_some() => {
            let request = ForkSessionRequest::new(id.to_string(), folder).mcp_servers(servers);
            connection
                .request(request, patience, NoHistory)
                .await?
                .session_id
        }
        Opening::Load(_) => {
            return Err(AgentError::new(
                NoHistory,
                "the agent cannot load an earlier conversation",
            ));
        }
        Opening::Fork(_) => {
            let message =
                "the agent cannot fork a conversation, so it would lack this fork's history";
            return Err(AgentError::new(NoHistory, message));
        }
    };
    if let Some(mode) = command.mode {
        let request = SetSessionModeRequest::new(id.clone(), mode);
        connection.request(request, patience, Failed).await?;
    }
    Ok(id)
}

/// Agents find a conversation again by its folder, so a chat without one always gets the same.
fn working_directory(given: Option<&FolderUri>, data_dir: &Path) -> Result<PathBuf, AgentError> {
    let folder = given.map_or_else(|| data_dir.join("scratch"), |it| it.display_path().into());
    let made = given.is_some() || platform::create_private_dir(&folder).is_ok();
    if made && folder.is_absolute() && folder.is_dir() {
        return Ok(folder);
    }
    let message = format!("the chat's folder {} does not exist here", folder.display());
    Err(AgentError::new(NoFolder, message))
}
