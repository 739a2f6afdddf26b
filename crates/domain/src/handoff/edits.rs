//! Telling from a call which files it changed. A transcript has no list of them.

use serde_json::Value;

use crate::{ToolCall, ToolStatus};

/// Words in the names of the agents' tools that change files.
const EDITING: [&str; 5] = ["edit", "write", "create", "replace", "patch"];
const PATH_ARGUMENTS: [&str; 4] = ["file_path", "filePath", "path", "notebook_path"];
/// The lines that name a file in the patch format of Codex, which Copilot CLI and `OpenCode` use too.
const PATCH_LINES: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

pub(super) fn edited_paths(call: &ToolCall) -> Vec<String> {
    let (Some(input), ToolStatus::Completed { success: true, .. }) =
        (&call.tool_input, &call.status)
    else {
        return Vec::new();
    };
    let name = call.tool_name.to_ascii_lowercase();
    if EDITING.iter().any(|word| name.contains(word)) {
        let arguments: Value = serde_json::from_str(input).unwrap_or_default();
        if let Some(path) = PATH_ARGUMENTS.iter().find_map(|it| arguments[it].as_str()) {
            return vec![path.to_owned()];
        }
    }
    // A patch can be plain text, or a string within JSON or within a script.
    let Some((_, patch)) = input.split_once("*** Begin Patch") else {
        return Vec::new();
    };
    let lines = patch.lines().flat_map(|it| it.split("\\n"));
    let paths = lines.filter_map(|line| PATCH_LINES.iter().find_map(|it| line.strip_prefix(it)));
    paths
        .map(|it| it.trim_end_matches('\\').to_owned())
        .collect()
}
