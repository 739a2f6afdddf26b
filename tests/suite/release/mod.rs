//! What each release promised, which every later version must keep.
//!
//! `frozen/` has a folder for each release, and nothing in it changes afterwards. Its data directory
//! and its interface are written by the ignored test here, and its host program by hand.

#[cfg(feature = "legacy")]
pub(crate) mod attached;
pub(crate) mod contents;
pub(crate) mod data;
mod interface;
mod packaging;
#[cfg(feature = "legacy")]
mod reference;
#[cfg(feature = "legacy")]
mod sample;
pub(crate) mod server;
mod upgrade;

// Lints and layouts come and go, and these files must not follow them.
#[rustfmt::skip]
#[allow(dead_code, deprecated, unreachable_pub, clippy::all, clippy::pedantic)]
#[path = "frozen/0.1.0/host.rs"]
mod host_0_1_0;
#[rustfmt::skip]
#[allow(dead_code, deprecated, unreachable_pub, clippy::all, clippy::pedantic)]
#[path = "frozen/0.2.0/host.rs"]
mod host_0_2_0;

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::semver::Version;
use serde_json::json;

use crate::sandbox::{Sandbox, files};

fn frozen() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("suite/release/frozen")
}

/// The folder of each release. That of a coming release may have only its host so far.
pub(crate) fn releases() -> Vec<PathBuf> {
    let current = Version::parse(env!("CARGO_PKG_VERSION")).unwrap();
    let is_released = |folder: &PathBuf| {
        let version = Version::parse(folder.file_name().unwrap().to_str().unwrap());
        version.unwrap() <= current || folder.join("data").exists()
    };
    let entries = fs::read_dir(frozen()).unwrap();
    let folders = entries.map(|entry| entry.unwrap().path());
    let mut releases: Vec<_> = folders.filter(is_released).collect();
    assert!(!releases.is_empty());
    releases.sort();
    releases
}

/// A sandbox with a copy of the data directory in a release's or a fixture's folder.
pub(crate) fn with_data_of(folder: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    write_all(&sandbox.data(), files(&folder.join("data")));
    sandbox
}

pub(crate) fn write_all(folder: &Path, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) {
    for (path, content) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

/// Writes a transcript of Claude Code whose second turn was rewound.
fn write_rewound(sandbox: &Sandbox, id: &str) {
    let turn = |name: &str, parent: Option<&str>| {
        let reply = format!("after {name}");
        [("user", name, parent), ("assistant", &reply, Some(name))].map(|(kind, uuid, parent)| {
            let record = json!({
                "type": kind, "uuid": uuid, "parentUuid": parent,
                "timestamp": "2026-01-01T10:00:00Z", "message": {"content": uuid},
            });
            format!("{record}\n")
        })
    };
    let turns = [
        turn("One", None),
        turn("Two", Some("after One")),
        turn("Three", Some("after One")),
    ];
    sandbox.write(
        format!(".claude/projects/shop/{id}.jsonl"),
        turns.concat().concat(),
    );
}

#[tokio::test]
async fn the_host_of_the_first_release_runs_unchanged() {
    let sandbox = Sandbox::new();
    Box::pin(host_0_1_0::run(&sandbox.home())).await.unwrap();
}

#[test]
fn the_host_of_the_second_release_runs_unchanged() {
    host_0_2_0::run(&Sandbox::new().home()).unwrap();
}

#[cfg(feature = "legacy")]
#[test]
#[ignore = "writes into the checkout, just before a release"]
fn freeze_this_version() {
    let release = frozen().join(std::env::var("CARGO_PKG_VERSION").unwrap());
    assert!(!release.join("data").exists(), "this version is frozen");
    data::freeze(&release);
    interface::freeze(&release);
}
