//! Leases and quotas.

use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{StorageId, Timestamp};

use super::state::{Shared, State};
use crate::{Claim, HeldLease, Lease, Leases, Quota, Quotas, StoreError};

impl HeldLease for Arc<()> {}

#[async_trait]
impl Leases for Shared {
    async fn take(&self, chat: &StorageId, claim: Claim) -> Result<Option<Lease>, StoreError> {
        let mut state = self.lock();
        if is_held(&state, chat, &claim) {
            return Ok(None);
        }
        let lease = Arc::new(());
        state.leases.retain(|it| (&it.0, &it.1) != (chat, &claim));
        (state.leases).push((chat.clone(), claim, Arc::downgrade(&lease)));
        Ok(Some(Box::new(lease)))
    }

    async fn is_held(&self, chat: &StorageId, claim: Claim) -> Result<bool, StoreError> {
        Ok(is_held(&self.lock(), chat, &claim))
    }

    async fn take_ended(&self) -> Result<Vec<StorageId>, StoreError> {
        let mut state = self.lock();
        let ended = state.leases.extract_if(.., |it| it.2.strong_count() == 0);
        Ok((ended.filter(|it| it.1 == Claim::Holder).map(|it| it.0)).collect())
    }
}

fn is_held(state: &State, chat: &StorageId, claim: &Claim) -> bool {
    (state.leases.iter()).any(|it| (&it.0, &it.1) == (chat, claim) && it.2.strong_count() > 0)
}

#[async_trait]
impl Quotas for Shared {
    async fn reserve(&self, quota: Quota, now: Timestamp) -> Result<bool, StoreError> {
        let uses = &mut self.lock().quota_uses;
        let age = |at: &Timestamp| u128::from(at.as_millis().abs_diff(now.as_millis()));
        uses.retain(|(name, at)| *name != quota.name || age(at) < quota.window.as_millis());
        let has_room = uses.iter().filter(|it| it.0 == quota.name).count() < quota.limit as usize;
        uses.extend(has_room.then_some((quota.name, now)));
        Ok(has_room)
    }

    async fn release(&self, quota: Quota, reserved_at: Timestamp) -> Result<(), StoreError> {
        let uses = &mut self.lock().quota_uses;
        (uses.extract_if(.., |it| *it == (quota.name, reserved_at))).next();
        Ok(())
    }
}
