//! Opening another data directory without creating or changing any of its files.

use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{SessionUri, StorageId};
use chatalog_ports::{DeletionLedger, LedgerPosition, OtherStore, StoreError, StoreErrorKind};
use chatalog_sqlite_support::codec::{parse, text};
use chatalog_sqlite_support::sql::select;
use chatalog_sqlite_support::{Result, blocking};

use super::SqliteChatDatabases;
use super::schema::SCHEMA;
use crate::catalog;
use crate::fs::layout::Layout;
use crate::fs::ledger::FileLedger;

/// `own` is the directory of the store that is merged into, unless that store is on a server.
pub(super) async fn open(own: Option<Layout>, folder: &Path) -> Result<OtherStore, StoreError> {
    let layout = Layout::new(folder)?;
    let other = layout.clone();
    let refusal = blocking(layout.root().to_owned(), move |root| {
        if !other.sessions().is_dir() && !other.catalog().is_file() {
            return Ok(Some("it is neither a data directory nor a backup"));
        }
        let own = own.map(|it| it.root().canonicalize()).transpose()?;
        Ok((Some(root.canonicalize()?) == own).then_some("it is this data directory"))
    });
    if let Some(cause) = refusal.await? {
        return Err(StoreError::new(StoreErrorKind::Unavailable, folder.display()).because(cause));
    }
    let listed = blocking(layout.catalog(), listed_sessions).await;
    let ledger = FileLedger {
        layout: layout.clone(),
    };
    let databases = Arc::new(SqliteChatDatabases {
        open: |path| SCHEMA.open_foreign(path),
        ..SqliteChatDatabases::new(layout)
    });
    Ok(OtherStore {
        chats: databases.clone(),
        databases,
        listed,
        ledger: ledger.read(LedgerPosition::default()).await?,
    })
}

fn listed_sessions(path: &Path) -> Result<Vec<(SessionUri, StorageId)>> {
    let sql = "SELECT session_uri, storage FROM sessions_v2";
    select(&catalog::SCHEMA.open_foreign(path)?, sql, [], |row| {
        Ok((
            parse("a session's URI", text(row, 0)?)?,
            StorageId::new(text(row, 1)?),
        ))
    })
}
