//! A profile's databases. Every commit passes two points at which the build can be held for a kill.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::{Connection, TransactionBehavior};

use crate::schema::{Build, Migration};
use crate::{Result, names, say};

pub(crate) type Values = BTreeMap<String, String>;

pub(crate) struct Disk {
    pub(crate) build: Build,
    pub(crate) profile: PathBuf,
    /// How many points to pass before stalling.
    pub(crate) stall_after: Cell<Option<u32>>,
}

impl Disk {
    pub(crate) fn central(&self) -> Result<Connection> {
        let path = self.profile.join("User/globalStorage/agent-host.db");
        self.open(&path, self.build.central())
    }

    /// The database of a session or chat, created if need be.
    pub(crate) fn database(&self, uri: &str) -> Result<Connection> {
        self.open(&self.folder(uri).join("session.db"), self.build.session())
    }

    pub(crate) fn has_database(&self, uri: &str) -> bool {
        self.folder(uri).join("session.db").exists()
    }

    pub(crate) fn values(&self, uri: &str) -> Result<Values> {
        if !self.has_database(uri) {
            return Ok(Values::new());
        }
        pairs(&self.database(uri)?, "SELECT * FROM session_metadata")
    }

    pub(crate) fn store(&self, uri: &str, values: &[(&str, &str)]) -> Result {
        self.commit(self.database(uri)?, |db| put(db, values))
    }

    pub(crate) fn markers(&self) -> Result<Values> {
        pairs(&self.central()?, "SELECT * FROM metadata")
    }

    pub(crate) fn remove(&self, uri: &str) -> Result {
        match fs::remove_dir_all(self.folder(uri)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => self.point(),
        }
    }

    pub(crate) fn commit(
        &self,
        mut db: Connection,
        write: impl FnOnce(&Connection) -> Result,
    ) -> Result {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        write(&transaction)?;
        // With the pages written, a kill here leaves a hot journal.
        transaction.cache_flush()?;
        self.point()?;
        transaction.commit()?;
        self.point()
    }

    fn point(&self) -> Result {
        let left = self.stall_after.get();
        if left == Some(0) {
            say(&"stalled".into())?;
            loop {
                std::thread::park();
            }
        }
        self.stall_after.set(left.map(|it| it - 1));
        Ok(())
    }

    fn folder(&self, uri: &str) -> PathBuf {
        let all = self.profile.join("agentSessionData");
        all.join(names::directory(uri))
    }

    /// Migrates on opening, and accepts a newer version without complaint.
    fn open(&self, path: &Path, migrations: &[Migration]) -> Result<Connection> {
        fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        let connect = || -> Result<Connection> {
            let db = Connection::open(path)?;
            // Only processes die here, never the machine.
            db.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")?;
            Ok(db)
        };
        let db = connect()?;
        let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let pending = &migrations[migrations.partition_point(|(it, _)| *it <= found)..];
        let Some((newest, _)) = pending.last() else {
            return Ok(db);
        };
        self.commit(db, |db| {
            pending.iter().try_for_each(|it| db.execute_batch(it.1))?;
            Ok(db.pragma_update(None, "user_version", newest)?)
        })?;
        connect()
    }
}

pub(crate) fn pairs(db: &Connection, query: &str) -> Result<Values> {
    let mut query = db.prepare(query)?;
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

pub(crate) fn put(db: &Connection, values: &[(&str, &str)]) -> Result {
    for pair in values {
        db.execute("REPLACE INTO session_metadata VALUES (?, ?)", *pair)?;
    }
    Ok(())
}

pub(crate) fn mark(central: &Connection, key: &str, value: &str) -> Result {
    central.execute("REPLACE INTO metadata VALUES (?, ?)", [key, value])?;
    Ok(())
}
