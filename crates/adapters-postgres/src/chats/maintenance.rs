//! Inspects, sets aside and copies whole databases.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{ChatKind, Item, LedgerEntry, StorageId};
use chatalog_ports::{
    BackupSource, BackupWriter, ChangeLog, ChatEdit, DataDirectories, Databases, DeletionLedger,
    Fingerprint, Inspection, LedgerPosition, NewDatabase, OtherStore, SessionChange, SessionStore,
    StoreError, StoreErrorKind, StoredChat, TurnScope,
};

use super::turns::Turns;
use super::{items, records};
use crate::codec::{Result, damaged};
use crate::connection::{Connection, Server, retry};

pub(crate) struct DatabaseMaintenance {
    pub(crate) server: Arc<Server>,
    pub(crate) directories: Arc<dyn DataDirectories>,
}

#[async_trait]
impl Databases for DatabaseMaintenance {
    async fn all(&self) -> Result<Vec<StorageId>> {
        let sql = "SELECT storage FROM databases WHERE state = 'published' AND NOT EXISTS (
                       SELECT 1 FROM leases WHERE subject = split_part(storage, '/', 1) AND claim = 'batch')";
        self.server.connect().await?.storage_ids(sql, &[]).await
    }

    async fn inspect(&self, storage: &StorageId, thorough: bool) -> Inspection {
        let mut found = Inspection::default();
        let inspected =
            async { inspect(&self.server.view().await?, storage, thorough, &mut found).await };
        found.fault = inspected.await.err();
        found
    }

    async fn set_aside(&self, storage: &StorageId) -> Result<Option<String>> {
        let sql =
            "UPDATE databases SET state = 'set aside' WHERE storage = $1 AND state = 'published'";
        let existed = retry(|| async {
            self.server
                .connect()
                .await?
                .exists(sql, &[&storage.as_str()])
                .await
        })
        .await?;
        Ok(existed.then(|| format!("set aside, in the rows whose storage is {storage}")))
    }

    async fn begin_backup(&self, folder: &Path) -> Result<Box<dyn BackupWriter>> {
        self.directories
            .begin_backup(self.server.clone(), folder)
            .await
    }

    async fn seal_backup(&self, folder: &Path) -> Result<()> {
        self.directories.seal_backup(folder).await
    }

    async fn open_other(&self, folder: &Path) -> Result<OtherStore> {
        self.directories.open(folder).await
    }
}

/// Fills in as much of `found` as possible, and returns the first error.
async fn inspect(
    view: &Connection,
    storage: &StorageId,
    thorough: bool,
    found: &mut Inspection,
) -> Result<()> {
    let read_records = async {
        if found
            .chat
            .insert(records::read_chat(view, storage).await?)
            .entry
            .kind
            == ChatKind::Default
        {
            found.session = Some(records::read_session(view, storage).await?);
        }
        Ok(())
    };
    let checked = if_damaged(read_records.await)?;
    if !thorough {
        return checked;
    }
    let checked = checked.and(if_damaged(read_content(view, storage, None).await)?);
    if checked.is_err() {
        let _known = if_damaged(read_content(view, storage, Some(found)).await)?;
        found.salvaged_metadata = if_damaged(records::read_metadata(view, storage).await)?.ok();
    }
    checked
}

/// Passes any other failure up, so that a lost connection never makes a repair drop what is sound.
fn if_damaged<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if error.kind() != StoreErrorKind::Damaged => Err(error),
        result => Ok(result),
    }
}

/// Reads every turn and item, adds those that are sound to `salvaged`, and returns the last damage.
async fn read_content(
    view: &Connection,
    storage: &StorageId,
    mut salvaged: Option<&mut Inspection>,
) -> Result<()> {
    let turns = Turns::new(view, storage);
    let mut damage = None::<StoreError>;
    let mut cursor = turns.cursor(0..i64::MAX);
    while let Some(row) = cursor.next().await? {
        match (if_damaged(turns.decode(&row).await)?, &mut salvaged) {
            (Ok(turn), Some(salvaged)) => salvaged.salvaged_turns.push(turn),
            (read, _) => damage = read.err().or(damage),
        }
    }
    for item in items::all(view, storage).await? {
        match (item, &mut salvaged) {
            (Ok(item), Some(salvaged)) => salvaged.salvaged_items.push(item),
            (read, _) => damage = read.err().or(damage),
        }
    }
    damage.map_or(Ok(()), Err)
}

#[async_trait]
impl BackupSource for Server {
    async fn identity(&self) -> Result<String> {
        Ok(self.latest().await?.catalog)
    }

    async fn fingerprint(&self, storage: &StorageId) -> Result<Fingerprint> {
        self.fingerprints(vec![vec![storage.clone()]])
            .await?
            .pop()
            .ok_or_else(|| damaged("a fingerprint"))
    }

    async fn snapshot(&self, storage: &StorageId) -> Result<(NewDatabase, Vec<Item>)> {
        let view = self.view().await?;
        let chat = records::read_chat(&view, storage).await?;
        let turns = Turns::new(&view, storage)
            .read(TurnScope::WithSuperseded)
            .await?;
        let database = if chat.entry.kind == ChatKind::Default {
            let (record, receipt) = records::read_session(&view, storage).await?;
            NewDatabase::Session(Box::new(SessionChange {
                record,
                receipt,
                edit: ChatEdit::turns(turns),
            }))
        } else {
            NewDatabase::Chat(Box::new(StoredChat {
                record: chat,
                turns,
            }))
        };
        Ok((
            database,
            items::all(&view, storage).await?.collect::<Result<_>>()?,
        ))
    }

    async fn ledger(&self) -> Result<Vec<LedgerEntry>> {
        Ok(DeletionLedger::read(self, LedgerPosition::default())
            .await?
            .entries)
    }
}
