//! The contract suite, and tests that depend on this adapter's files.

use std::fs;
use std::path::PathBuf;

use chatalog_domain::{ListQuery, StorageId};
use chatalog_ports::contract::samples::{create_session, listed, register, varied_sessions};
use chatalog_ports::{StoreErrorKind, TurnScope, testing};
use tempfile::TempDir;

use super::*;

fn stores_in(directory: &Path) -> Storage {
    SqliteStores::new(directory).unwrap().into_storage()
}

fn maintenance(stores: &Storage) -> &Maintenance {
    stores.maintenance.as_ref().unwrap()
}

async fn fresh() -> (TempDir, Storage) {
    let directory = tempfile::tempdir().unwrap();
    let stores = stores_in(directory.path());
    stores.changes.latest().await.unwrap();
    (directory, stores)
}

chatalog_ports::store_contract!(fresh);

fn path_of(directory: &TempDir, storage: &StorageId) -> PathBuf {
    Layout::new(directory.path())
        .unwrap()
        .database(storage)
        .unwrap()
}

async fn fault(stores: &Storage) -> Option<StoreErrorKind> {
    stores
        .catalog
        .page(&ListQuery::new())
        .await
        .err()
        .map(|it| it.kind())
}

#[tokio::test]
async fn a_new_database_is_small_and_reading_it_leaves_no_trace() {
    let (directory, stores) = fresh().await;
    let (storage, _) = create_session(&stores).await;
    let path = path_of(&directory, &storage);
    let before = fs::read(&path).unwrap();
    stores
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
    let (directory, stores) = fresh().await;
    let (storage, _) = create_session(&stores).await;
    let connection = rusqlite::Connection::open(path_of(&directory, &storage)).unwrap();
    let select = "SELECT body FROM turns WHERE id = 'b'";
    let mut body: Vec<u8> = connection.query_row(select, [], |row| row.get(0)).unwrap();
    let middle = body.len() / 2;
    body[middle] ^= 1;
    (connection.execute("UPDATE turns SET body = ? WHERE id = 'b'", [body])).unwrap();
    drop(connection);

    let error = stores
        .chats
        .read(&storage, TurnScope::Current)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Damaged);
    let found = maintenance(&stores).databases.inspect(&storage, true).await;
    let mut intact = testing::turns(&["a", "b", "c"]);
    intact.remove(1);
    assert!(found.fault.is_some() && found.session.is_some());
    assert_eq!(found.salvaged_turns, intact);

    let damaged = fs::read(path_of(&directory, &storage)).unwrap();
    let place = maintenance(&stores)
        .databases
        .set_aside(&storage)
        .await
        .unwrap()
        .unwrap();
    assert_eq!(fs::read(place).unwrap(), damaged);
}

#[tokio::test]
async fn a_lost_catalog_is_never_mistaken_for_an_empty_one_even_on_an_open_handle() {
    let (directory, stores) = fresh().await;
    create_session(&stores).await;
    let catalog = directory.path().join("agent-host.db");
    fs::remove_file(&catalog).unwrap();
    assert_eq!(fault(&stores).await, Some(StoreErrorKind::Missing));
    fs::write(&catalog, "").unwrap();
    assert_eq!(fault(&stores).await, Some(StoreErrorKind::Damaged));

    let rebuilder = stores_in(directory.path());
    maintenance(&rebuilder).catalog.start_over().await.unwrap();
    register(&rebuilder, &varied_sessions()).await;
    assert_eq!(fault(&stores).await, Some(StoreErrorKind::Incomplete));
    maintenance(&rebuilder)
        .catalog
        .finish_rebuild()
        .await
        .unwrap();
    assert_eq!(listed(&stores, &ListQuery::new()).await, "dcba");
}

#[tokio::test]
async fn the_check_finds_wrong_filter_columns_and_starting_over_salvages_the_rows() {
    let (directory, stores) = fresh().await;
    register(&stores, &varied_sessions()).await;
    let catalog = rusqlite::Connection::open(directory.path().join("agent-host.db")).unwrap();
    let corrupt = "UPDATE sessions_v2 SET unread = 1 WHERE session_uri = 'codex:/b';
                 DELETE FROM session_folders WHERE session_uri = 'codex:/c'";
    catalog.execute_batch(corrupt).unwrap();
    drop(catalog);

    let wrong = maintenance(&stores).catalog.check().await.unwrap();
    assert_eq!(
        wrong,
        ["codex:/b", "codex:/c"].map(|uri| uri.parse().unwrap())
    );
    let old = maintenance(&stores).catalog.start_over().await.unwrap();
    assert!(old.sessions.len() == 5 && Path::new(&old.place.unwrap()).exists());
}
