//! The tables `turns` and `journals`.

use std::collections::VecDeque;
use std::ops::Range;

use chatalog_domain::stream::Action;
use chatalog_domain::{Journal, StorageId, StoredTurn, Turn, TurnEntry, TurnId, TurnOffset};
use chatalog_ports::TurnScope;

use super::parts;
use crate::codec::{Result, bigint, damaged, digest, from_frame, from_json, index, to_frame, utf8};
use crate::connection::Connection;

/// The first position of superseded turns.
pub(super) const SUPERSEDED: i64 = 1 << 32;
pub(super) const COLUMNS: &str = "position, recorded, chunked, body, turn";
/// How many rows a reader that may stop early asks for at once.
const PAGE_ROWS: i64 = 32;

/// The [`COLUMNS`] of a turn.
pub(super) type TurnRow = (i64, bool, i64, Vec<u8>, Vec<u8>);

/// The turns of one chat, within a transaction.
#[derive(Clone, Copy)]
pub(super) struct Turns<'a> {
    pub(super) connection: &'a Connection,
    pub(super) storage: &'a StorageId,
}

/// Reads rows in the order of their positions, a page at a time.
pub(super) struct Cursor<'a> {
    turns: Turns<'a>,
    /// The positions that are still to be asked for.
    rest: Range<i64>,
    page: VecDeque<TurnRow>,
}

impl Cursor<'_> {
    pub(super) async fn next(&mut self) -> Result<Option<TurnRow>> {
        if self.page.is_empty() && !self.rest.is_empty() {
            self.page = self
                .turns
                .rows(self.rest.clone(), "", PAGE_ROWS)
                .await?
                .into();
            let last = self
                .page
                .back()
                .filter(|_| bigint(self.page.len()) == PAGE_ROWS);
            self.rest.start = last.map_or(self.rest.end, |row| row.0 + 1);
        }
        Ok(self.page.pop_front())
    }
}

/// The turn in a row, without the parts in its chunks and without its journal.
pub(super) fn head((position, recorded, _, body, _): &TurnRow) -> Result<StoredTurn> {
    Ok(StoredTurn {
        position: u32::try_from(*position).ok(),
        recorded: *recorded,
        turn: from_frame("a turn", body)?,
    })
}

pub(super) fn keys<'a>(ids: impl IntoIterator<Item = &'a TurnId>) -> Vec<Vec<u8>> {
    ids.into_iter().map(|it| digest(it.as_str())).collect()
}

impl<'a> Turns<'a> {
    pub(super) fn new(connection: &'a Connection, storage: &'a StorageId) -> Self {
        Self {
            connection,
            storage,
        }
    }

