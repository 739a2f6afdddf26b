//! Repairing a session's catalog row.

use chatalog_domain::{Envelope, PayloadHash, SessionPayload, SessionUri};
use chatalog_ports::{Epoch, LockWait, PayloadOutcome, PayloadUpdate};

use super::{Locked, Store};
use crate::Result;

impl Store {
    /// Projects a session's row again from all its databases.
    pub(crate) async fn repair(&self, session: &SessionUri, lock_wait: LockWait) -> Result<()> {
        let locked = self.lock(session, lock_wait).await?;
        locked.repair().await.map(drop)
    }

    /// Repairs a row if it is dirty, and returns whether it was.
    pub(crate) async fn repair_if_dirty(&self, session: &SessionUri) -> Result<bool> {
        let locked = self.lock(session, LockWait::Brief).await?;
        if !locked.entry.dirty {
            return Ok(false);
        }
        if self.replay(&locked).await?.is_none() {
            locked.unobserved().save().await?.require_listed()?;
        }
        Ok(true)
    }

    /// Repairs a dirty or invalid row, and returns its current content.
    pub(crate) async fn repaired_row(
        &self,
        session: &SessionUri,
    ) -> Result<(Envelope, SessionPayload)> {
        let locked = self.lock(session, LockWait::Brief).await?;
        // The writer that marked the row dirty may have finished while we waited for the lock.
        let entry = self.entry(session).await?;
        if let Some(payload) = entry.cached().filter(|_| !entry.dirty) {
            return Ok((entry.envelope, payload));
        }
        let update = match self.replay(&locked).await? {
            Some(update) => update,
            None => locked.repair().await?,
        };
        Ok((update.envelope, update.payload.data().clone()))
    }

    /// Uses the receipt to finish a write that stopped after its commit. No other chat is opened.
    /// Returns the payload if the row is now clean, and `None` if the row has to be projected
    /// again.
    async fn replay(&self, locked: &Locked<'_>) -> Result<Option<PayloadUpdate>> {
        let Some((update, epoch)) = pending(locked) else {
            return Ok(None);
        };
        // If a later write has begun, the catalog takes the payload and leaves the row dirty.
        let stored = self.catalog.store_payload(update.clone(), epoch).await?;
        let is_stored = matches!(stored, PayloadOutcome::Applied | PayloadOutcome::Replayed);
        let is_clean = is_stored && !self.entry(&update.envelope.session).await?.dirty;
        Ok(is_clean.then_some(update))
    }
}

/// Returns the update in the pending receipt, if it is intact and the catalog does not have it yet.
fn pending(locked: &Locked<'_>) -> Option<(PayloadUpdate, Epoch)> {
    let receipt = &locked.stored.receipt;
    let entry = &locked.entry;
    let is_next = receipt.generation == entry.generation && receipt.revision > entry.revision;
    let text = (receipt.pending.as_deref())
        .filter(|text| is_next && !locked.is_changed() && PayloadHash::of(text) == receipt.hash)?;
    let update = PayloadUpdate {
        corrects_times: false,
        envelope: locked.stored.record.envelope.clone(),
        generation: receipt.generation.clone(),
        revision: receipt.revision,
        payload: SessionPayload::decode(text).ok()?.seal().ok()?,
    };
    Some((update, Epoch(receipt.epoch?)))
}
