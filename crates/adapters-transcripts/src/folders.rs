//! Where the agents keep their history.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::TranscriptSource;

use crate::claude::{Claude, desktop};
use crate::codex::Codex;
use crate::copilot::Copilot;
use crate::gemini::Gemini;
use crate::opencode::OpenCode;
use crate::source::Source;

/// The folders in which the agents keep their history.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentFolders {
    claude: PathBuf,
    older_claude: Option<PathBuf>,
    claude_desktop: Vec<PathBuf>,
    codex: PathBuf,
    codex_databases: PathBuf,
    copilot: PathBuf,
    gemini: PathBuf,
    sandboxed_gemini: PathBuf,
    opencode: PathBuf,
    opencode_database: Option<PathBuf>,
}

impl AgentFolders {
    /// The agents' default folders under `home`. No environment variable is read.
    pub fn under(home: impl AsRef<Path>) -> Self {
        Self::resolve(home.as_ref(), |_| None)
    }

    /// Like [`under`](Self::under), but follows the agents' own variables: `CLAUDE_CONFIG_DIR`,
    /// `CODEX_HOME`, `CODEX_SQLITE_HOME`, `COPILOT_HOME`, `GEMINI_CLI_HOME`, `OPENCODE_DB`,
    /// `XDG_CONFIG_HOME` and `XDG_DATA_HOME`.
    pub fn from_environment(home: impl AsRef<Path>) -> Self {
        Self::resolve(home.as_ref(), |name| env::var_os(name))
    }

    fn resolve(home: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let path = |name| (variable(name).filter(|it| !it.is_empty())).map(PathBuf::from);
        let folder = |name, default: PathBuf| path(name).unwrap_or(default);
        let config = folder("XDG_CONFIG_HOME", home.join(".config"));
        let codex = folder("CODEX_HOME", home.join(".codex"));
        let gemini_home = folder("GEMINI_CLI_HOME", home.to_owned());
        let opencode = folder("XDG_DATA_HOME", home.join(".local").join("share")).join("opencode");
        let database = path("OPENCODE_DB").filter(|it| it != Path::new(":memory:"));
        Self {
            claude: folder("CLAUDE_CONFIG_DIR", home.join(".claude")),
            older_claude: (path("CLAUDE_CONFIG_DIR").is_none()).then(|| config.join("claude")),
            claude_desktop: desktop::folders(home, &config),
            codex_databases: folder("CODEX_SQLITE_HOME", codex.clone()),
            codex,
            copilot: folder("COPILOT_HOME", home.join(".copilot")),
            gemini: gemini_home.join(".gemini"),
            sandboxed_gemini: gemini_home.join(".cache").join(".gemini"),
            opencode_database: database.map(|it| opencode.join(it)),
            opencode,
        }
    }

    /// A source for each agent.
    #[doc(hidden)]
    pub fn into_sources(self) -> Vec<Arc<dyn TranscriptSource>> {
        let sources = [
            Source::shared(Claude {
                root: self.claude,
                older_root: self.older_claude,
                desktop: self.claude_desktop,
            }),
            Source::shared(Codex {
                root: self.codex,
                databases: self.codex_databases,
            }),
            Source::shared(Copilot { root: self.copilot }),
            Source::shared(Gemini {
                root: self.gemini,
                sandbox_root: Some(self.sandboxed_gemini),
            }),
            Source::shared(OpenCode {
                root: self.opencode,
                database: self.opencode_database,
            }),
        ];
        sources.into_iter().flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_agent_has_a_source() {
        let sources = AgentFolders::under("/home").into_sources();
        let names: Vec<_> = sources.iter().map(|it| it.provider().to_string()).collect();
        assert_eq!(
            names,
            ["claude", "codex", "copilotcli", "gemini", "opencode"]
        );
    }

    #[test]
    fn opencodes_database_is_named_from_its_data_folder() {
        for (value, expected) in [
            ("work.db", Some("/home/.local/share/opencode/work.db")),
            ("/srv/work.db", Some("/srv/work.db")),
            (":memory:", None),
        ] {
            let variable = |name: &str| (name == "OPENCODE_DB").then(|| value.into());
            let folders = AgentFolders::resolve(Path::new("/home"), variable);
            assert_eq!(folders.opencode_database, expected.map(PathBuf::from));
        }
    }

    #[test]
    fn a_variable_moves_one_agent_and_an_empty_one_none() {
        let folders = AgentFolders::resolve(Path::new("/home"), |name| match name {
            "CODEX_HOME" => Some("/codex".into()),
            "GEMINI_CLI_HOME" => Some("/other".into()),
            _ => Some("".into()),
        });
        let expected = AgentFolders {
            codex: "/codex".into(),
            codex_databases: "/codex".into(),
            gemini: "/other/.gemini".into(),
            sandboxed_gemini: "/other/.cache/.gemini".into(),
            ..AgentFolders::under("/home")
        };
        assert_eq!(folders, expected);
    }
}
