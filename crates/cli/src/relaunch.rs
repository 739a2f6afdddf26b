//! Starting this program again: as a worker, and as the tool server of an agent.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use chatalog::{Builder, Config, ProviderId, ToolServer};

use crate::context::Context;
use crate::database;
use crate::error::Result;

/// Tells the library how to start this program as a worker and as a tool server.
pub(crate) fn configure(
    builder: Builder,
    data_dir: &Path,
    home: Option<&Path>,
    database: Option<String>,
) -> Builder {
    let Ok(program) = env::current_exe() else {
        return builder;
    };
    let dirs = directory_args(data_dir, home);
    let data_dir = absolute(data_dir);
    let builder = builder.workers(&program, dirs.iter().chain([&"run-queue".into()]));
    builder.tool_servers(move |chat| {
        let may_write = Config::read(&data_dir).is_ok_and(|config| config.agents_may_write);
        let options = with_database(dirs.clone(), database.as_deref(), &data_dir).ok();
        let server = options.and_then(|it| Server::new(&it, Some(chat.to_string()), may_write));
        Vec::from_iter(server.map(|it| ToolServer::new("chatalog", &program, it.args).env(it.env)))
    })
}

/// The options that give another process the same store and home, whatever its working directory.
pub(crate) fn store_args(context: &Context, home: Option<&Path>) -> Result<Vec<OsString>> {
    let Context {
        data_dir, database, ..
    } = context;
    with_database(
        directory_args(data_dir, home),
        database.as_deref(),
        &absolute(data_dir),
    )
}

fn with_database(
    mut args: Vec<OsString>,
    url: Option<&str>,
    data_dir: &Path,
) -> Result<Vec<OsString>> {
    args.extend(database::option(url, data_dir)?);
    Ok(args)
}

fn directory_args(data_dir: &Path, home: Option<&Path>) -> Vec<OsString> {
    let mut dirs = Vec::new();
    if let Some(home) = home {
        dirs.extend(["--home".into(), absolute(home).into()]);
    }
    dirs.extend(["--data-dir".into(), absolute(data_dir).into()]);
    dirs
}

fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The arguments and environment that make a tool server see the same sessions as this process.
pub(crate) struct Server {
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
}

impl Server {
    /// `None` if a path is not Unicode, which neither ACP nor a client's settings can carry.
    pub(crate) fn new(dirs: &[OsString], caller: Option<String>, may_write: bool) -> Option<Self> {
        let dirs = dirs.iter().map(|it| it.clone().into_string().ok());
        let mut args = dirs.collect::<Option<Vec<_>>>()?;
        args.push("mcp".to_owned());
        if let Some(chat) = caller {
            args.extend(["--as".to_owned(), chat]);
        }
        args.extend(may_write.then(|| "--allow-write".to_owned()));

        // Codex passes none of these on to a server.
        Some(Self {
            args,
            env: agent_variables()?,
        })
    }
}

/// The variables of this process that relocate the agents' files, or `None` if one is not Unicode.
pub(crate) fn agent_variables() -> Option<Vec<(String, String)>> {
    let providers = ProviderId::built_in();
    let names: BTreeSet<_> = providers.iter().flat_map(ProviderId::variables).collect();
    let values = names
        .into_iter()
        .filter_map(|&name| Some((name, env::var_os(name).filter(|it| !it.is_empty())?)));
    values
        .map(|(name, value)| Some((name.to_owned(), value.into_string().ok()?)))
        .collect()
}
