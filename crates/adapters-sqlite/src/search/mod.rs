//! `search.db`: the FTS5 full-text index, and the sums of tokens. It is a separate file, so indexing
//! never blocks the catalog.

mod erasure;
mod ranking;
mod texts;
mod usage;
mod writing;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use async_trait::async_trait;
use chatalog_domain::search::{Document, Term};
use chatalog_domain::usage::UsageSum;
use chatalog_domain::{SessionUri, StorageId, TurnOffset};
use chatalog_ports::{
    ChangePosition, DocumentId, IndexProgress, IndexUpdate, IndexedChat, Ranked, SearchIndex,
    StoreError, StoreErrorKind, UsageSelection, WantedHits,
};
use chatalog_sqlite_support::sql::begin_write;
use chatalog_sqlite_support::{Result, blocking};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension};

use self::erasure::LOCK_POLL;
use crate::connection::cached::{CachedConnection, for_reading};
use crate::connection::open::{Access, Schema, check_integrity, truncate_wal};
use crate::fs::files::remove_database;
use crate::fs::layout::Layout;
use crate::fs::locks::FULL_WAIT;

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLS"),
    page_size: 4096,
    migrations: &[include_str!("schema.sql"), include_str!("schema_2.sql")],
    oldest_readable: 2,
    oldest_reader: 2,
    oldest_writer: 2,
};

pub(crate) struct SqliteSearch {
    path: PathBuf,
    reader: Arc<CachedConnection>,
}

impl SqliteSearch {
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            path: layout.search_index(),
            reader: Arc::default(),
        }
    }

    async fn view<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let reader = Arc::clone(&self.reader);
        blocking(self.path.clone(), move |path| {
            let open = || for_reading(SCHEMA.open(path, Access::Read, FULL_WAIT)?);
            reader.with(path, open, |connection| {
                work(&*SCHEMA.begin(connection, Access::Read)?)
            })
        })
        .await
    }
}

#[async_trait]
impl SearchIndex for SqliteSearch {
    async fn position(&self) -> Result<Option<ChangePosition>, StoreError> {
        match self.view(position).await {
            Err(error) if needs_rebuild(error.kind()) => Ok(None),
            position => position,
        }
    }

    async fn reset(&self, position: ChangePosition) -> Result<(), StoreError> {
        let reader = Arc::clone(&self.reader);
        blocking(self.path.clone(), move |path| {
            reader.close();
            match reset(path, &position) {
                Err(failure) if needs_rebuild(failure.kind()) => {
                    remove_database(path)?;
                    reset(path, &position)
                }
                done => done,
            }
        })
        .await
    }

    async fn progress(
        &self,
        sessions: Vec<SessionUri>,
    ) -> Result<Vec<HashMap<StorageId, IndexProgress>>, StoreError> {
        self.view(move |view| {
            sessions
                .iter()
                .map(|it| writing::progress(view, it))
                .collect()
        })
        .await
    }

    async fn document_start(
        &self,
        chat: IndexedChat,
        offset: TurnOffset,
    ) -> Result<TurnOffset, StoreError> {
        self.view(move |view| writing::document_start(view, &chat, offset))
            .await
    }

    async fn advance(
        &self,
        from: ChangePosition,
        to: ChangePosition,
        update: IndexUpdate,
    ) -> Result<bool, StoreError> {
        blocking(self.path.clone(), move |path| {
            let mut connection = open_for_writing(path)?;
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            let transaction = begin_write(&mut connection)?;
            if position(&transaction)? != Some(from) || !writing::apply(&transaction, &update)? {
                return Ok(false);
            }
            transaction.execute("UPDATE progress SET sequence = ?", [to.sequence])?;
            // A chat's erasures wait for its last page, so that the index is merged only once.
            let is_due = update.pages.iter().all(|it| it.progress.rest.is_none())
                && erasure::has_queued(&transaction)?;
            transaction.commit()?;
            if is_due {
                erasure::purge(&mut connection, &[])?;
            }
            Ok(true)
        })
        .await
    }

