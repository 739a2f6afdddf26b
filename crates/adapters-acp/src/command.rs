//! How an agent is started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use chatalog_domain::ProviderId;
use chatalog_domain::provider::{PROVIDERS, ProviderDescriptor};
use chatalog_ports::{AgentError, AgentErrorKind};

/// The search path to use if `PATH` is not set.
const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// A program that speaks the Agent Client Protocol on stdin and stdout. It is never started through
/// a shell.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentCommand {
    /// A name to look for on the `PATH`, or a path, absolute or relative to the data directory.
    pub program: PathBuf,
    /// The program's arguments.
    pub args: Vec<String>,
    /// Environment variables to add to those that the agent inherits from this process.
    pub env: BTreeMap<String, String>,
    /// The id of the agent's mode to switch to, such as a mode that asks before each edit.
    pub mode: Option<String>,
    /// The timeout for each request during the agent's startup. The default is 45 seconds.
    pub start_timeout: Duration,
}

/// A Model Context Protocol server that an agent starts, and talks to over stdin and stdout.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolServer {
    pub(crate) name: String,
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
}

impl ToolServer {
    /// The server that agents will know by `name`. The path of `program` must be absolute.
    pub fn new(name: impl Into<String>, program: impl Into<PathBuf>, args: Vec<String>) -> Self {
        Self {
            name: name.into(),
            program: program.into(),
            args,
            env: BTreeMap::new(),
        }
    }

    /// Sets environment variables for the server. Some agents pass on almost none of their own.
    #[must_use]
    pub fn env(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.env.extend(variables);
        self
    }
}

impl AgentCommand {
    /// A program without arguments.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            mode: None,
            start_timeout: Duration::from_secs(45),
        }
    }

    /// The default command of a [built-in](ProviderId::built_in) provider.
    pub fn known(provider: &ProviderId) -> Option<Self> {
        let usual = ProviderDescriptor::of(provider)?.acp.as_ref()?;
        Some(Self {
            args: usual.args.iter().map(|arg| (*arg).to_owned()).collect(),
            ..Self::new(usual.program)
        })
    }

    /// The program's absolute path. The agent's working directory is not searched, so a file in it
    /// cannot pose as the agent.
    pub(crate) fn locate(&self, base: &Path) -> Result<PathBuf, AgentError> {
        let own = self.env.get("PATH").map(OsString::from);
        let path = own.or_else(|| env::var_os("PATH"));
        let found = which::which_in(&self.program, path.or(Some(FALLBACK_PATH.into())), base);
        found.map(|found| base.join(found)).map_err(|_| {
            let mut known = PROVIDERS.iter().filter_map(|it| it.acp.as_ref());
            let advice = match known.find(|it| self.program == Path::new(it.program)) {
                Some(it) => format!("install it with `{}`", it.install),
                None if self.program.to_string_lossy().contains(' ') => {
                    "no shell reads `command`, so its arguments go in `args`".to_owned()
                }
                None => "install it, or correct its `command` in config.toml".to_owned(),
            };
            let program = self.program.display();
            let message = format!("the program `{program}` was not found: {advice}");
            AgentError::new(AgentErrorKind::NotInstalled, message)
        })
    }
}

/// Omits arguments and environment variables, which may hold API keys.
impl fmt::Debug for AgentCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentCommand")
            .field("program", &self.program)
            .finish_non_exhaustive()
    }
}
