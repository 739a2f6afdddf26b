//! Applies a `ChatEdit` to the tables of a chat's database.

use std::collections::BTreeSet;

use chatalog_domain::{TurnId, TurnOffset};
use chatalog_ports::ChatEdit;
use chatalog_sqlite_support::Result;
use rusqlite::Connection;

use super::{items, journal, records, turns};

pub(super) fn apply(connection: &Connection, edit: &ChatEdit) -> Result<()> {
    let removed = removed_turns(connection, edit)?;
    let changes_rewound = edit.changes_turns() && update_totals(connection, edit, &removed)?;
    let first = edit_turns(connection, edit, &removed)?;
    if first.is_some() || changes_rewound {
        let mut changes = records::CHANGES.read_or_default(connection)?;
        if let Some(first) = first {
            changes.note(first);
        }
        if changes_rewound {
            changes.note_rewound();
        }
        records::CHANGES.write(connection, &changes)?;
    }
    journal::append(connection, &edit.journal)?;
    (edit.remove.iter()).try_for_each(|key| items::remove(connection, key))?;
    items::put_all(connection, &edit.put)
}

/// The turns that the edit erases or replaces.
fn removed_turns(connection: &Connection, edit: &ChatEdit) -> Result<BTreeSet<TurnId>> {
    let truncated = edit
        .truncate
        .map(|from| turns::ids_from(connection, from))
        .transpose()?;
    let named = edit
        .erase
        .iter()
        .chain(edit.turns.iter().map(|it| &it.turn.id));
    Ok(truncated
        .into_iter()
        .flatten()
        .chain(named.cloned())
        .collect())
}

/// Stores the totals that the edit will lead to, so it must run before the turns change. Returns
/// whether the edit concerns a rewound turn.
fn update_totals(
    connection: &Connection,
    edit: &ChatEdit,
    removed: &BTreeSet<TurnId>,
) -> Result<bool> {
    let mut totals = turns::totals(connection)?;
    let mut changes_rewound = edit.turns.iter().any(|it| it.position.is_none());
    for id in removed {
        if let Some(old) = turns::without_parts(connection, id)? {
            totals.remove(&old);
            changes_rewound |= old.position.is_none();
        }
    }
    totals.add(&edit.turns);
    records::TOTALS.write(connection, &totals)?;
    Ok(changes_rewound)
}

/// Returns the first place that has changed.
fn edit_turns(
    connection: &Connection,
    edit: &ChatEdit,
    removed: &BTreeSet<TurnId>,
) -> Result<Option<TurnOffset>> {
    let (continued, whole) = edit
        .turns
        .split_at(edit.turns.len().min(usize::from(edit.kept_parts > 0)));
    let mut positions: Vec<_> = whole.iter().filter_map(|it| it.position).collect();
    // Erase all before inserting any, since a turn may move to the position of another.
    for turn in removed
        .iter()
        .filter(|id| continued.iter().all(|it| it.turn.id != **id))
    {
        positions.extend(turns::erase(connection, turn)?);
        journal::end(connection, turn)?;
    }
    if let Some((from, by)) = edit.shift {
        turns::shift(connection, from, by)?;
        positions.push(from);
    }
    turns::insert(connection, whole)?;
    let mut first = positions.into_iter().min().map(TurnOffset::of_turn);
    for end in continued {
        let part = edit.kept_parts;
        turns::replace_end(connection, part as usize, end)?;
        first = first
            .into_iter()
            .chain(end.position.map(|position| TurnOffset { position, part }))
            .min();
    }
    Ok(first)
}
