//! A schema as the model's disk. A power cut really kills the server.

use std::collections::BTreeSet;
use std::sync::Mutex;

use chatalog_ports::Storage;

use super::comparison::Violation;
use super::sabotage::Sabotage;
use crate::sandbox::eventually;
use crate::server::{self, Tenant};

/// Schemas to fill again, which is much quicker than making them.
static UNUSED: Mutex<Vec<Tenant>> = Mutex::new(Vec::new());

pub(super) struct Disk(Option<Tenant>);

/// No port call leaves work behind, except [releases](Disk::await_releases).
pub(super) async fn quiesce() {}

#[expect(clippy::unused_self, reason = "the other disk needs it")]
impl Disk {
    pub(super) fn empty(_: Option<Sabotage>) -> Self {
        let disk = Self(Some(Tenant::new()));
        disk.open();
        disk
    }

    fn tenant(&self) -> &Tenant {
        self.0.as_ref().unwrap()
    }

    pub(super) fn open(&self) -> Storage {
        self.tenant().storage("model")
    }

    pub(super) fn await_releases(&self) {
        eventually(|| {
            self.tenant()
                .sql("SELECT 1 FROM leases WHERE is_connected(holder)")
                .is_empty()
        });
    }

    pub(super) fn databases(&self) -> Result<BTreeSet<String>, Violation> {
        let left = self.tenant().sql(
            "SELECT subject FROM leases WHERE claim = 'batch' UNION SELECT storage FROM databases WHERE state <> 'published'
             UNION (SELECT storage FROM turns UNION SELECT storage FROM items EXCEPT SELECT storage FROM databases)",
        );
        match left.first() {
            Some(left) => Err(format!("{left} is an orphan")),
            None => Ok(self
                .tenant()
                .sql("SELECT storage FROM databases")
                .into_iter()
                .collect()),
        }
    }

    /// Any call that may write counts as having written.
    pub(super) fn note(&mut self, _call: &str, _is_cut: bool) -> bool {
        true
    }

    /// Another schema with the same rows, in which no process has a lease.
    pub(super) fn copy(&self) -> Self {
        let unused = UNUSED.lock().unwrap().pop();
        let copy = unused.map_or_else(|| Self::empty(None), |it| Self(Some(it)));
        let source = &self.tenant().schema;
        copy.tenant().sql(&format!(
            "SET LOCAL session_replication_role = replica;
             DO $$ DECLARE name text; BEGIN
                 FOR name IN SELECT relname FROM pg_class WHERE relnamespace = '{source}'::regnamespace AND relkind = 'r' LOOP
                     EXECUTE format('DELETE FROM %1$I; INSERT INTO %1$I SELECT * FROM {source}.%1$I', name);
                 END LOOP;
             END $$;
             SELECT setval('ids', nextval('{source}.ids'));
             UPDATE leases SET holder = NULL"
        ));
        copy
    }

    /// The server decides which commits it loses, so none is counted.
    pub(super) fn after_power_cut(&self, _seed: u64) -> (Self, usize) {
        server::kill();
        (self.copy(), 0)
    }

    /// The catalog is not lost by itself here, so the rebuild that follows finds it sound.
    pub(super) fn lose_catalog(&mut self) {}

    pub(super) fn mark_rows_clean(&mut self) {
        self.tenant()
            .sql("UPDATE sessions SET clean_epoch = dirty_epoch");
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        UNUSED.lock().unwrap().extend(self.0.take());
    }
}
