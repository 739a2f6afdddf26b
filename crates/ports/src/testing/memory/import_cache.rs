//! The import cache.

use async_trait::async_trait;
use chatalog_domain::{Backing, NativeId, ProviderId, SessionUri};

use super::state::{Row, Shared, acquire};
use crate::{ImportCache, ImportGuard, LockWait, SourceRecord, SourceUpdate, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl ImportCache for Shared {
    async fn lock(&self, wait: LockWait) -> Result<ImportGuard> {
        let lock = self.lock().import_lock.clone();
        Ok(Box::new(acquire(lock, wait).await?))
    }

    async fn sources(&self, provider: &ProviderId) -> Result<Vec<SourceRecord>> {
        let state = self.lock();
        let own = state.sources.iter().filter(|it| it.0.provider == *provider);
        let mut records: Vec<_> = own.map(|it| it.1.clone()).collect();
        records.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(records)
    }

    async fn unrecorded(&self, provider: &ProviderId) -> Result<Vec<NativeId>> {
        let state = self.lock();
        let backings = state.rows.values().flat_map(Row::backings);
        let own = backings.filter(|(chat, it)| {
            it.provider == *provider && !chat.as_str().starts_with("subagent/")
        });
        Ok(own
            .filter(|(_, it)| !state.sources.contains_key(it))
            .map(|(_, it)| it.id)
            .collect())
    }

    async fn forget(&self, session: &SessionUri) -> Result<()> {
        self.lock().forget_sources(session);
        Ok(())
    }

    async fn record(&self, provider: &ProviderId, update: SourceUpdate) -> Result<()> {
        let mut state = self.lock();
        let backing = |id| Backing::of(&SessionUri::new(provider.clone(), id));
        for record in update.records {
            let backing = backing(record.id.clone());
            if (state.tombstones.values()).all(|it| !it.backings.contains(&backing)) {
                state.sources.insert(backing, record);
            }
        }
        for (id, keys) in update.keys {
            let own = backing(id);
            state
                .record_keys
                .retain(|(of, old)| *of != own || old.start < keys.start);
            state.record_keys.push((own, keys));
        }
        let state = &mut *state;
        for (of, keys) in state
            .record_keys
            .iter()
            .filter(|it| it.0.provider == *provider)
        {
            if let Some(record) = state.sources.get_mut(of)
                && keys.digests.iter().any(|it| update.mentions.contains(it))
            {
                record.fingerprint = SourceRecord::STALE;
            }
        }
        Ok(())
    }
}
