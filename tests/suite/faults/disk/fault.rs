//! Faults that need no privileges, and that stop root too.

use std::any::Any;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use twox_hash::XxHash64;

use crate::faults::contents::entries;
use crate::sandbox::{Sandbox, outcome};

/// The size that no file may pass under [`Fault::Full`]. Only the faulty one is near it.
const ROOM: u64 = 256 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    Full,
    ReadOnlyFile,
    ReadOnlyFolder,
    Locked,
    Garbage,
    Truncated,
    Newer,
}

pub(super) struct Imposed {
    path: PathBuf,
    sound: Vec<u8>,
    faulty: Vec<u8>,
    /// A file or connection that keeps the fault up.
    held: Option<Box<dyn Any>>,
}

impl Fault {
    pub(super) fn impose(self, path: &Path) -> Imposed {
        let sound = fs::read(path).unwrap();
        let is_ledger = path.ends_with("deletions.jsonl");
        let append = |more: &[u8]| fs::write(path, [&sound, more].concat()).unwrap();
        match self {
            Self::Full if is_ledger => append(&filler(sound.len())),
            Self::Full => fill_log(path),
            Self::ReadOnlyFile => set_mode(path, 0o400),
            Self::ReadOnlyFolder => set_mode(path.parent().unwrap(), 0o500),
            Self::Locked => {}
            Self::Garbage => fs::write(path, b"\xffgarbage\n\0".repeat(999)).unwrap(),
            Self::Truncated => fs::write(path, &sound[..sound.len() / 2]).unwrap(),
            Self::Newer if is_ledger => {
                append(&ledger_line(r#"{"op":"merge","version":2}"#, 0));
            }
            Self::Newer => (Connection::open(path).unwrap())
                .pragma_update(None, "user_version", 999_999_999)
                .unwrap(),
        }
        Imposed {
            path: path.to_owned(),
            sound,
            // Read first, since closing a file drops the locks that SQLite has on it.
            faulty: fs::read(path).unwrap(),
            held: match (self, is_ledger) {
                (Self::Locked, true) => Some(Box::new(lock(path))),
                (Self::Locked, false) => Some(Box::new(connect(path, "BEGIN IMMEDIATE"))),
                // Otherwise the first command to close it would empty its log.
                (Self::Full, false) => Some(Box::new(connect(path, "PRAGMA user_version"))),
                _ => None,
            },
        }
    }

    /// The exit status and standard error of a command that runs under this fault.
    pub(super) fn run(self, sandbox: &Sandbox, line: &str) -> (Option<i32>, String) {
        match self {
            Self::Full => run_with_room(sandbox, line, ROOM),
            _ => run_heeding_modes(sandbox, line),
        }
    }

    pub(super) fn cause(self) -> &'static str {
        match self {
            Self::Full => "too large",
            Self::ReadOnlyFile | Self::ReadOnlyFolder => "denied",
            Self::Locked => "is locked by another process",
            Self::Garbage | Self::Truncated => "is damaged",
            Self::Newer => "newer version",
        }
    }

    pub(super) fn next_step(self) -> &'static str {
        match self {
            Self::Full => "free space",
            Self::ReadOnlyFile | Self::ReadOnlyFolder => "permissions",
            Self::Locked => "Try again",
            Self::Garbage | Self::Truncated => "doctor --repair",
            Self::Newer => "Upgrade",
        }
    }
}

impl Imposed {
    /// Puts the file back as it was, once it is clear that nothing has touched it.
    pub(super) fn lift(self) {
        drop(self.held);
        let is_untouched = fs::read(&self.path).unwrap() == self.faulty;
        assert!(is_untouched, "{} was changed", self.path.display());
        // SQLite gives a database's side files its mode.
        let folder = self.path.parent().unwrap();
        set_mode(folder, 0o700);
        for file in entries(folder).iter().filter(|it| it.is_file()) {
            set_mode(file, 0o600);
        }
        fs::write(self.path, self.sound).unwrap();
    }
}

/// Runs a command whose writes fail, as on a full disk, where they would take a file past `bytes`.
pub(super) fn run_with_room(sandbox: &Sandbox, line: &str, bytes: u64) -> (Option<i32>, String) {
    let script = format!("trap '' XFSZ; ulimit -f {}; exec \"$@\"", bytes / 512);
    let args: Vec<_> = line.split(' ').collect();
    outcome(sandbox.launch(&["sh", "-c", &script, "sh"], &args))
}

/// Runs a command without the capabilities by which root overrides the modes of files.
pub(super) fn run_heeding_modes(sandbox: &Sandbox, line: &str) -> (Option<i32>, String) {
    let dropped = "--bounding-set=-dac_override,-dac_read_search";
    let launcher: &[_] = if rustix::process::geteuid().is_root() {
        &["setpriv", dropped, "--inh-caps=-all"]
    } else {
        &[]
    };
    outcome(sandbox.launch(launcher, &line.split(' ').collect::<Vec<_>>()))
}

/// An entry that changes nothing, and leaves room for only a part of another.
fn filler(used: usize) -> Vec<u8> {
    let entry = r#"{"op":"include","session":"claude:/nobody","at":"2026-01-01T00:00:00Z"}"#;
    ledger_line(entry, usize::try_from(ROOM).unwrap() - used - 20)
}

/// An entry with its checksum, padded to at least `width`.
fn ledger_line(entry: &str, width: usize) -> Vec<u8> {
    let checksum = XxHash64::oneshot(0, entry.as_bytes());
    let mut line = format!(r#"{{"checksum":"{checksum:016x}","entry":{entry}}}"#).into_bytes();
    line.resize(width.max(line.len()), b' ');
    line.push(b'\n');
    line
}

/// Makes a database's log longer than there is room for, with commits that change nothing.
fn fill_log(path: &Path) {
    let database = connect(path, "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
    let version = database.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0));
    let (version, log) = (version.unwrap(), path.with_extension("db-wal"));
    while fs::metadata(&log).unwrap().len() < ROOM {
        (database.pragma_update(None, "user_version", version)).unwrap();
    }
}

/// A connection that has run `sql`, and leaves the log as it is when it closes.
fn connect(path: &Path, sql: &str) -> Connection {
    let database = Connection::open(path).unwrap();
    (database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)).unwrap();
    database.execute_batch(sql).unwrap();
    database
}

fn lock(path: &Path) -> File {
    let file = File::open(path).unwrap();
    file.lock().unwrap();
    file
}

pub(super) fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}
