//! The actions that take a session from one state to the next.

use std::collections::{HashMap, HashSet};

use ahp_types::state::SessionState;
use serde_json::{Value, json};

use crate::hub::Audience;
use crate::wire::state::{ARCHIVED, READ};

pub(super) fn differences(old: &SessionState, new: &SessionState) -> Vec<(Value, Audience)> {
    let mut actions = Vec::new();
    let known: HashMap<_, _> = old.chats.iter().map(|it| (&it.resource, it)).collect();
    let order: Vec<_> = new.chats.iter().map(|it| &it.resource).collect();
    let present: HashSet<_> = order.iter().copied().collect();
    // The order that clients will have, since they append a new chat.
    let (mut theirs, removed): (Vec<_>, Vec<_>) = old
        .chats
        .iter()
        .map(|it| &it.resource)
        .partition(|it| present.contains(it));
    actions.extend(
        removed
            .iter()
            .map(|chat| json!({"type": "session/chatRemoved", "chat": chat})),
    );
    for chat in &new.chats {
        match known.get(&chat.resource) {
            None => {
                theirs.push(&chat.resource);
                actions.push(json!({"type": "session/chatAdded", "summary": chat}));
            }
            Some(&known) if known != chat => {
                let mut changes = json!(chat);
                changes.as_object_mut().map(|it| it.remove("resource"));
                actions.push(json!({"type": "session/chatUpdated", "chat": chat.resource, "changes": changes}));
            }
            Some(_) => {}
        }
    }

    if old.title != new.title {
        actions.push(json!({"type": "session/titleChanged", "title": new.title}));
    }
    let changed = old.status ^ new.status;
    if changed & READ != 0 {
        actions.push(json!({"type": "session/isReadChanged", "isRead": new.status & READ != 0}));
    }
    if changed & ARCHIVED != 0 {
        actions.push(
            json!({"type": "session/isArchivedChanged", "isArchived": new.status & ARCHIVED != 0}),
        );
    }

    let folders = [old, new].map(|it| it.working_directories.as_ref());
    actions.extend(
        missing(folders[0], folders[1])
            .map(|it| json!({"type": "session/workingDirectoryRemoved", "directory": it})),
    );
    actions.extend(
        missing(folders[1], folders[0])
            .map(|it| json!({"type": "session/workingDirectorySet", "directory": it})),
    );
    let requests = [old, new].map(|it| it.input_needed.as_ref());
    actions.extend(
        missing(requests[0], requests[1])
            .map(|it| json!({"type": "session/inputNeededRemoved", "id": json!(it)["id"]})),
    );
    actions.extend(
        missing(requests[1], requests[0])
            .map(|it| json!({"type": "session/inputNeededSet", "request": it})),
    );

    let reordered = (theirs != order).then(|| {
        (
            json!({"type": "session/chatsReordered", "chats": order}),
            Audience::Current,
        )
    });
    actions
        .into_iter()
        .map(|it| (it, Audience::All))
        .chain(reordered)
        .collect()
}

/// The items that `others` lacks.
fn missing<'a, T: PartialEq>(
    items: Option<&'a Vec<T>>,
    others: Option<&'a Vec<T>>,
) -> impl Iterator<Item = &'a T> {
    items
        .into_iter()
        .flatten()
        .filter(move |it| others.is_none_or(|others| !others.contains(it)))
}
