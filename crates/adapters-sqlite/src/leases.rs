//! Leases as locked files, which the system frees when their process dies.
//!
//! To see whether a file is locked, one has to lock it. So every operation holds a gate for the
//! moment that it takes, and none can mistake another's look for a lease.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{Claim, Lease, Leases, StoreError};
use twox_hash::XxHash64;

use crate::failure::{Result, blocking};
use crate::files::unless_missing;
use crate::layout::Layout;
use crate::open::FULL_WAIT;
use crate::{locks, platform};

const GATE: &str = "gate";
const HOLDER: &str = ".holder";

pub(crate) struct FileLeases {
    layout: Layout,
}

/// Unlocks explicitly, because a child that is being started shares the file until its `exec`.
struct Lock(File);

impl FileLeases {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout }
    }

    fn path(&self, chat: &StorageId, claim: &Claim) -> Result<PathBuf, StoreError> {
        // This refuses a name that could lead out of the directory.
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

#[async_trait]
impl Leases for FileLeases {
    async fn take(&self, chat: &StorageId, claim: Claim) -> Result<Option<Lease>, StoreError> {
        let path = self.path(chat, &claim)?;
        blocking(self.layout.leases(), move |folder| {
            platform::create_private_dir(folder)?;
            let _gate = Lock::gate(folder)?;
            Ok(Lock::try_take(&path)?.map(|lock| Box::new(lock) as Lease))
        })
        .await
    }

    async fn is_held(&self, chat: &StorageId, claim: Claim) -> Result<bool, StoreError> {
        let path = self.path(chat, &claim)?;
        blocking(self.layout.leases(), move |folder| {
            if !path.try_exists()? {
                return Ok(false);
            }
            let _gate = Lock::gate(folder)?;
            Ok(Lock::try_take(&path)?.is_none())
        })
        .await
    }

    async fn take_ended(&self) -> Result<Vec<StorageId>, StoreError> {
        blocking(self.layout.leases(), move |folder| {
            let mut ended = Vec::new();
            for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
                let name = entry?.file_name();
                let (path, _gate) = (folder.join(&name), Lock::gate(folder)?);
                if name != GATE && Lock::try_take(&path)?.is_some() {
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

impl Lock {
    fn gate(folder: &Path) -> Result<Self> {
        let file = open(&folder.join(GATE))?;
        locks::wait_for(FULL_WAIT, || file.try_lock())?;
        Ok(Self(file))
    }

    fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If this fails, closing the file still unlocks it.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> io::Result<File> {
    platform::private_file().create(true).open(path)
}
