//! Implements `CatalogMaintenance`: checks the catalog, and replaces a lost or damaged one.

use std::fs;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chatalog_domain::{SessionPayload, SessionUri};
use chatalog_ports::{CatalogMaintenance, OldCatalog, StoreError, StoreErrorKind};
use chatalog_sqlite_support::codec::text;
use chatalog_sqlite_support::platform::{self, unless_missing};
use chatalog_sqlite_support::{Result, blocking};
use rusqlite::Connection;

use super::rows::session_uri;
use super::schema::SCHEMA;
use super::{SqliteCatalog, listing, membership, sessions, terms, tombstones};
use crate::connection::open::{Access, check_integrity};
use crate::fs::files::{set_aside, set_aside_as};
use crate::fs::layout::{Layout, generate_name, is_generated};
use crate::fs::locks::FULL_WAIT;

#[async_trait]
impl CatalogMaintenance for SqliteCatalog {
    async fn check(&self) -> Result<Vec<SessionUri>, StoreError> {
        self.read(|view| {
            check_integrity(view)?;
            sessions_with_wrong_columns(view)
        })
        .await
    }

    async fn start_over(&self) -> Result<OldCatalog, StoreError> {
        let connections = self.0.clone();
        let marker = connections.layout.backup_marker();
        if blocking(marker, |marker| Ok(marker.try_exists()?)).await? {
            let place = connections.layout.root().display();
            return Err(StoreError::new(StoreErrorKind::UnfinishedBackup, place));
        }
        blocking(connections.layout.catalog(), move |path| {
            let layout = &connections.layout;
            connections.begin_rebuild();
            let marker = layout.rebuild_marker();
            platform::private_file().create(true).open(marker)?;
            platform::sync_dir(layout.root())?;

            let place = set_catalog_aside(layout)?;
            let mut old = OldCatalog::default();
            if let Some(place) = &place {
                // The old catalog is known to be damaged, so keep what was read before an error.
                let _ = salvage(place, &mut old);
            }
            old.place = place.map(|place| place.display().to_string());
            SCHEMA.open(path, Access::Create, FULL_WAIT)?;
            Ok(old)
        })
        .await
    }

    async fn finish_rebuild(&self) -> Result<(), StoreError> {
        let connections = self.0.clone();
        blocking(connections.layout.rebuild_marker(), move |marker| {
            unless_missing(fs::remove_file(marker))?;
            connections.end_rebuild();
            Ok(platform::sync_dir(connections.layout.root())?)
        })
        .await?;
        self.with(Access::Write, compact).await
    }
}

/// Moves the catalog to `damaged/`, and returns the path of the catalog to salvage. After an
/// interrupted rebuild, that is the catalog which the first attempt moved.
fn set_catalog_aside(layout: &Layout) -> Result<Option<PathBuf>> {
    let catalog = layout.catalog();
    let marker = layout.rebuild_marker();
    let recorded = String::from_utf8(fs::read(&marker)?).ok();
    let first = (recorded.filter(|it| is_generated(it)))
        .zip(catalog.file_name())
        .map(|(folder, file)| layout.damaged().join(folder).join(file));
    if let Some(first) = first.filter(|it| it.exists()) {
        set_aside(layout, &catalog)?;
        return Ok(Some(first));
    }
    // Record the folder before the move, so that a crash cannot lose track of the old catalog.
    let folder = generate_name();
    platform::write_private(&marker, folder.as_bytes())?.sync_all()?;
    Ok(set_aside_as(layout, &catalog, &folder)?)
}

/// Rewrites the file, since free space in its pages can hold copies of deleted rows.
fn compact(connection: &mut Connection) -> Result<()> {
    let statements = "PRAGMA temp_store = MEMORY; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)";
    Ok(connection.execute_batch(statements)?)
}

/// Reads each session separately, so that a damaged page loses only the rows on that page.
fn salvage(path: &Path, old: &mut OldCatalog) -> Result<()> {
    let connection = SCHEMA.open(path, Access::Read, FULL_WAIT)?;
    old.standing = tombstones::standing(&connection, None).unwrap_or_default();
    let mut uris = std::collections::BTreeSet::new();
    for sql in [
        "SELECT session_uri FROM sessions_v2",
        "SELECT session_uri FROM session_changes",
    ] {
        let mut select = connection.prepare(sql)?;
        let rows = select.query_map([], |row| row.get::<_, String>(0))?;
        let readable = rows.map_while(Result::ok);
        uris.extend(readable.filter_map(|uri| uri.parse::<SessionUri>().ok()));
    }
    for uri in uris {
        let listed = listing::entry(&connection, &uri).ok().flatten();
        if let Some(entry) = listed.or_else(|| listing::excluded(&connection, &uri).ok()?) {
            old.sessions
                .push((entry, membership::chats(&connection, &uri.to_string()).ok()));
        }
    }
    Ok(())
}

fn sessions_with_wrong_columns(connection: &Connection) -> Result<Vec<SessionUri>> {
    let mut select = connection.prepare(&format!(
        "SELECT session_uri, payload, activity, archived, unread, has_changes, has_pull_request, {}
         FROM sessions_v2 WHERE NOT excluded",
        terms::STORED_COUNT
    ))?;
    let mut rows = select.query([])?;
    let mut wrong = Vec::new();
    while let Some(row) = rows.next()? {
        let Ok(Ok(payload)) = text(row, 1).map(SessionPayload::decode) else {
            continue;
        };
        let flags: [bool; 4] = [row.get(3)?, row.get(4)?, row.get(5)?, row.get(6)?];
        if text(row, 2)? != payload.activity.name()
            || flags != sessions::flags(&payload)
            || row.get::<_, u32>(7)? as usize != terms::count(&payload)
        {
            wrong.push(session_uri(row)?);
        }
    }
    Ok(wrong)
}
