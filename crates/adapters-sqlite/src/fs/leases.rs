//! Implements leases as file locks, which the OS releases when their process dies.
//!
//! The only way to test a lock is to take it. Every operation therefore holds the `gate` lock while
//! it runs, so that no process mistakes another's test for a lease.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{Claim, HeldLease, Lease, Leases, StoreError};
use chatalog_sqlite_support::platform::{self, unless_missing};
use chatalog_sqlite_support::{Result, blocking};
use twox_hash::XxHash64;

use crate::fs::layout::Layout;
use crate::fs::locks::{self, FULL_WAIT, LockFile};

const GATE: &str = "gate";
const HOLDER: &str = ".holder";

pub(crate) struct FileLeases {
    pub(crate) layout: Layout,
}

impl FileLeases {
    fn path(&self, chat: &StorageId, claim: &Claim) -> Result<PathBuf, StoreError> {
        // Validates the id, to prevent path traversal.
        self.layout.database(chat)?;
        let ending = match claim {
            Claim::Holder => HOLDER.to_owned(),
            Claim::Standby => ".standby".to_owned(),
            Claim::Message(id) => format!(".{:x}", XxHash64::oneshot(0, id.as_str().as_bytes())),
        };
        let name = chat.as_str().replace('/', "-") + &ending;
        Ok(self.layout.leases().join(name))
    }
}

impl HeldLease for LockFile {}

#[async_trait]
impl Leases for FileLeases {
    async fn take(&self, chat: &StorageId, claim: Claim) -> Result<Option<Lease>, StoreError> {
        let path = self.path(chat, &claim)?;
        blocking(self.layout.leases(), move |folder| {
            platform::create_private_dir(folder)?;
            let _gate = lock_gate(folder)?;
            let lock = open(&path)?.lock_if_free()?;
            Ok(lock.map(|lock| Box::new(lock) as Lease))
        })
        .await
    }

    async fn is_held(&self, chat: &StorageId, claim: Claim) -> Result<bool, StoreError> {
        let path = self.path(chat, &claim)?;
        blocking(self.layout.leases(), move |folder| {
            if !path.try_exists()? {
                return Ok(false);
            }
            let _gate = lock_gate(folder)?;
            Ok(open(&path)?.lock_if_free()?.is_none())
        })
        .await
    }

    async fn take_ended(&self) -> Result<Vec<StorageId>, StoreError> {
        blocking(self.layout.leases(), move |folder| {
            let mut ended = Vec::new();
            for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
                let name = entry?.file_name();
                let path = folder.join(&name);
                let _gate = lock_gate(folder)?;
                if name != GATE && open(&path)?.lock_if_free()?.is_some() {
                    fs::remove_file(path)?;
                    let chat = name.to_str().and_then(|name| name.strip_suffix(HOLDER));
                    ended.extend(chat.map(|chat| StorageId::new(chat.replace('-', "/"))));
                }
            }
            Ok(ended)
        })
        .await
    }
}

fn lock_gate(folder: &Path) -> Result<LockFile> {
    let gate = open(&folder.join(GATE))?;
    locks::retry_while_busy(FULL_WAIT, || gate.try_lock())?;
    Ok(gate)
}

fn open(path: &Path) -> io::Result<LockFile> {
    let file = platform::private_file().create(true).open(path)?;
    Ok(LockFile::new(file))
}