    pub(super) fn cursor(self, positions: Range<i64>) -> Cursor<'a> {
        Cursor {
            turns: self,
            rest: positions,
            page: VecDeque::new(),
        }
    }

    async fn rows(self, positions: Range<i64>, order: &str, limit: i64) -> Result<Vec<TurnRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM turns WHERE storage = $1 AND position >= $2 AND position < $3 ORDER BY position {order} LIMIT $4"
        );
        self.connection
            .rows(
                &sql,
                &[
                    &self.storage.as_str(),
                    &positions.start,
                    &positions.end,
                    &limit,
                ],
            )
            .await
    }

    pub(super) async fn read(self, scope: TurnScope) -> Result<Vec<StoredTurn>> {
        let rows = match scope {
            TurnScope::None => Vec::new(),
            TurnScope::From {
                start,
                bytes,
                may_split,
            } => return self.read_from(start, bytes, may_split).await,
            TurnScope::Last { limit, before } => self
                .rows(0..before.into(), "DESC", limit.into())
                .await?
                .into_iter()
                .rev()
                .collect(),
            TurnScope::Current => self.rows(0..SUPERSEDED, "", i64::MAX).await?,
            TurnScope::WithSuperseded => self.rows(0..i64::MAX, "", i64::MAX).await?,
        };
        self.decode_all(rows).await
    }

    async fn read_from(
        self,
        start: TurnOffset,
        bytes: usize,
        may_split: bool,
    ) -> Result<Vec<StoredTurn>> {
        let mut cursor = self.cursor(start.position.into()..SUPERSEDED);
        let (mut turns, mut size) = (Vec::new(), 0);
        while size < bytes
            && let Some(row) = cursor.next().await?
        {
            let from = if row.0 == i64::from(start.position) {
                start.part as usize
            } else {
                0
            };
            let stored = self
                .decode_parts(
                    &row,
                    from,
                    if may_split { bytes - size } else { usize::MAX },
                )
                .await?;
            size += stored.turn.size();
            turns.push(stored);
        }
        Ok(turns)
    }

    pub(super) async fn by_id(self, ids: &[TurnId]) -> Result<Vec<StoredTurn>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM unnest($2::bytea[]) WITH ORDINALITY AS wanted (turn, place)
             JOIN turns USING (turn) WHERE storage = $1 ORDER BY place"
        );
        self.decode_all(
            self.connection
                .rows(&sql, &[&self.storage.as_str(), &keys(ids)])
                .await?,
        )
        .await
    }

    pub(super) async fn entries(self, from: Option<&[TurnId]>) -> Result<Vec<TurnEntry>> {
        let all = "SELECT id, position, recorded FROM turns WHERE storage = $1";
        let storage = self.storage.as_str();
        let rows = match from {
            None => {
                self.connection
                    .rows(&format!("{all} ORDER BY position"), &[&storage])
                    .await?
            }
            Some(ids) => {
                let sql = format!(
                    "{all} AND turn = ANY ($2) UNION {all} AND position < {SUPERSEDED}
                     AND position >= (SELECT position FROM turns WHERE storage = $1 AND turn = $2[1]) ORDER BY position"
                );
                self.connection.rows(&sql, &[&storage, &keys(ids)]).await?
            }
        };
        let entry = |(id, position, recorded): (_, i64, _)| {
            Ok(TurnEntry {
                id: TurnId::new(utf8(id)?),
                position: u32::try_from(position).ok(),
                recorded,
            })
        };
        rows.into_iter().map(entry).collect()
    }

    pub(super) async fn position(self, turn: &TurnId) -> Result<Option<u32>> {
        let sql = "SELECT position FROM turns WHERE storage = $1 AND turn = $2";
        let mut found = self
            .connection
            .column::<i64>(sql, &[&self.storage.as_str(), &digest(turn.as_str())])
            .await?;
        Ok(found.pop().and_then(|it| it.try_into().ok()))
    }

    /// The last turn with its journal from `after` on, if that turn is running.
    pub(super) async fn running(self, after: i64) -> Result<Option<Journal>> {
        match self.rows(0..SUPERSEDED, "DESC", 1).await?.first() {
            Some(row) if head(row)?.is_live() => self
                .journal(self.saved(row).await?.turn, after)
                .await
                .map(Some),
            _ => Ok(None),
        }
    }

    async fn journal(self, base: Turn, after: i64) -> Result<Journal> {
        let sql = "SELECT version, actions FROM journals WHERE storage = $1 AND version > $2 AND turn = $3 ORDER BY version";
        let rows = self
            .connection
            .rows::<(i64, String)>(
                sql,
                &[&self.storage.as_str(), &after, &digest(base.id.as_str())],
            )
            .await?;
        let mut journal = Journal {
            base,
            actions: Vec::new(),
            end: after,
        };
        for (version, actions) in rows {
            journal
                .actions
                .extend(from_json::<Vec<Action>>("a journal", actions)?);
            journal.end = version;
        }
        Ok(journal)
    }

    async fn decode_all(self, rows: Vec<TurnRow>) -> Result<Vec<StoredTurn>> {
        let mut turns = Vec::new();
        for row in rows {
            turns.push(self.decode(&row).await?);
        }
        Ok(turns)
    }

    /// The whole turn in a row, with its journal applied.
    pub(super) async fn decode(self, row: &TurnRow) -> Result<StoredTurn> {
        self.decode_parts(row, 0, usize::MAX).await
    }

    /// The whole turn in a row, without its journal.
    async fn saved(self, row: &TurnRow) -> Result<StoredTurn> {
        self.add_chunks(head(row)?, index(row.2)?, 0, usize::MAX)
            .await
    }

    /// A turn with its parts from `from` on. Once those have `bytes`, the later ones may be left out.
    async fn decode_parts(self, row: &TurnRow, from: usize, bytes: usize) -> Result<StoredTurn> {
        let head = head(row)?;
        if !head.is_live() {
            return self.add_chunks(head, index(row.2)?, from, bytes).await;
        }
        // A journal can change any part.
        let saved = self.saved(row).await?;
        let mut turn = self
            .journal(saved.turn, 0)
            .await?
            .replay()
            .map_err(|_| damaged("a journal"))?;
        turn.response_parts
            .drain(..from.min(turn.response_parts.len()));
        Ok(StoredTurn { turn, ..saved })
    }

    async fn add_chunks(
        self,
        mut head: StoredTurn,
        chunked: usize,
        from: usize,
        bytes: usize,
    ) -> Result<StoredTurn> {
        let (mut wanted, mut size) = (Vec::new(), 0);
        while from + wanted.len() < chunked && size < bytes {
            let at = from + wanted.len();
            let (first, chunk) =
                parts::read(self.connection, self.storage, &head.turn.id, at).await?;
            wanted.extend(
                chunk
                    .into_iter()
                    .skip(at - first)
                    .inspect(|it| size += it.size()),
            );
        }
        if from + wanted.len() >= chunked {
            wanted.extend(
                head.turn
                    .response_parts
                    .drain(..)
                    .skip(from.saturating_sub(chunked)),
            );
        }
        head.turn.response_parts = wanted;
        Ok(head)
    }

    /// Inserts turns. The first `earlier` parts of each are in chunks already, and not in the turn.
    pub(super) async fn insert(self, turns: &[StoredTurn], earlier: usize) -> Result<()> {
        let sql = format!(
            "INSERT INTO turns SELECT $1, turn, id, coalesce(position, {SUPERSEDED} + nextval('ids')), recorded, chunked, body
             FROM unnest($2::bytea[], $3::bytea[], $4::bigint[], $5::boolean[], $6::bigint[], $7::bytea[])
             AS new (turn, id, position, recorded, chunked, body)"
        );
        for batch in turns.chunks(256) {
            let (mut counts, mut bodies) = (Vec::new(), Vec::new());
            for StoredTurn { turn, .. } in batch {
                let chunked = parts::write(
                    self.connection,
                    self.storage,
                    &turn.id,
                    earlier,
                    &turn.response_parts,
                )
                .await?;
                counts.push(bigint(earlier + chunked));
                bodies.push(if chunked == 0 {
                    to_frame(turn)?
                } else {
                    to_frame(&turn.without_first_parts(chunked))?
                });
            }
            let keys = keys(batch.iter().map(|it| &it.turn.id));
            let ids: Vec<_> = batch
                .iter()
                .map(|it| it.turn.id.as_str().as_bytes())
                .collect();
            let (positions, recorded): (Vec<_>, Vec<_>) = batch
                .iter()
                .map(|it| (it.position.map(i64::from), it.recorded))
                .unzip();
            self.connection
                .execute(
                    &sql,
                    &[
                        &self.storage.as_str(),
                        &keys,
                        &ids,
                        &positions,
                        &recorded,
                        &counts,
                        &bodies,
                    ],
                )
                .await?;
        }
        Ok(())
    }
}
