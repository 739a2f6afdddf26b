//! The first commands on the data of a release, which migrate its catalog, its index and its chats.

use std::path::PathBuf;

use super::trial::{Savepoint, Trial, preview};
use crate::faults::contents;
use crate::release::data::assert_whole;
use crate::release::{releases, with_data_of, write_all};
use crate::sandbox::{files, fixtures};

pub(super) fn scenario(trial: &mut Trial) {
    while trial.wants_more() {
        migrating(trial);
        correcting(trial);
        #[cfg(feature = "legacy")]
        syncing(trial);
    }
}

/// A list migrates the catalog, a search the index too, and a write one database.
fn migrating(trial: &mut Trial) {
    let release = &releases()[0];
    let sandbox = with_data_of(release);
    for line in ["list", "search shipping", "meta set basket upgraded yes"] {
        let args: Vec<_> = line.split(' ').collect();
        let (steps, ()) = preview(&sandbox, &args, |_| ());
        let start = Savepoint::of(sandbox.root());
        // The second process meets the files as the first kill left them.
        for _ in 0..2 {
            trial.kill(&sandbox, &args, &steps);
        }
        assert_whole(&sandbox, release);
        start.restore();
    }
}

/// The first import reads every transcript again, corrects turns and keeps originals.
fn correcting(trial: &mut Trial) {
    let fixture = fixtures().join("misread");
    let sandbox = with_data_of(&fixture);
    write_all(&sandbox.home(), files(&fixture.join("home")));
    let (_, before) = preview(&sandbox, &["list"], contents::read);
    let (steps, done) = preview(&sandbox, &["import"], contents::read);
    for _ in 0..2 {
        trial.kill(&sandbox, &["import"], &steps);
    }
    let seen = contents::read(&sandbox);
    let mut kept = before.keys().filter(|uri| done.contains_key(*uri));
    assert!(kept.all(|uri| seen.contains_key(uri)));
    sandbox.import();
    assert_eq!(contents::read(&sandbox), done);
    assert_eq!(contents::strays(&sandbox.data()), Vec::<PathBuf>::new());
    sandbox.assert_healthy();
}

/// The first sync mirrors a change that 0.1.0 could not.
#[cfg(feature = "legacy")]
fn syncing(trial: &mut Trial) {
    use crate::release::attached;

    let (recorded, args) = (attached::profile(), ["legacy", "sync"]);
    let (steps, done) = preview(&recorded, &args, contents::read);
    for _ in 0..2 {
        trial.kill(&recorded, &args, &steps);
    }
    let report = recorded.json(&args);
    assert_eq!(report["profiles"][0]["conflicts"], serde_json::json!([]));
    assert_eq!(contents::read(&recorded), done);
    assert_eq!(attached::value_there(&recorded, "isArchived"), "true");
    recorded.assert_healthy();
}
