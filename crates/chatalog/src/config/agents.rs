//! The `[agents.<provider>]` tables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::{AgentCommand, ProviderId};

/// One agent's settings. For a built-in provider, a setting that is left out keeps its default.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    command: Option<PathBuf>,
    args: Option<Vec<String>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    mode: Option<String>,
    /// In seconds.
    start_timeout: Option<f64>,
}

pub(super) fn commands(
    tables: BTreeMap<String, Table>,
) -> Result<BTreeMap<ProviderId, AgentCommand>, String> {
    let mut commands = BTreeMap::new();
    for (name, table) in tables {
        let blame = |cause: &str| format!("`agents.{name}` {cause}");
        let provider =
            ProviderId::from_name(&name).map_err(|cause| blame(&format!("is {cause}")))?;
        let command = table.apply(AgentCommand::known(&provider)).map_err(blame)?;
        if commands.insert(provider, command).is_some() {
            return Err(blame("is the same agent as another table"));
        }
    }
    Ok(commands)
}

impl Table {
    fn apply(self, known: Option<AgentCommand>) -> Result<AgentCommand, &'static str> {
        let mut command = known.unwrap_or_else(|| AgentCommand::new(""));
        command.program = self.command.unwrap_or(command.program);
        if command.program.as_os_str().is_empty() {
            return Err("needs a `command`");
        }
        command.args = self.args.unwrap_or(command.args);
        (command.env, command.mode) = (self.env, self.mode);
        if let Some(seconds) = self.start_timeout {
            let timeout = Duration::try_from_secs_f64(seconds).ok();
            let timeout = timeout.filter(|it| !it.is_zero());
            command.start_timeout =
                timeout.ok_or("needs a `start_timeout` of more than 0 seconds")?;
        }
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Config, ProviderId};

    #[test]
    fn a_table_changes_only_what_it_names() {
        let text =
            "[agents.copilot]\nenv = { A = 'b' }\n[agents.mine]\ncommand = 'x'\nstart_timeout = 2";
        let config = Config::parse(text).unwrap();
        let agent = |name| config.agent(&ProviderId::from_name(name).unwrap());

        let copilot = agent("copilotcli").unwrap();
        assert_eq!(
            (copilot.program.to_str(), &*copilot.args[0]),
            (Some("copilot"), "--acp")
        );
        assert_eq!(copilot.env["A"], "b");
        assert_eq!(agent("mine").unwrap().start_timeout.as_secs(), 2);
        assert!(
            ["claude", "codex", "gemini", "opencode"]
                .into_iter()
                .all(|it| agent(it).is_some())
        );
        assert_eq!(agent("local"), None);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            (
                "[agents.mine]\nargs = []",
                "`agents.mine` needs a `command`",
            ),
            (
                "[agents.claude]\ncomand = 'x'",
                "line 2: unknown field `comand`",
            ),
            ("[agents.claude]\nargs = '--acp'", "line 2: invalid type"),
            ("[agents.claude]\nstart_timeout = -1", "more than 0 seconds"),
            ("[agents.'my agent']\ncommand = 'x'", "not a valid provider"),
            ("[agents.copilot]\n[agents.copilotcli]", "the same agent"),
        ] {
            let found = Config::parse(text).unwrap_err();
            assert!(found.contains(cause), "{found}");
        }
    }
}
