//! A process that is still running while a later version migrates its data.

use std::path::Path;
use std::thread;
use std::time::Duration;

use rusqlite::Connection;

use super::{frozen, with_data_of};
use crate::sandbox::Sandbox;

/// The oldest versions that may write and read a database.
fn oldest_users(database: &Path) -> [u32; 2] {
    let database = Connection::open(database).unwrap();
    let packed = database.pragma_query_value(None, "user_version", |row| row.get(0));
    let packed: u32 = packed.unwrap();
    [packed / 1_000_000, packed / 1000 % 1000]
}

#[test]
fn a_read_shuts_the_first_release_out_and_leaves_its_chats_as_they_are() {
    let sandbox = with_data_of(&frozen().join("0.1.0"));
    sandbox.all_ok(&["search shipping", "show basket"]);
    for name in ["agent-host.db", "search.db"] {
        assert_eq!(oldest_users(&sandbox.data().join(name)), [2, 2], "{name}");
    }
    for database in sandbox.databases() {
        assert_eq!(oldest_users(&database), [1, 1]);
    }
}

#[test]
fn a_write_that_waited_for_a_later_versions_migration_fails() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    sandbox.ok(&["rename", "s", "Before"]);
    let later = Connection::open(&sandbox.databases()[0]).unwrap();
    let migration = "BEGIN IMMEDIATE; PRAGMA user_version = 999999999";
    later.execute_batch(migration).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| sandbox.assert_fails(&["rename", "s", "After"], "newer version"));
        // The command must fail whether or not it is waiting by then.
        thread::sleep(Duration::from_millis(300));
        later.execute_batch("COMMIT").unwrap();
    });
    assert_eq!(sandbox.rows()[0]["title"], "Before");
}
