//! Migrating from VS Code's Agent Host, and keeping one of its profiles synchronised.
//!
//! Both synchronise one session at a time. They pull the changes from the profile and then, if the
//! profile is attached, write back what differs.
//!
//! No other service depends on this one. It is called as the store's observer and the import's
//! hook.

mod comparison;
mod creation;
mod hooks;
mod legacy;
mod migration;
mod plan;
mod pull;
mod steps;
mod sync;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::legacy::{AttachedProfile, LegacyStore, Survey};
use chatalog_ports::{
    Catalog, ChatStore, Clock, DeletionLedger, ImportCache, Membership, Ports, Tombstones,
};

pub use self::legacy::{Legacy, LegacyStatus, Mirror};
use crate::LegacyError;
use crate::chats::Chats;
use crate::deletion::Deletion;
use crate::store::Store;

/// Migrates from profiles of VS Code, and mirrors into the attached one.
pub(crate) struct VsCode {
    store: Arc<Store>,
    deletion: Arc<Deletion>,
    chats: Arc<Chats>,
    profiles: Arc<dyn LegacyStore>,
    catalog: Arc<dyn Catalog>,
    membership: Arc<dyn Membership>,
    tombstones: Arc<dyn Tombstones>,
    ledger: Arc<dyn DeletionLedger>,
    chat_store: Arc<dyn ChatStore>,
    import_cache: Arc<dyn ImportCache>,
    clock: Arc<dyn Clock>,
}

impl VsCode {
    pub(crate) fn new(
        ports: &Ports,
        store: Arc<Store>,
        deletion: Arc<Deletion>,
        chats: Arc<Chats>,
        profiles: Arc<dyn LegacyStore>,
    ) -> Self {
        Self {
            store,
            deletion,
            chats,
            profiles,
            catalog: ports.storage.catalog.clone(),
            membership: ports.storage.membership.clone(),
            tombstones: ports.storage.tombstones.clone(),
            ledger: ports.storage.ledger.clone(),
            chat_store: ports.storage.chats.clone(),
            import_cache: ports.storage.import_cache.clone(),
            clock: ports.clock.clone(),
        }
    }

    /// The attached profile. If its record is damaged, the error is a [`LegacyError`], because the
    /// remedy is to detach and not to repair the catalog.
    async fn attached(&self) -> Result<Option<AttachedProfile>, LegacyError> {
        Ok(self.profiles.attached().await?)
    }

    async fn locate(&self, folder: &Path) -> Result<PathBuf, LegacyError> {
        let profile = self.profiles.locate(folder).await;
        let folder = folder.to_owned();
        profile.ok_or(LegacyError::NotAProfile { folder })
    }

    async fn survey(&self, profile: &Path) -> Result<Survey, LegacyError> {
        Ok(self.profiles.survey(profile).await?)
    }

    async fn require_supported(&self, profile: &Path) -> Result<(), LegacyError> {
        let era = self.survey(profile).await?.era;
        let profile = profile.to_owned();
        let unsupported = LegacyError::UnsupportedEra { profile, era };
        era.is_supported().then_some(()).ok_or(unsupported)
    }
}
