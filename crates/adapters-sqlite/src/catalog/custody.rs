//! The catalog as a whole: checking it, and replacing one that is lost.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chatalog_domain::{SessionPayload, SessionUri};
use chatalog_ports::{CatalogCustody, OldCatalog, StoreError, StoreErrorKind};
use rusqlite::Connection;

use super::{SCHEMA, SqliteCatalog, listing, membership, sessions, tombstones};
use crate::codec::{parse, text};
use crate::failure::{Result, blocking};
use crate::files::{set_aside, unless_missing};
use crate::layout::{Layout, is_generated};
use crate::open::{Access, FULL_WAIT, check_integrity};
use crate::platform;

#[async_trait]
impl CatalogCustody for SqliteCatalog {
    async fn check(&self) -> Result<Vec<SessionUri>, StoreError> {
        self.read(|view| {
            check_integrity(view)?;
            misindexed(view)
        })
        .await
    }

    async fn start_over(&self) -> Result<OldCatalog, StoreError> {
        let shared = self.0.clone();
        if blocking(shared.layout.backup_marker(), |marker| {
            Ok(marker.try_exists()?)
        })
        .await?
        {
            let place = shared.layout.root().display();
            return Err(StoreError::new(StoreErrorKind::UnfinishedBackup, place));
        }
        blocking(shared.layout.catalog(), move |path| {
            let layout = &shared.layout;
            shared.begin_rebuild();
            platform::private_file()
                .create(true)
                .open(layout.rebuild_marker())?;
            platform::sync_dir(layout.root())?;

            let place = first_set_aside(layout, set_aside(layout, path)?)?;
            let mut old = OldCatalog::default();
            if let Some(place) = &place {
                // Whatever stops the salvage is the damage that was found already.
                let _partly = salvage(place, &mut old);
            }
            old.place = place.map(|place| place.display().to_string());
            SCHEMA.open(path, Access::Create, FULL_WAIT)?;
            Ok(old)
        })
        .await
    }

    async fn finish_rebuild(&self) -> Result<(), StoreError> {
        let shared = self.0.clone();
        blocking(shared.layout.rebuild_marker(), move |marker| {
            unless_missing(fs::remove_file(marker))?;
            shared.end_rebuild();
            Ok(platform::sync_dir(shared.layout.root())?)
        })
        .await
    }
}

/// A rebuild that follows an interrupted one needs the catalog that the first one started from.
fn first_set_aside(layout: &Layout, latest: Option<PathBuf>) -> Result<Option<PathBuf>> {
    let noted = fs::read(layout.rebuild_marker())?;
    let noted = String::from_utf8(noted).ok().filter(|it| is_generated(it));
    let first = noted
        .zip(layout.catalog().file_name())
        .map(|(folder, file)| layout.damaged().join(folder).join(file));
    if let Some(first) = first.filter(|it| it.exists()) {
        return Ok(Some(first));
    }
    if let Some(folder) = latest.as_ref().and_then(|it| it.parent()?.file_name()) {
        let mut marker = platform::private_file()
            .truncate(true)
            .open(layout.rebuild_marker())?;
        marker.write_all(folder.as_encoded_bytes())?;
        marker.sync_all()?;
    }
    Ok(latest)
}

/// Each session is fetched alone, so that a damaged page costs only the rows on it.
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
        uris.extend(
            rows.map_while(Result::ok)
                .filter_map(|uri| uri.parse::<SessionUri>().ok()),
        );
    }
    for uri in uris {
        if let Ok(Some(entry)) = listing::entry(&connection, &uri) {
            old.sessions
                .push((entry, membership::chats(&connection, &uri.to_string()).ok()));
        }
    }
    Ok(())
}

fn misindexed(connection: &Connection) -> Result<Vec<SessionUri>> {
    let mut select = connection.prepare(
        "SELECT session_uri, payload, activity, archived, unread, has_changes, has_pull_request, (
             SELECT count(*) FROM session_folders AS f
             WHERE f.modified_time = s.modified_time AND f.session_uri = s.session_uri
         ) FROM sessions_v2 AS s WHERE NOT excluded",
    )?;
    let (mut rows, mut wrong) = (select.query([])?, Vec::new());
    while let Some(row) = rows.next()? {
        let Some(payload) = text(row, 1)
            .ok()
            .and_then(|it| SessionPayload::decode(it).ok())
        else {
            continue;
        };
        let flags: [bool; 4] = [row.get(3)?, row.get(4)?, row.get(5)?, row.get(6)?];
        if text(row, 2)? != payload.activity.name()
            || flags != sessions::flags(&payload)
            || row.get::<_, u32>(7)? as usize != sessions::folders(&payload).len()
        {
            wrong.push(parse("a session's URI", text(row, 0)?)?);
        }
    }
    Ok(wrong)
}
