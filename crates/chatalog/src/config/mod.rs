//! `config.toml` in the data directory.

#[cfg(feature = "acp")]
mod agents;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use chatalog_domain::usage::{Price, Prices};
use chatalog_domain::{InvalidValue, Problem, ProviderId, Title};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "acp")]
use crate::AgentCommand;

/// The names at the top level of the file.
const SETTINGS: [&str; 6] = [
    "agents",
    "default_provider",
    "keep_originals",
    "machine",
    "prices",
    "tools",
];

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

/// The settings that opening a store reads. They are parsed alone, so that a mistake in another cannot
/// affect them.
#[derive(Clone, Deserialize)]
pub(crate) struct ImportSettings {
    pub(crate) keep_originals: Option<bool>,
    pub(crate) machine: Option<Title>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolsTable {
    allow_write: bool,
}

impl Config {
    /// Reads the settings of a data directory.
    pub fn read(data_dir: impl AsRef<Path>) -> Result<Self, ConfigError> {
        read(data_dir.as_ref(), Self::parse)
    }

    /// Returns the first mistake in any setting. Unlike [`read`](Self::read), it also refuses a name
    /// that this version does not know, which may be a typo.
    pub fn check(data_dir: impl AsRef<Path>) -> Result<(), ConfigError> {
        read(data_dir.as_ref(), |text| {
            Self::parse(text)?;
            parse_toml::<ImportSettings>(text)?;
            parse_prices(text)?;
            let all: toml::Table = parse_toml(text)?;
            match all.keys().find(|it| !SETTINGS.contains(&it.as_str())) {
                Some(name) => Err(format!("`{name}` is not a setting, and is ignored")),
                None => Ok(()),
            }
        })
    }

    /// Returns how a provider's agent is started: as configured in the file, or else the provider's
    /// default.
    #[cfg(feature = "acp")]
    pub fn agent(&self, provider: &ProviderId) -> Option<AgentCommand> {
        let set = self.agents.get(provider).cloned();
        set.or_else(|| AgentCommand::known(provider))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let file: File = parse_toml(text)?;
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

impl ImportSettings {
    pub(crate) fn read(data_dir: &Path) -> Result<Self, Problem> {
        let not_kept = |ConfigError { path, cause }| {
            Problem::new(
                path,
                format!("no originals are kept until it is corrected: {cause}"),
            )
        };
        read(data_dir, parse_toml).map_err(not_kept)
    }
}

/// Reads the table `prices` alone, so that a mistake in it affects only reports of usage.
pub(crate) fn prices(data_dir: &Path) -> Result<BTreeMap<String, Price>, InvalidValue> {
    read(data_dir, parse_prices).map_err(|error| InvalidValue::new(error.to_string()))
}

fn parse_prices(text: &str) -> Result<BTreeMap<String, Price>, String> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        prices: BTreeMap<String, Price>,
    }
    let File { prices } = parse_toml(text)?;
    if !prices.is_empty() {
        Prices::with(&prices).map_err(|error| error.to_string())?;
    }
    Ok(prices)
}

fn read<T>(data_dir: &Path, parse: fn(&str) -> Result<T, String>) -> Result<T, ConfigError> {
    let path = data_dir.join("config.toml");
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(|error| error.to_string()),
    };
    text.and_then(|text| parse(&text))
        .map_err(|cause| ConfigError { path, cause })
}

fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // The parser's own report quotes the line, which may hold a secret.
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().matches('\n').count() + 1;
        format!("line {line}: {}", error.message())
    })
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
