//! Counting the lines that Codex's calls changed.

use crate::build::{ChangeCounter, LineCounts, patched_file};
use crate::json::{Json, Object};

/// The patch that a call applies, which is either the whole input or one argument of a command.
pub(super) fn patch_in(input: &str) -> Option<String> {
    const START: &str = "*** Begin Patch";
    if input.starts_with(START) {
        return Some(input.to_owned());
    }
    let arguments = Object::parse(input.contains(START).then_some(input)?)?;
    let command = arguments.get("command").items();
    let mut texts = (command.chain([arguments.get("input")])).filter_map(Json::str);
    texts.find(|it| it.contains(START)).map(Into::into)
}

/// Records a patch in the format of `apply_patch`.
pub(super) fn record_patch(changes: &mut ChangeCounter, call: &str, patch: &str) {
    let mut files: Vec<(&str, LineCounts)> = Vec::new();
    for line in patch.lines() {
        if let Some(file) = patched_file(line) {
            files.push((file, LineCounts::default()));
        } else if let Some((_, counts)) = files.last_mut() {
            counts.count(line);
        }
    }
    for (file, lines) in files {
        changes.record(call, file, lines);
    }
}

/// The counts of one file in the `changes` of a completed item.
pub(super) fn line_counts(change: &Object<'_>) -> LineCounts {
    let whole = LineCounts::of_new_file(&change.str("content"));
    match &*change.str("type") {
        "add" => whole,
        "delete" => LineCounts {
            added: 0,
            removed: whole.added,
        },
        _ => LineCounts::of_diff(&change.str("unified_diff")),
    }
}
