//! Applies a `ChatEdit`.

use chatalog_domain::{
    ItemKind, SessionUri, StorageId, StoredTurn, Totals, TurnChanges, TurnOffset,
};
use chatalog_ports::{ChatEdit, Topic};

use super::records::{self, record, record_or_default};
use super::turns::{self, COLUMNS, SUPERSEDED, TurnRow, Turns};
use super::{items, parts};
use crate::codec::{Result, damaged, digest, index, parse, to_json};
use crate::connection::{Connection, get};

/// Locks a database's row and edits it. Returns the chat's session, and its totals after the edit.
pub(super) async fn apply(
    transaction: &Connection,
    storage: &StorageId,
    edit: &ChatEdit,
) -> Result<(SessionUri, Totals)> {
    let row = records::select(
        transaction,
        storage,
        "session_uri, version + 1, totals, changes",
        "FOR NO KEY UPDATE",
    )
    .await?;
    let session: SessionUri = parse(&get::<String>(&row, 0)?)?;
    let version: i64 = get(&row, 1)?;
    let mut totals = record(&row, 2)?;
    let mut changes = record_or_default(&row, 3)?;
    if edit.changes_turns() || edit.shift.is_some() {
        edit_turns(
            Turns::new(transaction, storage),
            edit,
            &mut totals,
            &mut changes,
        )
        .await?;
    }
    if let Some(first) = edit.journal.first() {
        let turn = digest(first.turn_id().as_str());
        let actions = to_json(&edit.journal)?;
        transaction
            .execute(
                "INSERT INTO journals VALUES ($1, $2, $3, $4)",
                &[&storage.as_str(), &version, &turn, &actions],
            )
            .await?;
    }
    for key in &edit.remove {
        items::remove(transaction, storage, key).await?;
    }
    items::put(transaction, storage, &edit.put).await?;
    let sql = "UPDATE databases SET version = $2, totals = $3, changes = $4 WHERE storage = $1";
    transaction
        .execute(
            sql,
            &[
                &storage.as_str(),
                &version,
                &to_json(&totals)?,
                &to_json(&changes)?,
            ],
        )
        .await?;

    transaction.notify(Topic::Session(session.clone()));
    if edit
        .put
        .iter()
        .any(|it| it.key.kind == ItemKind::QueuedMessage)
    {
        transaction.notify(Topic::Queues);
    }
    Ok((session, totals))
}

async fn edit_turns(
    turns: Turns<'_>,
    edit: &ChatEdit,
    totals: &mut Totals,
    changes: &mut TurnChanges,
) -> Result<()> {
    let (continued, whole) = edit
        .turns
        .split_at(edit.turns.len().min(usize::from(edit.kept_parts > 0)));
    // All are erased before any is inserted, since a turn may move to the position of another.
    let mut erased = delete_rows(turns, edit).await?;
    let changes_rewound = edit.turns.iter().any(|it| it.position.is_none())
        || erased.iter().any(|it| it.0 >= SUPERSEDED);
    // A damaged turn counts as absent, so that it can be erased.
    erased
        .iter()
        .flat_map(turns::head)
        .for_each(|old| totals.remove(&old));
    totals.add(&edit.turns);
    let continued_keys = turns::keys(continued.iter().map(|it| &it.turn.id));
    let earlier_version = erased
        .extract_if(.., |it| continued_keys.contains(&it.4))
        .next();
    delete_chunks_and_journals(turns, &erased).await?;

    if let Some((from, by)) = edit.shift {
        let sql = format!(
            "UPDATE turns SET position = position + $3 WHERE storage = $1 AND position >= $2 AND position < {SUPERSEDED}"
        );
        turns
            .connection
            .execute(&sql, &[&turns.storage.as_str(), &i64::from(from), &by])
            .await?;
    }
    turns.insert(whole, 0).await?;
    let positions = (erased.iter().filter_map(|it| u32::try_from(it.0).ok()))
        .chain(whole.iter().filter_map(|it| it.position))
        .chain(edit.shift.map(|(from, _)| from));
    let mut places: Vec<_> = positions.map(TurnOffset::of_turn).collect();
    if let Some(end) = continued.first() {
        let old = earlier_version.ok_or_else(|| damaged("a turn"))?;
        replace_end(turns, &old, edit.kept_parts as usize, end.clone()).await?;
        places.extend(end.position.map(|position| TurnOffset {
            position,
            part: edit.kept_parts,
        }));
    }

    if let Some(first) = places.into_iter().min() {
        changes.note(first);
    }
    if changes_rewound {
        changes.note_rewound();
    }
    Ok(())
}

/// Deletes and returns the rows of the turns that the edit erases or replaces.
async fn delete_rows(
    Turns {
        connection,
        storage,
    }: Turns<'_>,
    edit: &ChatEdit,
) -> Result<Vec<TurnRow>> {
    let keys = turns::keys(
        edit.erase
            .iter()
            .chain(edit.turns.iter().map(|it| &it.turn.id)),
    );
    let sql =
        format!("DELETE FROM turns WHERE storage = $1 AND turn = ANY ($2) RETURNING {COLUMNS}");
    let mut rows = connection.rows(&sql, &[&storage.as_str(), &keys]).await?;
    if let Some(from) = edit.truncate {
        let sql = format!(
            "DELETE FROM turns WHERE storage = $1 AND position >= $2 AND position < {SUPERSEDED} RETURNING {COLUMNS}"
        );
        rows.extend(
            connection
                .rows(&sql, &[&storage.as_str(), &i64::from(from)])
                .await?,
        );
    }
    Ok(rows)
}

async fn delete_chunks_and_journals(
    Turns {
        connection,
        storage,
    }: Turns<'_>,
    erased: &[TurnRow],
) -> Result<()> {
    if !erased.is_empty() {
        let keys: Vec<_> = erased.iter().map(|it| &it.4).collect();
        let sql = "WITH chunks AS (DELETE FROM turn_parts WHERE storage = $1 AND turn = ANY ($2))
                   DELETE FROM journals WHERE storage = $1 AND turn = ANY ($2)";
        connection.execute(sql, &[&storage.as_str(), &keys]).await?;
    }
    Ok(())
}

/// Inserts a turn that has the first `kept` parts of its `old` row, followed by the parts of `end`.
async fn replace_end(
    turns: Turns<'_>,
    old: &TurnRow,
    kept: usize,
    mut end: StoredTurn,
) -> Result<()> {
    let chunked = index(old.2)?;
    let (first, mut earlier) = if kept < chunked {
        parts::read(turns.connection, turns.storage, &end.turn.id, kept).await?
    } else {
        (chunked, turns::head(old)?.turn.response_parts)
    };
    parts::remove(turns.connection, turns.storage, &old.4, first).await?;
    earlier.truncate(kept - first);
    end.turn.response_parts.splice(..0, earlier);
    turns.insert(&[end], first).await
}
