//! Warnings for a write, a deletion or a read that succeeded only in part.

use chatalog::{DeleteOutcome, UnreadableChat, WriteOutcome};

use crate::console::Console;

pub(crate) fn warn_if_behind(outcome: &WriteOutcome, console: &mut Console<'_>) {
    let (behind, cause) = match outcome {
        WriteOutcome::ListBehind(cause) => ("the list", cause),
        WriteOutcome::MirrorBehind(cause) => ("VS Code's profile", cause),
        _ => return,
    };
    let cause = cause.with_cause();
    let warning = format!("the change is saved, but {behind} is behind: {cause}");
    console.warn(&warning);
}

pub(crate) fn warn_if_unfinished(outcome: &DeleteOutcome, console: &mut Console<'_>) {
    if let DeleteOutcome::Unfinished(cause) = outcome {
        let cause = cause.with_cause();
        console.warn(&format!(
            "it is deleted, and the next import finishes cleaning up: {cause}"
        ));
    }
}

pub(crate) fn warn_of_unreadable(chats: &[UnreadableChat], console: &mut Console<'_>) {
    for UnreadableChat { id, message, .. } in chats {
        console.warn(&format!("the chat {id} is left out: {message}"));
    }
}
