//! Implements `Databases`: lists, inspects, sets aside and backs up whole session and chat
//! databases.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{ChatKind, StorageId};
use chatalog_ports::{BackupWriter, Databases, Inspection, OtherStore, StoreError};
use chatalog_sqlite_support::{Failure, Result, blocking};
use rusqlite::Connection;

use super::backup::{self, FolderBackup};
use super::{SqliteChatDatabases, items, other_store, records, turns};
use crate::connection::open::check_integrity;
use crate::fs::files::{self, generated_names};

#[async_trait]
impl Databases for SqliteChatDatabases {
    async fn all(&self) -> Result<Vec<StorageId>, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.sessions(), move |sessions| {
            let batches = generated_names(sessions, "")?;
            // List the lock files after the batches. A batch whose lock file is gone by now is
            // settled, so the catalog refers to its databases.
            let unsettled: HashSet<_> = generated_names(&layout.staging(), ".lock")?
                .into_iter()
                .collect();
            let mut all = Vec::new();
            for batch in batches.into_iter().filter(|it| !unsettled.contains(it)) {
                all.extend(files::databases_in(&layout, &batch)?);
            }
            Ok(all)
        })
        .await
    }

    async fn inspect(&self, storage: &StorageId, thorough: bool) -> Inspection {
        let open = self.open;
        let inspected = async {
            blocking(self.layout.database(storage)?, move |path| {
                let mut found = Inspection::default();
                found.fault = open(path)
                    .and_then(|it| inspect(it, thorough, &mut found))
                    .err()
                    .map(|it| it.at(path));
                Ok(found)
            })
            .await
        };
        inspected.await.unwrap_or_else(|fault| Inspection {
            fault: Some(fault),
            ..Inspection::default()
        })
    }

    async fn open_other(&self, folder: &Path) -> Result<OtherStore, StoreError> {
        other_store::open(Some(self.layout.clone()), folder).await
    }

    async fn set_aside(&self, storage: &StorageId) -> Result<Option<String>, StoreError> {
        let layout = self.layout.clone();
        let Ok(path) = layout.database(storage) else {
            return Ok(None);
        };
        let cache = Arc::clone(&self.cache);
        blocking(path, move |path| {
            cache.close(path);
            let place = files::set_aside(&layout, path)?;
            path.parent().map(files::prune_folder).transpose()?;
            Ok(place.map(|place| place.display().to_string()))
        })
        .await
    }

    async fn begin_backup(&self, folder: &Path) -> Result<Box<dyn BackupWriter>, StoreError> {
        Ok(Box::new(
            FolderBackup::begin(self.layout.clone(), None, folder).await?,
        ))
    }

    async fn seal_backup(&self, folder: &Path) -> Result<(), StoreError> {
        backup::seal(folder).await
    }
}

/// Fills in as much of `found` as possible, and returns the first error.
fn inspect(mut connection: Connection, thorough: bool, found: &mut Inspection) -> Result<()> {
    let view = connection.transaction()?;
    let mut read_records = || -> Result<()> {
        if found.chat.insert(records::CHAT.read(&view)?).entry.kind == ChatKind::Default {
            found.session = Some((records::read_session(&view)?, records::RECEIPT.read(&view)?));
        }
        Ok(())
    };
    let mut checked = read_records();
    if thorough {
        let mut intact = true;
        turns::visit_readable(&view, |turn| intact &= turn.is_some());
        checked = checked
            .and_then(|()| check_integrity(&view))
            .and_then(|()| items::check_log(&view));
        checked = checked.and(intact.then_some(()).ok_or(Failure::Undecodable("a turn")));
        if checked.is_err() {
            turns::visit_readable(&view, |turn| found.salvaged_turns.extend(turn));
            found.salvaged_items = items::readable(&view);
            found.salvaged_metadata = records::read_metadata(&view).ok();
        }
    }
    checked
}
