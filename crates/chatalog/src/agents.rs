//! The builder's options for running agents.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use chatalog_adapters_acp::{AcpRuntime, Settings};
use chatalog_ports::Ports;

use crate::workers::Detached;
use crate::{
    AgentCommand, AgentError, AgentErrorKind, Builder, Config, ProviderId, SessionLink, ToolServer,
};

type ToolServers = dyn Fn(&SessionLink) -> Vec<ToolServer> + Send + Sync;

pub(crate) struct Agents {
    data_dir: PathBuf,
    commands: HashMap<ProviderId, AgentCommand>,
    tool_servers: Option<Box<ToolServers>>,
    workers: Option<Detached>,
}

impl Builder {
    /// Says how to start a provider's agent, whatever `config.toml` says.
    pub fn agent_command(mut self, provider: ProviderId, command: AgentCommand) -> Self {
        self.agents.commands.insert(provider, command);
        self
    }

    /// Gives each agent that is started the servers that `servers` returns for its chat.
    pub fn tool_servers(
        mut self,
        servers: impl Fn(&SessionLink) -> Vec<ToolServer> + Send + Sync + 'static,
    ) -> Self {
        self.agents.tool_servers = Some(Box::new(servers));
        self
    }

    /// Has queues run by processes that outlive this one, and not by background tasks. A worker is
    /// `program` with `args` and then a chat's link, and calls
    /// [`run_queue`](crate::ChatHandle::run_queue).
    pub fn workers(
        mut self,
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        self.agents.workers = Some(Detached {
            program: program.into(),
            args,
        });
        self
    }
}

impl Agents {
    pub(crate) fn new(data_dir: &Path) -> Self {
        Self {
            // If this fails, so does opening the directory.
            data_dir: path::absolute(data_dir).unwrap_or_default(),
            commands: HashMap::new(),
            tool_servers: None,
            workers: None,
        }
    }

    pub(crate) fn wire(mut self, ports: &mut Ports) {
        ports.workers = self.workers.take().map(|it| Arc::new(it) as _);
        ports.agents = Some(Arc::new(AcpRuntime::new(self.data_dir.clone(), self)));
    }
}

impl Settings for Agents {
    /// The file is read each time, so a mistake in it stops nothing else.
    fn command(&self, provider: &ProviderId) -> Result<AgentCommand, AgentError> {
        if let Some(command) = self.commands.get(provider) {
            return Ok(command.clone());
        }
        let unusable = |cause: String| AgentError::new(AgentErrorKind::NotConfigured, cause);
        let config = Config::read(&self.data_dir).map_err(|error| unusable(error.to_string()))?;
        let missing = || unusable(format!("the provider `{provider}` has no agent"));
        config.agent(provider).ok_or_else(missing)
    }

    fn tool_servers(&self, chat: &SessionLink) -> Vec<ToolServer> {
        self.tool_servers.iter().flat_map(|of| of(chat)).collect()
    }
}
