//! Where VS Code keeps its profiles.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::names::Profile;

/// The folders in which VS Code, its Insiders build and their servers keep their user data.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct VsCodeFolders(Vec<PathBuf>);

impl VsCodeFolders {
    /// The default folders under `home`, for all operating systems. No environment variable is
    /// read.
    pub fn under(home: impl AsRef<Path>) -> Self {
        Self::resolve(home.as_ref(), |_| None)
    }

    /// Like [`under`](Self::under), plus the folders that `VSCODE_PORTABLE`, `VSCODE_APPDATA`,
    /// `XDG_CONFIG_HOME` and `APPDATA` point to.
    pub fn from_environment(home: impl AsRef<Path>) -> Self {
        Self::resolve(home.as_ref(), |name| env::var_os(name))
    }

    pub(crate) fn resolve(home: &Path, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let named = |name| Some(PathBuf::from(variable(name).filter(|it| !it.is_empty())?));
        let usual = [".config", "Library/Application Support", "AppData/Roaming"];
        let variables = ["VSCODE_APPDATA", "XDG_CONFIG_HOME", "APPDATA"];
        let chosen = variables.into_iter().filter_map(named);
        let parents = chosen.chain(usual.map(|it| home.join(it)));
        let desktop = parents.flat_map(|it| [it.join("Code"), it.join("Code - Insiders")]);
        let servers = [".vscode-server/data", ".vscode-server-insiders/data"];
        let portable = named("VSCODE_PORTABLE").map(|it| it.join("user-data"));
        let servers = servers.map(|it| home.join(it));
        Self(portable.into_iter().chain(desktop).chain(servers).collect())
    }

    /// The folders that are profiles, without duplicates.
    pub(crate) fn profiles(&self) -> Vec<PathBuf> {
        let mut profiles = Vec::new();
        for profile in self.0.iter().filter_map(|it| Profile(it).locate()) {
            if !profiles.contains(&profile) {
                profiles.push(profile);
            }
        }
        profiles
    }
}
