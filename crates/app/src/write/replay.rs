//! Finishing a write that stopped after its commit, from the receipt that it left.

use chatalog_domain::{PayloadHash, SessionPayload};
use chatalog_ports::{Epoch, PayloadOutcome, PayloadUpdate};

use super::Locked;
use crate::Result;

impl Locked<'_> {
    /// Stores the pending receipt's payload, which opens no other chat. Returns it if that has
    /// cleaned the row. Otherwise the row has to be projected again.
    pub(crate) async fn replay(&mut self) -> Result<Option<PayloadUpdate>> {
        let Some((update, epoch)) = self.pending() else {
            return Ok(None);
        };
        // If a later write has begun, the catalog takes the payload and leaves the row dirty.
        let stored = self.app.ports.catalog.store_payload(update.clone(), epoch);
        let is_stored = matches!(
            stored.await?,
            PayloadOutcome::Applied | PayloadOutcome::Replayed
        );
        let is_clean = is_stored && !self.app.entry(&update.envelope.session).await?.dirty;
        Ok(is_clean.then_some(update))
    }

    /// What the last write meant to give the catalog, if the catalog lacks it and it is intact.
    fn pending(&self) -> Option<(PayloadUpdate, Epoch)> {
        let (receipt, entry) = (&self.stored.receipt, &self.entry);
        let is_next = receipt.generation == entry.generation && receipt.revision > entry.revision;
        let text = (receipt.pending.as_deref()).filter(|text| {
            is_next && !self.is_changed() && PayloadHash::of(text) == receipt.hash
        })?;
        let update = PayloadUpdate {
            envelope: self.stored.record.envelope.clone(),
            generation: receipt.generation.clone(),
            revision: receipt.revision,
            payload: SessionPayload::decode(text).ok()?.seal().ok()?,
        };
        Some((update, Epoch(receipt.epoch?)))
    }
}
