//! Comparing a cached row with a fresh projection of its databases.

use chatalog_domain::{ChatEntry, ChatKind, PayloadHash, RejectedValue, SessionPayload};
use chatalog_ports::CatalogEntry;

use super::Reconciler;
use crate::Result;
use crate::maintenance::{Finding, FindingKind};

impl Reconciler {
    /// Finds the differences between a row and its databases. It takes no lock and writes nothing.
    pub(crate) async fn audit(&self, entry: &CatalogEntry) -> Result<Vec<Finding>> {
        self.audit_chats(entry, true).await
    }

    /// Like [`audit`](Self::audit). Unless it `reads_peers`, it trusts the session's copies of their
    /// summaries, and of a long list of chats that has the catalog's revision.
    pub(super) async fn audit_chats(
        &self,
        entry: &CatalogEntry,
        reads_peers: bool,
    ) -> Result<Vec<Finding>> {
        let session = &entry.envelope.session;
        let (stored, _) = self.session_store.read(&entry.storage).await?;
        let mut fresh = stored.clone();
        if reads_peers || !self.store.has_current_chats(&stored).await? {
            fresh.note_membership(self.store.chat_list(session).await?);
        }
        fresh.default_chat.entry.backing = self.store.default_backing(session).await?;
        // A session can have hundreds of subagents, and most of them add nothing to its row.
        let is_wanted = |chat: &ChatEntry| match chat.kind {
            ChatKind::Subagent => stored.subagents.iter().any(|it| it.id == chat.id),
            _ => reads_peers,
        };
        self.store.read_summaries(&mut fresh, is_wanted).await;
        let (mut payload, rejected) = fresh.project();
        // A row that was written without its layers is not wrong. Its next write adds them.
        if entry.cached().is_some_and(|it| it.layers.is_none()) {
            payload.layers = None;
        }
        let payload = payload.seal()?;

        let mut found = Vec::new();
        let mut find = |kind, message: &str| found.push(Finding::new(kind, Some(session), message));
        let text = entry.payload.as_deref().unwrap_or_default();
        match SessionPayload::decode(text) {
            Err(cause) => find(FindingKind::PayloadInvalid, &cause.to_string()),
            Ok(_) if text == payload.text() => {}
            Ok(cached) if cached == *payload.data() => {
                let message = "the list payload is not canonical";
                find(FindingKind::PayloadDiffers, message);
            }
            Ok(cached) => {
                let fields = cached.differences(payload.data()).join(", ");
                let message = format!("the list is wrong about {fields}");
                find(FindingKind::PayloadDiffers, &message);
            }
        }
        if entry.payload.is_some() && entry.hash != Some(PayloadHash::of(text)) {
            let message = "the list payload does not have its hash";
            find(FindingKind::HashMismatch, message);
        }
        if fresh != stored || stored.envelope != entry.envelope {
            let message = "its copy of its times or chats is out of date";
            find(FindingKind::CopyDiffers, message);
        }
        for RejectedValue { key, cause } in rejected {
            let message = format!("`{key}` is invalid, and has to be set or unset: {cause}");
            find(FindingKind::InvalidValue, &message);
        }
        Ok(found)
    }
}
