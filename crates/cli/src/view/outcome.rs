//! Warnings about what a write left undone.

use chatalog::{DeleteOutcome, WriteOutcome};

use crate::console::Console;

pub(crate) fn mention(outcome: &WriteOutcome, console: &mut Console<'_>) {
    let (behind, cause) = match outcome {
        WriteOutcome::ListBehind(cause) => ("the list", cause),
        WriteOutcome::MirrorBehind(cause) => ("VS Code's profile", cause),
        _ => return,
    };
    console.warn(&format!(
        "the change is saved, but {behind} is behind: {}",
        cause.with_cause()
    ));
}

pub(crate) fn mention_deletion(outcome: &DeleteOutcome, console: &mut Console<'_>) {
    if let DeleteOutcome::Unfinished(cause) = outcome {
        let cause = cause.with_cause();
        console.warn(&format!(
            "it is deleted, and the next import finishes cleaning up: {cause}"
        ));
    }
}
