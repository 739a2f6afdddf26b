//! Implements `Databases`: lists, inspects, sets aside and backs up whole session and chat
//! databases.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{ChatKind, StorageId};
use chatalog_ports::{BackupWriter, Databases, Inspection, StoreError};

use super::{SCHEMA, SqliteChatFiles, items, records, turns};
use crate::backup::FolderBackup;
use crate::failure::{Failure, Result, blocking};
use crate::files::{self, generated_names};
use crate::open::{Access, FULL_WAIT, check_integrity};

#[async_trait]
impl Databases for SqliteChatFiles {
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
                let names = generated_names(&sessions.join(&batch), ".db")?;
                all.extend(
                    names
                        .iter()
                        .map(|name| StorageId::new(format!("{batch}/{name}"))),
                );
            }
            Ok(all)
        })
        .await
    }

    async fn inspect(&self, storage: &StorageId, thorough: bool) -> Inspection {
        let inspected = async {
            blocking(self.layout.database(storage)?, move |path| {
                let mut found = Inspection::default();
                found.fault = inspect(path, thorough, &mut found)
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

    async fn remove(&self, databases: Vec<StorageId>) -> Result<(), StoreError> {
        // An id that we cannot have generated has no file to remove.
        let paths: Vec<_> = databases
            .iter()
            .flat_map(|it| self.layout.database(it))
            .collect();
        let cache = Arc::clone(&self.cache);
        blocking(self.layout.sessions(), move |_| {
            // Close every connection: the WAL of a removed chat's session holds the chat's title
            // until that database is closed.
            cache.close_all();
            paths
                .iter()
                .try_for_each(|path| files::remove_database(path))?;
            let folders: BTreeSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
            Ok(folders.into_iter().try_for_each(files::tidy_folder)?)
        })
        .await
    }

    async fn set_aside(&self, storage: &StorageId) -> Result<Option<String>, StoreError> {
        let (layout, Ok(path)) = (self.layout.clone(), self.layout.database(storage)) else {
            return Ok(None);
        };
        let cache = Arc::clone(&self.cache);
        blocking(path, move |path| {
            cache.close(path);
            let place = files::set_aside(&layout, path)?;
            path.parent().map(files::tidy_folder).transpose()?;
            Ok(place.map(|place| place.display().to_string()))
        })
        .await
    }

    async fn begin_backup(&self, folder: &Path) -> Result<Box<dyn BackupWriter>, StoreError> {
        Ok(Box::new(
            FolderBackup::begin(self.layout.clone(), folder).await?,
        ))
    }
}

/// Fills in as much of `found` as possible, and returns the first error.
fn inspect(path: &Path, thorough: bool, found: &mut Inspection) -> Result<()> {
    let mut connection = SCHEMA.open(path, Access::Read, FULL_WAIT)?;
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
        checked = checked.and_then(|()| check_integrity(&view));
        checked = checked.and(intact.then_some(()).ok_or(Failure::Undecodable("a turn")));
        if checked.is_err() {
            turns::visit_readable(&view, |turn| found.salvaged_turns.extend(turn));
            found.salvaged_items = items::readable(&view);
            found.salvaged_metadata = records::read_metadata(&view).ok();
        }
    }
    checked
}