    async fn purge(&self, databases: Vec<StorageId>) -> Result<(), StoreError> {
        let reader = Arc::clone(&self.reader);
        blocking(self.path.clone(), move |path| {
            reader.close();
            match purge(path, &databases) {
                Err(failure) if needs_rebuild(failure.kind()) => Ok(remove_database(path)?),
                done => done,
            }
        })
        .await
    }

    async fn present(&self, terms: Vec<Term>) -> Result<Vec<Term>, StoreError> {
        self.view(move |view| ranking::present(view, terms)).await
    }

    async fn rank(
        &self,
        terms: Vec<Term>,
        _: Option<WantedHits>,
    ) -> Result<Vec<Ranked>, StoreError> {
        self.view(move |view| ranking::rank(view, &terms)).await
    }

    async fn documents(
        &self,
        groups: Vec<Vec<DocumentId>>,
    ) -> Result<Vec<Vec<Document>>, StoreError> {
        self.view(move |view| {
            let group = |ids: &Vec<DocumentId>| {
                ids.iter()
                    .filter_map(|id| texts::read(view, id.0).transpose())
                    .collect()
            };
            groups.iter().map(group).collect()
        })
        .await
    }

    async fn usage(&self, selection: UsageSelection) -> Result<Vec<UsageSum>, StoreError> {
        self.view(move |view| usage::sums(view, &selection)).await
    }

    async fn release(&self) -> Result<(), StoreError> {
        let reader = Arc::clone(&self.reader);
        blocking(self.path.clone(), move |_| {
            reader.close();
            Ok(())
        })
        .await
    }
}

/// Whether the error means that this build cannot use the file, so the index must be rebuilt.
fn needs_rebuild(kind: StoreErrorKind) -> bool {
    use StoreErrorKind::{Damaged, Foreign, Missing, TooNew};
    matches!(kind, Missing | Damaged | Foreign | TooNew)
}

fn open_for_writing(path: &Path) -> Result<Connection> {
    let mut connection = SCHEMA.open(path, Access::Write, FULL_WAIT)?;
    // Without this, SQLite plans FTS5's lookup again for every word that it removes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.busy_handler(Some(|tries: i32| {
        thread::sleep(LOCK_POLL);
        LOCK_POLL * tries.cast_unsigned() < FULL_WAIT
    }))?;
    Ok(connection)
}

fn position(connection: &Connection) -> Result<Option<ChangePosition>> {
    let read = |row: &rusqlite::Row<'_>| {
        Ok(ChangePosition {
            catalog: row.get(0)?,
            sequence: row.get(1)?,
        })
    };
    Ok(connection
        .query_row("SELECT catalog, sequence FROM progress", [], read)
        .optional()?)
}

/// Empties the index instead of removing the file, since other processes may have it open.
fn reset(path: &Path, position: &ChangePosition) -> Result<()> {
    let mut connection = SCHEMA.open(path, Access::Create, FULL_WAIT)?;
    let transaction = begin_write(&mut connection)?;
    transaction.execute_batch(
        "DELETE FROM progress; DELETE FROM chats; DELETE FROM documents; DELETE FROM texts;
         DELETE FROM chat_documents; DELETE FROM erasures; DELETE FROM spendings; DELETE FROM usage;
         INSERT INTO words (words) VALUES ('delete-all')",
    )?;
    transaction.execute(
        "INSERT INTO progress (catalog, sequence) VALUES (?, ?)",
        (&position.catalog, position.sequence),
    )?;
    check_integrity(&transaction)?;
    Ok(transaction.commit()?)
}

fn purge(path: &Path, databases: &[StorageId]) -> Result<()> {
    let mut connection = open_for_writing(path)?;
    erasure::purge(&mut connection, databases)?;
    truncate_wal(&connection)
}
