//! Messages about what a sync with VS Code changed.

use chatalog::legacy::{Conflict, ConflictField};
use chatalog::{ChatId, ImportReport};

use super::text::count;
use crate::console::Console;

/// Prints what an import overrode, deleted or hid. Later imports do not report it again.
pub(crate) fn report_changes(report: &ImportReport, console: &mut Console<'_>) {
    for profile in &report.profiles {
        for conflict in &profile.conflicts {
            console.warn(&describe(conflict));
        }
        for session in &profile.deleted {
            console.note(&format!(
                "{session} was deleted here, and is now deleted in VS Code."
            ));
        }
        for session in &profile.hidden {
            console.note(&format!(
                "{session} was deleted in VS Code, and is now hidden here."
            ));
        }
        if !profile.unreferenced.is_empty() && report.added > 0 {
            let folders = count(profile.unreferenced.len(), "folder");
            let path = profile.path.display();
            console.note(&format!(
                "Left out of {path}: {folders} that no session refers to."
            ));
        }
    }
}

fn describe(conflict: &Conflict) -> String {
    let kept = &conflict.kept;
    let overridden = &conflict.overridden;
    let field = match conflict.field {
        ConflictField::Title => "title",
        ConflictField::PeerOrder => "order of the chats",
        ConflictField::Draft => "draft",
        _ => "state",
    };
    let chat = conflict.chat.clone().unwrap_or_else(ChatId::default_chat);
    let link = conflict.session.link().with_chat(chat);
    format!(
        "both sides changed the {field} of {link}: \"{kept}\" overrides VS Code's \"{overridden}\""
    )
}
