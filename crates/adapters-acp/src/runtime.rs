//! Starting an agent.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_client_protocol::v1::schema::{EnvVariable, McpServer, McpServerStdio};
use async_trait::async_trait;
use chatalog_domain::{FolderUri, ProviderId, SessionLink};
use chatalog_ports::AgentErrorKind::{Failed, NoFolder};
use chatalog_ports::{Agent, AgentError, AgentRuntime, Launch};

use crate::connection::Connection;
use crate::opening::{Workspace, open};
use crate::process::Process;
use crate::session::AcpAgent;
use crate::{AgentCommand, ToolServer, platform};

/// The runtime's configuration. It is queried each time an agent starts.
pub trait Settings: Send + Sync + 'static {
    /// How to start a provider's agent. This may block.
    fn command(&self, provider: &ProviderId) -> Result<AgentCommand, AgentError>;

    /// The providers that have a command of their own.
    fn providers(&self) -> Vec<ProviderId>;

    /// The MCP servers to give to a chat's agent.
    fn tool_servers(&self, chat: &SessionLink) -> Vec<ToolServer>;
}

/// Starts one agent process for each running chat.
pub struct AcpRuntime {
    data_dir: PathBuf,
    settings: Arc<dyn Settings>,
}

/// An agent's command, with its program and folders resolved to paths that exist.
struct LaunchPlan {
    command: AgentCommand,
    program: PathBuf,
    folder: PathBuf,
    other_folders: Vec<PathBuf>,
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
        folders: Vec<FolderUri>,
    ) -> Result<LaunchPlan, AgentError> {
        let settings = Arc::clone(&self.settings);
        let data_dir = self.data_dir.clone();
        let provider = provider.clone();
        let task = tokio::task::spawn_blocking(move || {
            let command = settings.command(&provider)?;
            let existing = |folder| {
                let found = working_directory(Some(folder), &data_dir);
                found
                    .inspect_err(|_| tracing::warn!("a missing folder is left out"))
                    .ok()
            };
            Ok(LaunchPlan {
                program: command.locate(&data_dir)?,
                command,
                folder: working_directory(folders.first(), &data_dir)?,
                other_folders: folders.iter().skip(1).filter_map(existing).collect(),
            })
        });
        task.await.map_err(|error| AgentError::new(Failed, error))?
    }
}

#[async_trait]
impl AgentRuntime for AcpRuntime {
    fn providers(&self) -> Vec<ProviderId> {
        self.settings.providers()
    }

    async fn check(
        &self,
        provider: &ProviderId,
        folder: Option<FolderUri>,
    ) -> Result<(), AgentError> {
        self.plan(provider, Vec::from_iter(folder)).await.map(drop)
    }

    async fn start(&self, launch: &Launch) -> Result<Box<dyn Agent>, AgentError> {
        let plan = self.plan(&launch.provider, launch.folders.clone()).await?;
        let servers = self.settings.tool_servers(&launch.chat);
        let (process, pipes) =
            Process::start(&plan.program, &plan.command, &plan.folder).map_err(|error| {
                let program = plan.program.display();
                AgentError::new(Failed, format!("{program} could not be started: {error}"))
            })?;
        let mut connection = Connection::open(process, pipes).await?;
        let workspace = Workspace {
            folder: plan.folder,
            other_folders: plan.other_folders,
            servers: servers.into_iter().map(mcp_server).collect(),
        };
        let opened = open(&mut connection, &plan.command, workspace, &launch.opening).await;
        let invalid = |cause| AgentError::new(Failed, format!("the agent's answer is {cause}"));
        match opened.and_then(|(id, accepted)| Ok((id.0.parse().map_err(invalid)?, accepted))) {
            Ok((id, accepted)) => {
                let agent = AcpAgent::new(connection, id, &launch.provider, accepted);
                Ok(Box::new(agent))
            }
            Err(error) => {
                connection.close().await;
                Err(error)
            }
        }
    }
}

fn mcp_server(server: ToolServer) -> McpServer {
    let env = (server.env.into_iter()).map(|(name, value)| EnvVariable::new(name, value));
    let stdio = McpServerStdio::new(server.name, server.program).args(server.args);
    McpServer::Stdio(stdio.env(env.collect()))
}

/// Agents look a conversation up by its folder, so a chat without a folder always uses `scratch`.
fn working_directory(given: Option<&FolderUri>, data_dir: &Path) -> Result<PathBuf, AgentError> {
    let folder = given.map_or_else(|| data_dir.join("scratch"), |it| it.display_path().into());
    let made = given.is_some() || platform::create_private_dir(&folder).is_ok();
    if made && folder.is_absolute() && folder.is_dir() {
        return Ok(folder);
    }
    let message = format!("the chat's folder {} does not exist here", folder.display());
    Err(AgentError::new(NoFolder, message))
}
