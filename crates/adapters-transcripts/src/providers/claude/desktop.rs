//! Claude Desktop, which gives each of its agent sessions a configuration folder of its own:
//! `<app data>/local-agent-mode-sessions/<account>/<organisation>/<session>/.claude`.

use std::path::{Path, PathBuf};

use crate::problems::ReadProblems;
use crate::scan::files;

/// The app's data folders under the home directory: macOS, Windows, and a packaged Windows app.
const APP_DATA: [&str; 3] = [
    "Library/Application Support",
    "AppData/Roaming",
    "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming",
];
/// The standard build, and the build for third-party model providers.
const BUILDS: [&str; 2] = ["Claude", "Claude-3p"];
const SESSION_FOLDERS: [&str; 2] = ["local-agent-mode-sessions", "claude-code-sessions"];

/// The levels are account, organisation, `agent` (for some sessions only), and session.
const DEPTH: u8 = 4;
/// Folders that are not searched, because they can hold a person's projects of any size.
const NOT_SESSIONS: [&str; 3] = ["outputs", "skills-plugin", "uploads"];

/// The folders in which the app may keep sessions. On Linux they are under `config`.
pub(crate) fn folders(home: &Path, config: &Path) -> Vec<PathBuf> {
    let bases = APP_DATA.map(|it| home.join(it)).into_iter();
    let bases = bases.chain([config.to_owned()]);
    let builds = bases.flat_map(|base| BUILDS.map(|it| base.join(it)));
    (builds.flat_map(|build| SESSION_FOLDERS.map(|it| build.join(it)))).collect()
}

/// The folder of each session under one of the [`folders`].
pub(super) fn sessions(folder: &Path, problems: &mut ReadProblems) -> Vec<PathBuf> {
    let mut found = Vec::new();
    search(folder, DEPTH, &mut found, problems);
    found
}

fn search(folder: &Path, depth: u8, found: &mut Vec<PathBuf>, problems: &mut ReadProblems) {
    for entry in files::list(folder, problems) {
        if !entry.is_folder() || NOT_SESSIONS.contains(&entry.name.as_str()) {
            continue;
        }
        if entry.name == ".claude" {
            found.push(folder.to_owned());
        } else if depth > 0 {
            search(&entry.path(), depth - 1, found, problems);
        }
    }
}
