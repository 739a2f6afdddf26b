//! The tables and columns of the list's queries, and the decoder of their rows.

use chatalog_domain::{Envelope, Generation, PayloadHash, Revision, StorageId, Timestamp};
use chatalog_ports::CatalogEntry;
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::{from_name, text};
use rusqlite::Row;
use sea_query::{Expr, ExprTrait, Iden, Query, SelectStatement};

use crate::catalog::rows::session_uri;

#[derive(Iden, Clone, Copy)]
pub(super) enum Table {
    #[iden = "sessions_v2"]
    Sessions,
    #[iden = "session_folders"]
    Folders,
    #[iden = "session_values"]
    Values,
}

#[derive(Iden, Clone, Copy)]
pub(super) enum Column {
    Id,
    SessionUri,
    Provider,
    StartTime,
    ModifiedTime,
    External,
    RegistrationSource,
    Storage,
    SessionGeneration,
    DirtyEpoch,
    CleanEpoch,
    Activity,
    Archived,
    Unread,
    HasChanges,
    HasPullRequest,
    SourceRevision,
    Payload,
    PayloadHash,
    VerifiedFingerprint,
    Excluded,
    Folder,
    Term,
}

pub(super) fn session(column: Column) -> Expr {
    Expr::col((Table::Sessions, column))
}

/// Selects what [`decode`] reads, in its order.
pub(super) fn select_entries() -> SelectStatement {
    let columns = [
        Column::SessionUri,
        Column::StartTime,
        Column::ModifiedTime,
        Column::External,
        Column::RegistrationSource,
        Column::Storage,
        Column::SessionGeneration,
        Column::SourceRevision,
        Column::Payload,
        Column::PayloadHash,
    ];
    let dirty = session(Column::DirtyEpoch).ne(session(Column::CleanEpoch));
    Query::select()
        .exprs(columns.map(session))
        .expr(dirty)
        .take()
}

pub(super) fn decode(row: &Row<'_>) -> Result<CatalogEntry> {
    Ok(CatalogEntry {
        envelope: Envelope {
            session: session_uri(row)?,
            started_at: Timestamp::from_millis(row.get(1)?),
            modified_at: Timestamp::from_millis(row.get(2)?),
            external: row.get(3)?,
            registration: from_name("a session's registration", text(row, 4)?)?,
        },
        storage: StorageId::new(text(row, 5)?),
        generation: Generation::new(text(row, 6)?),
        revision: Revision(row.get(7)?),
        // A payload that is not valid text is repaired like a missing one.
        payload: text(row, 8).ok().map(str::to_owned),
        hash: text(row, 9).ok().map(PayloadHash::stored),
        dirty: row.get(10)?,
    })
}
