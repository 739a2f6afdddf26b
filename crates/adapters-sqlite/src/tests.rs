//! The contract suite, and tests that depend on this adapter's files.

use std::fs;
use std::path::PathBuf;

use chatalog_domain::{ListQuery, StorageId};
use chatalog_ports::contract::samples::{create_session, listed, register, varied_sessions};
use chatalog_ports::testing::{MockClock, MockIds, MockTasks};
use chatalog_ports::{StoreErrorKind, TurnScope, testing};
use tempfile::TempDir;

use super::*;

fn ports_in(directory: &Path) -> Ports {
    let stores = SqliteStores::new(directory).unwrap();
    stores.into_ports(
        Arc::new(MockClock::new()),
        Arc::new(MockIds::new()),
        Arc::new(MockTasks::new()),
    )
}

async fn fresh() -> (TempDir, Ports) {
    let directory = tempfile::tempdir().unwrap();
    let ports = ports_in(directory.path());
    ports.changes.latest().await.unwrap();
    (directory, ports)
}

chatalog_ports::store_contract!(fresh);

fn path_of(directory: &TempDir, storage: &StorageId) -> PathBuf {
    Layout::new(directory.path())
        .unwrap()
        .database(storage)
        .unwrap()
}

async fn fault(ports: &Ports) -> Option<StoreErrorKind> {
    ports
        .catalog
        .page(&ListQuery::new())
        .await
        .err()
        .map(|it| it.kind())
}

#[tokio::test]
async fn a_new_database_is_small_and_reading_it_leaves_no_trace() {
    let (directory, ports) = fresh().await;
    let (storage, _) = create_session(&ports).await;
    let path = path_of(&directory, &storage);
    let before = fs::read(&path).unwrap();
    ports
        .chats
        .read(&storage, TurnScope::Current)
        .await
        .unwrap();

    assert!(before.len() <= 12 << 10, "{}", before.len());
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_flipped_bit_in_a_turn_is_damage_and_the_other_turns_are_salvaged() {
    let (directory, ports) = fresh().await;
    let (storage, _) = create_session(&ports).await;
    let connection = rusqlite::Connection::open(path_of(&directory, &storage)).unwrap();
    let select = "SELECT body FROM turns WHERE id = 'b'";
    let mut body: Vec<u8> = connection.query_row(select, [], |row| row.get(0)).unwrap();
    let middle = body.len() / 2;
    body[middle] ^= 1;
    (connection.execute("UPDATE turns SET body = ? WHERE id = 'b'", [body])).unwrap();
    drop(connection);

    let error = ports
        .chats
        .read(&storage, TurnScope::Current)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
    let (found, mut intact) = (
        ports.databases.inspect(&storage, true).await,
        testing::turns(&["a", "b", "c"]),
    );
    intact.remove(1);
    assert!(found.fault.is_some() && found.session.is_some());
    assert_eq!(found.salvaged_turns, intact);

    let damaged = fs::read(path_of(&directory, &storage)).unwrap();
    let place = ports.databases.set_aside(&storage).await.unwrap().unwrap();
    assert_eq!(fs::read(place).unwrap(), damaged);
}

#[tokio::test]
async fn a_lost_catalog_never_passes_for_an_empty_one_even_on_an_open_handle() {
    let (directory, ports) = fresh().await;
    create_session(&ports).await;
    let catalog = directory.path().join("agent-host.db");
    fs::remove_file(&catalog).unwrap();
    assert_eq!(fault(&ports).await, Some(StoreErrorKind::Missing));
    fs::write(&catalog, "").unwrap();
    assert_eq!(fault(&ports).await, Some(StoreErrorKind::Damaged));

    let rebuilder = ports_in(directory.path());
    rebuilder.catalog_maintenance.start_over().await.unwrap();
    register(&rebuilder, &varied_sessions()).await;
    assert_eq!(fault(&ports).await, Some(StoreErrorKind::Incomplete));
    rebuilder
        .catalog_maintenance
        .finish_rebuild()
        .await
        .unwrap();
    assert_eq!(listed(&ports, &ListQuery::new()).await, "dcba");
}

#[tokio::test]
async fn the_check_finds_wrong_filter_columns_and_starting_over_salvages_the_rows() {
    let (directory, ports) = fresh().await;
    register(&ports, &varied_sessions()).await;
    let catalog = rusqlite::Connection::open(directory.path().join("agent-host.db")).unwrap();
    let spoil = "UPDATE sessions_v2 SET unread = 1 WHERE session_uri = 'codex:/b';
                 DELETE FROM session_folders WHERE session_uri = 'codex:/c'";
    catalog.execute_batch(spoil).unwrap();
    drop(catalog);

    let wrong = ports.catalog_maintenance.check().await.unwrap();
    assert_eq!(
        wrong,
        ["codex:/b", "codex:/c"].map(|uri| uri.parse().unwrap())
    );
    let old = ports.catalog_maintenance.start_over().await.unwrap();
    assert!(old.sessions.len() == 5 && Path::new(&old.place.unwrap()).exists());
}
