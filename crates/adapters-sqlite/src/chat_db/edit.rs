//! Applies a `ChatEdit` to the tables of a chat's database.

use chatalog_domain::TurnOffset;
use chatalog_ports::ChatEdit;
use chatalog_sqlite_support::Result;
use rusqlite::Connection;

use super::{items, journal, records, turns};

pub(super) fn apply(connection: &Connection, edit: &ChatEdit) -> Result<()> {
    if let Some(first) = edit_turns(connection, edit)? {
        let mut changes = records::CHANGES.read_or_default(connection)?;
        changes.note(first);
        records::CHANGES.write(connection, &changes)?;
    }
    journal::append(connection, &edit.journal)?;
    (edit.remove.iter()).try_for_each(|key| items::remove(connection, key))?;
    (edit.put.iter()).try_for_each(|item| items::put(connection, item))
}

/// Returns the first place that has changed.
fn edit_turns(connection: &Connection, edit: &ChatEdit) -> Result<Option<TurnOffset>> {
    let (continued, whole) = edit
        .turns
        .split_at(edit.turns.len().min(usize::from(edit.kept_parts > 0)));
    let truncated = edit
        .truncate
        .map(|from| turns::ids_from(connection, from))
        .transpose()?;
    let replaced = whole.iter().map(|it| &it.turn.id);
    let mut positions: Vec<_> = whole.iter().filter_map(|it| it.position).collect();
    // Erase all before inserting any, since a turn may move to the position of another.
    for turn in truncated
        .iter()
        .flatten()
        .chain(&edit.erase)
        .chain(replaced)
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
