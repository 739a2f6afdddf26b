//! Telling from a call which files it changed. A transcript has no list of them.

use serde_json::Value;

use crate::{ToolCall, ToolStatus};

/// Words in the names of the agents' tools that change files.
const EDITING: [&str; 5] = ["edit", "write", "create", "replace", "patch"];
const PATH_ARGUMENTS: [&str; 6] = [
    "file_path",
    "filePath",
    "path",
    "notebook_path",
    "target_file",
    "relativeWorkspacePath",
];
/// The lines that name a file in the patch format of Codex, which Copilot CLI and `OpenCode` use too.
pub(crate) const PATCH_LINES: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

pub(crate) fn edited_paths(call: &ToolCall) -> Vec<String> {
    if !matches!(call.status, ToolStatus::Completed { success: true, .. }) {
        return Vec::new();
    }
    if let Some((path, _)) = edit_arguments(call) {
        return vec![path];
    }
    if call.tool_name == "multi_replace_string_in_file" {
        let input = call.tool_input.as_deref().unwrap_or_default();
        let arguments: Value = serde_json::from_str(input).unwrap_or_default();
        let all = arguments["replacements"].as_array().into_iter().flatten();
        let paths = all.filter_map(|it| it["filePath"].as_str());
        return paths.map(str::to_owned).collect();
    }
    let patch = patch_in(call).unwrap_or_default();
    let file = |line: &str| {
        PATCH_LINES
            .iter()
            .find_map(|it| Some(line.strip_prefix(it)?.to_owned()))
    };
    patch.lines().filter_map(file).collect()
}

/// The path and all the arguments of a call that changes one file.
pub(crate) fn edit_arguments(call: &ToolCall) -> Option<(String, Value)> {
    let name = call.tool_name.to_ascii_lowercase();
    let is_editing = EDITING.iter().any(|word| name.contains(word));
    let input = call.tool_input.as_ref().filter(|_| is_editing)?;
    let arguments: Value = serde_json::from_str(input).ok()?;
    let path = PATH_ARGUMENTS
        .iter()
        .find_map(|it| arguments[it].as_str())?;
    Some((path.to_owned(), arguments))
}

/// The lines of the patch in a call's input.
pub(crate) fn patch_in(call: &ToolCall) -> Option<String> {
    let (_, rest) = call.tool_input.as_ref()?.split_once("*** Begin Patch")?;
    let mut patch = rest
        .rsplit_once("*** End Patch")
        .map_or(rest, |it| it.0)
        .to_owned();
    // A patch can be plain text, a string in JSON or in a script, or a string in a script in JSON.
    for _ in 0..2 {
        if patch.starts_with('\\') {
            let unescaped = serde_json::from_str(&format!("\"{patch}\""));
            patch = unescaped.unwrap_or_else(|_| patch.replace("\\\\n", "\n").replace("\\n", "\n"));
        }
    }
    Some(patch)
}
