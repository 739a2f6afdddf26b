//! What each release promised, which every later version must keep.
//!
//! `frozen/` has a folder for each release, and nothing in it changes afterwards. Its data directory
//! and its interface are written by the ignored test here, and its host program by hand.

mod contents;
mod data;
mod interface;
mod packaging;
#[cfg(feature = "legacy")]
mod reference;
#[cfg(feature = "legacy")]
mod sample;

// Lints and layouts come and go, and these files must not follow them.
#[rustfmt::skip]
#[allow(dead_code, deprecated, unreachable_pub, clippy::all, clippy::pedantic)]
#[path = "frozen/0.1.0/host.rs"]
mod host_0_1_0;

use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::{Sandbox, files};

fn frozen() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("suite/release/frozen")
}

/// The folder of each release.
fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(frozen()).unwrap();
    let releases: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

/// A sandbox with a copy of a release's data directory.
fn with_data_of(release: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    write_all(&sandbox.data(), files(&release.join("data")));
    sandbox
}

fn write_all(folder: &Path, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) {
    for (path, content) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

#[tokio::test]
async fn the_host_of_the_first_release_runs_unchanged() {
    let sandbox = Sandbox::new();
    Box::pin(host_0_1_0::run(&sandbox.home())).await.unwrap();
}

#[cfg(feature = "legacy")]
#[test]
#[ignore = "writes into the checkout, just before a release"]
fn freeze_this_version() {
    let release = frozen().join(env!("CARGO_PKG_VERSION"));
    data::freeze(&release);
    interface::freeze(&release);
}
