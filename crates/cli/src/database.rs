//! The option `--database`, and keeping its password out of messages and command lines.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use chatalog::Chatalog;
use clap::ArgMatches;
use clap::error::{ContextKind, ContextValue};

use crate::error::{Failure, Result};

const SCHEMES: [&str; 2] = ["postgres:", "postgresql:"];

/// The URL that the option or else the environment gives. An empty one means the data directory.
pub(crate) fn url(option: Option<&str>) -> Result<Option<String>> {
    let variable =
        || env::var_os(Chatalog::DATABASE_VARIABLE).map(|it| it.to_string_lossy().into_owned());
    let Some(given) = option
        .map(str::to_owned)
        .or_else(variable)
        .filter(|it| !it.is_empty())
    else {
        return Ok(None);
    };
    match given.strip_prefix('@') {
        Some(path) if is_url(Path::new(path)) => Err(Failure::UrlAsPath),
        Some(path) => match fs::read_to_string(path) {
            Ok(url) => Ok(Some(url.trim().to_owned())),
            Err(error) => Err(Failure::DatabaseFile(path.into(), error)),
        },
        None => Ok(Some(given)),
    }
}

fn is_url(path: &Path) -> bool {
    SCHEMES.iter().any(|it| path.starts_with(it))
}

/// Whether any path among the arguments is really a database's URL. Its password would end up in a message,
/// or in the name of a new folder.
pub(crate) fn has_url_as_path(matches: &ArgMatches) -> bool {
    let mut paths = matches
        .ids()
        .filter_map(|id| matches.try_get_many::<PathBuf>(id.as_str()).ok()?)
        .flatten();
    paths.any(|it| is_url(it))
        || matches
            .subcommand()
            .is_some_and(|(_, inner)| has_url_as_path(inner))
}

/// Keeps a usage error from quoting an argument that holds a database's URL.
pub(crate) fn hide_urls(mut error: clap::Error) -> clap::Error {
    let has_url = |value: &ContextValue| SCHEMES.iter().any(|it| value.to_string().contains(it));
    let quoting = error.context().filter(|(_, value)| has_url(value));
    for kind in quoting.map(|(kind, _)| kind).collect::<Vec<_>>() {
        error.insert(kind, ContextValue::String("postgres://…".to_owned()));
        let tip = "give a database's URL to --database".into();
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
    }
    error
}

/// The URL for a command that does one thing. Many of those can run at once, and a server has few connections.
pub(crate) fn with_small_pool(url: &str) -> String {
    match url.split_once('?') {
        // A later parameter overrides an earlier one.
        Some((address, parameters)) => format!("{address}?pool_size=1&{parameters}"),
        None => format!("{url}?pool_size=1"),
    }
}

/// The option that gives another process the same database. The URL goes into a private file in `data_dir`,
/// because agents and schedulers put even a server's environment on command lines.
pub(crate) fn option(url: Option<&str>, data_dir: &Path) -> Result<Option<OsString>> {
    let mut option = OsString::from("--database=");
    let Some(url) = url else {
        // That process may inherit the variable which this one was told to ignore.
        return Ok(env::var_os(Chatalog::DATABASE_VARIABLE).map(|_| option));
    };
    let path =
        file_with(url, data_dir).map_err(|error| Failure::DatabaseFile(data_dir.into(), error))?;
    option.push("@");
    option.push(path);
    Ok(Some(option))
}

/// Finds or writes the file. Its name is random, since a hash of the URL would let others test passwords.
fn file_with(url: &str, data_dir: &Path) -> io::Result<PathBuf> {
    for entry in fs::read_dir(data_dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "url") && fs::read(&path)? == url.as_bytes() {
            return Ok(path);
        }
    }
    let mut file = tempfile::Builder::new()
        .prefix("database-")
        .suffix(".url")
        .tempfile_in(data_dir)?;
    file.write_all(url.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.keep()?.1)
}
