//! What VS Code and its forks have in common: where they keep their data, and how they name folders.

use std::path::{Path, PathBuf};

use crate::json::Object;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::SourceFile;

pub(crate) const WORKSPACES: &str = "User/workspaceStorage";

/// The file in a workspace's storage that says what the workspace is.
pub(crate) const WORKSPACE_FILE: &str = "workspace.json";

/// The folders in which desktop applications keep their data, with this system's first. The others
/// are included because a home directory can be copied from another system.
pub(crate) fn application_folders(environment: &Environment) -> Vec<PathBuf> {
    let mut folders = vec![
        environment.folder("XDG_CONFIG_HOME", &[".config"]),
        (environment.home.join("Library")).join("Application Support"),
        environment.folder("APPDATA", &["AppData", "Roaming"]),
    ];
    if cfg!(target_os = "macos") {
        folders.swap(0, 1);
    } else if cfg!(windows) {
        folders.swap(0, 2);
    }
    folders
}

/// Joins a relative path that is written with slashes.
pub(crate) fn join(root: &Path, relative: &str) -> PathBuf {
    (relative.split('/')).fold(root.to_owned(), |path, part| path.join(part))
}

/// The URI of a workspace's folder. For several folders, it is where their `.code-workspace` file is.
pub(crate) fn workspace_folder(file: &SourceFile, problems: &mut ReadProblems) -> Option<String> {
    let text = file.text(problems)?;
    let workspace = Object::leading(&text);
    workspace.text("folder").or_else(|| {
        let saved = workspace.text("workspace")?;
        let (folder, _) = saved.strip_suffix(".code-workspace")?.rsplit_once('/')?;
        Some(folder.to_owned())
    })
}

/// The text of a URI that is stored as its components.
pub(crate) fn uri_text(uri: &Object<'_>) -> Option<String> {
    uri.text("external").or_else(|| {
        let (scheme, path) = uri.text("scheme").zip(uri.text("path"))?;
        let path = path.replace('%', "%25");
        Some(format!("{scheme}://{}{path}", uri.str("authority")))
    })
}

/// The path of a URI that is stored as its components.
pub(crate) fn uri_path(uri: &Object<'_>) -> Option<String> {
    uri.first_text(&["fsPath", "path"])
}
