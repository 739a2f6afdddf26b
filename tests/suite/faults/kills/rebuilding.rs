//! Rebuilds of a catalog that is gone, garbage, cut short or damaged within.

use std::fs;
use std::path::Path;

use chatalog::{Error, StoreErrorKind};

use super::commands::lived_in;
use super::trial::{Trial, preview};
use crate::faults::contents;

pub(super) fn scenario(trial: &mut Trial) {
    let sandbox = lived_in();
    let catalog = sandbox.data().join("agent-host.db");
    let whole = contents::read(&sandbox);
    while trial.wants_more() {
        let bytes = fs::read(&catalog).unwrap();
        match trial.dice.u8(..4) {
            0 => fs::remove_file(&catalog).unwrap(),
            1 => fs::write(&catalog, "garbage ".repeat(999)).unwrap(),
            2 => fs::write(&catalog, &bytes[..trial.dice.usize(..bytes.len() / 2)]).unwrap(),
            _ => {
                // Only what is salvaged from the catalog keeps the deleted session away.
                fs::remove_file(sandbox.data().join("deletions.jsonl")).unwrap();
                wipe_a_page(&catalog);
            }
        }
        let (steps, ()) = preview(&sandbox, &["rebuild"], |_| ());

        for _ in 0..trial.dice.u8(1..=3) {
            let is_acknowledged = trial.kill(&sandbox, &["rebuild"], &steps);
            // A part of the sessions must never pass for all of them.
            match contents::with_store(&sandbox, async |_| ()) {
                Ok(()) => assert_eq!(contents::read(&sandbox), whole),
                Err(error) => assert!(!is_acknowledged && asks_for_a_rebuild(&error), "{error}"),
            }
        }
        sandbox.ok(&["rebuild"]);
        assert_eq!(contents::recover(&sandbox), whole);
    }
}

/// Damage that a list does not run into.
fn wipe_a_page(catalog: &Path) {
    let sql = "SELECT (rootpage - 1) * page_size, page_size
               FROM sqlite_schema, pragma_page_size WHERE name = 'import_sources'";
    let (start, size): (u32, u32) = (rusqlite::Connection::open(catalog).unwrap())
        .query_row(sql, [], |row| row.try_into())
        .unwrap();
    let mut bytes = fs::read(catalog).unwrap();
    bytes[start as usize..][..size as usize].fill(0);
    fs::write(catalog, bytes).unwrap();
}

fn asks_for_a_rebuild(error: &Error) -> bool {
    use StoreErrorKind::{Damaged, Incomplete, Missing};
    matches!(error, Error::Store(it) if matches!(it.kind(), Damaged | Incomplete | Missing))
}
