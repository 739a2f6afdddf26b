//! `config.toml` in the data directory.

#[cfg(feature = "acp")]
mod agents;

#[cfg(feature = "acp")]
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use chatalog_domain::ProviderId;
use serde::Deserialize;

#[cfg(feature = "acp")]
use crate::AgentCommand;

/// The settings in a data directory's `config.toml`. The file is optional.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The provider for a new session that names none. The default is `local`.
    pub default_provider: ProviderId,
    /// Whether the agents that the command line starts get the session tools that change
    /// something. It is `allow_write` in the table `[tools]`.
    pub agents_may_write: bool,
    #[cfg(feature = "acp")]
    pub(crate) agents: BTreeMap<ProviderId, AgentCommand>,
}

/// A `config.toml` that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    cause: String,
}

/// Tables reject unknown keys, which catches typos. Older versions read the same file, so a new
/// setting must go at the top level or in a new table.
#[derive(Deserialize)]
struct File {
    default_provider: Option<String>,
    #[cfg(feature = "acp")]
    #[serde(default)]
    agents: BTreeMap<String, agents::Table>,
    #[serde(default)]
    tools: ToolsTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolsTable {
    allow_write: bool,
}

impl Config {
    /// Reads the settings of a data directory.
    pub fn read(data_dir: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = data_dir.as_ref().join("config.toml");
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => read.map_err(|error| error.to_string()),
        };
        text.and_then(|text| Self::parse(&text))
            .map_err(|cause| ConfigError { path, cause })
    }

    /// Returns how a provider's agent is started: as configured in the file, or else the provider's
    /// default.
    #[cfg(feature = "acp")]
    pub fn agent(&self, provider: &ProviderId) -> Option<AgentCommand> {
        let set = self.agents.get(provider).cloned();
        set.or_else(|| AgentCommand::known(provider))
    }

    fn parse(text: &str) -> Result<Self, String> {
        // The parser's own report quotes the line, which may hold a secret.
        let file: File = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            format!("line {line}: {}", error.message())
        })?;
        let named = file.default_provider.as_deref().map(ProviderId::from_name);
        let invalid = |cause| format!("`default_provider` is {cause}");
        let named = named.transpose().map_err(invalid)?;
        Ok(Self {
            default_provider: named.unwrap_or_else(ProviderId::local),
            agents_may_write: file.tools.allow_write,
            #[cfg(feature = "acp")]
            agents: agents::commands(file.agents)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_provider_is_local_unless_set() {
        let provider = |text| Config::parse(text).map(|it| it.default_provider);
        assert_eq!(provider("[other]\nkey = 1"), Ok(ProviderId::local()));
        assert_eq!(
            provider("\u{feff}default_provider = 'copilot'\r\n"),
            Ok(ProviderId::copilot())
        );
        assert!(provider("default_provider = 'a b'").is_err());
        let error = provider("\ntoken = s3cret").unwrap_err();
        assert!(
            error.starts_with("line 2") && !error.contains("s3cret"),
            "{error}"
        );
    }
}
