//! Repairing a session's catalog row.

use chatalog_domain::{Envelope, PayloadHash, SessionPayload, SessionUri};
use chatalog_ports::{Epoch, LockWait, PayloadOutcome, PayloadUpdate};

use super::{Locked, Store};
use crate::Result;

impl Store {
    /// Projects a session's row again from all its databases.
    pub(crate) async fn repair(&self, session: &SessionUri, lock_wait: LockWait) -> Result<()> {
        self.lock(session, lock_wait)
            .await?
            .repair()
            .await
            .map(drop)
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

    /// The current content of a row that is dirty or invalid, which is repaired on the way.
    pub(crate) async fn repaired_row(
        &self,
        session: &SessionUri,
    ) -> Result<(Envelope, SessionPayload)> {
        let locked = self.lock(session, LockWait::Brief).await?;
        // The writer that made it dirty may have finished while we waited.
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

    /// Finishes a write that stopped after its commit, from its receipt. No other chat is opened.
    /// Returns the payload if the row is clean now. Otherwise the row has to be projected again.
    async fn replay(&self, locked: &Locked<'_>) -> Result<Option<PayloadUpdate>> {
        let Some((update, epoch)) = pending(locked) else {
            return Ok(None);
        };
        // If a later write has begun, the catalog takes the payload and leaves the row dirty.
        let stored = self.catalog.store_payload(update.clone(), epoch);
        let is_stored = matches!(
            stored.await?,
            PayloadOutcome::Applied | PayloadOutcome::Replayed
        );
        let is_clean = is_stored && !self.entry(&update.envelope.session).await?.dirty;
        Ok(is_clean.then_some(update))
    }
}

/// What the last write meant to give the catalog, if the catalog lacks it and it is intact.
fn pending(locked: &Locked<'_>) -> Option<(PayloadUpdate, Epoch)> {
    let (receipt, entry) = (&locked.stored.receipt, &locked.entry);
    let is_next = receipt.generation == entry.generation && receipt.revision > entry.revision;
    let text = (receipt.pending.as_deref())
        .filter(|text| is_next && !locked.is_changed() && PayloadHash::of(text) == receipt.hash)?;
    let update = PayloadUpdate {
        envelope: locked.stored.record.envelope.clone(),
        generation: receipt.generation.clone(),
        revision: receipt.revision,
        payload: SessionPayload::decode(text).ok()?.seal().ok()?,
    };
    Some((update, Epoch(receipt.epoch?)))
}
