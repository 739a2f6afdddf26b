//! How agents are started.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use chatalog_adapters_acp::{AcpRuntime, Settings};
use chatalog_ports::Ports;

use crate::workers::Detached;
use crate::{
    AgentCommand, AgentError, AgentErrorKind, Config, ProviderId, SessionLink, ToolServer,
};

type ToolServers = dyn Fn(&SessionLink) -> Vec<ToolServer> + Send + Sync;

#[derive(Default)]
pub(crate) struct Agents {
    data_dir: PathBuf,
    pub(crate) commands: HashMap<ProviderId, AgentCommand>,
    pub(crate) tool_servers: Option<Box<ToolServers>>,
    pub(crate) workers: Option<Detached>,
}

impl Agents {
    pub(crate) fn new(data_dir: &Path) -> Self {
        Self {
            // An error can be ignored here, because opening the directory fails with it too.
            data_dir: path::absolute(data_dir).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(crate) fn wire(mut self, ports: &mut Ports, database: Option<String>) {
        ports.workers = self
            .workers
            .take()
            .map(|it| Arc::new(Detached { database, ..it }) as _);
        ports.agents = Some(Arc::new(AcpRuntime::new(self.data_dir.clone(), self)));
    }
}

impl Settings for Agents {
    /// `config.toml` is read on every call, so a mistake in it affects only starting agents.
    fn command(&self, provider: &ProviderId) -> Result<AgentCommand, AgentError> {
        if let Some(command) = self.commands.get(provider) {
            return Ok(command.clone());
        }
        let unusable = |cause: String| AgentError::new(AgentErrorKind::NotConfigured, cause);
        let config = Config::read(&self.data_dir).map_err(|error| unusable(error.to_string()))?;
        let missing = || unusable(format!("the provider `{provider}` has no agent"));
        config.agent(provider).ok_or_else(missing)
    }

    /// A mistake in `config.toml` is reported when an agent is started.
    fn providers(&self) -> Vec<ProviderId> {
        let configured = Config::read(&self.data_dir)
            .into_iter()
            .flat_map(|it| it.agents.into_keys());
        configured.chain(self.commands.keys().cloned()).collect()
    }

    fn tool_servers(&self, chat: &SessionLink) -> Vec<ToolServer> {
        self.tool_servers.iter().flat_map(|of| of(chat)).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::{AgentCommand, Chatalog, NewSession};

    #[tokio::test]
    async fn a_command_can_be_set_under_a_providers_alias() {
        let scratch = tempfile::tempdir().unwrap();
        let command = AgentCommand::new(scratch.path().join("missing-agent"));
        let builder = Chatalog::builder(scratch.path());
        let builder = builder.agent_command("copilot".parse().unwrap(), command);
        let store = builder.open().await.unwrap();
        let new = NewSession::new("copilot".parse().unwrap());
        let error = store.start_session(new, "Hello").await.unwrap_err();
        assert!(error.to_string().contains("missing-agent"), "{error}");
    }
}
