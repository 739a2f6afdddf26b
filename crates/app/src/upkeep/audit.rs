//! Comparing a cached row with a fresh projection of its databases.

use chatalog_domain::{ChatId, PayloadHash, SessionPayload, SessionUri};
use chatalog_ports::CatalogEntry;
use serde::Serialize;

use crate::{App, Result, write};

/// Something that is wrong in a data directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What kind of thing.
    pub kind: FindingKind,
    /// The session that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionUri>,
    /// The chat that it concerns, unless that is the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatId>,
    /// The particulars, and what a repair did.
    pub message: String,
    /// Whether it was put right.
    pub repaired: bool,
}

/// The kinds of thing that can be wrong in a data directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum FindingKind {
    /// The catalog is missing, damaged or half rebuilt.
    CatalogLost,
    /// The deletion ledger is damaged, or lacks something that the catalog has.
    LedgerIncomplete,
    /// A session's or chat's database is missing.
    DatabaseMissing,
    /// A session's or chat's database is damaged.
    DatabaseDamaged,
    /// A database could not be checked, because it is locked, out of reach or too new.
    DatabaseUnavailable,
    /// A database belongs to no session.
    Orphan,
    /// A cached payload is missing, outdated or invalid.
    PayloadInvalid,
    /// A cached payload does not have its hash.
    HashMismatch,
    /// A cached payload differs from a fresh one.
    PayloadDiffers,
    /// The catalog's filter indexes disagree with a payload.
    IndexDiffers,
    /// A session's copy of its envelope or chats differs from the original.
    CopyDiffers,
    /// A stored metadata value is invalid, and so left out of the list.
    InvalidValue,
}

impl Finding {
    pub(super) fn new(
        kind: FindingKind,
        session: Option<&SessionUri>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            session: session.cloned(),
            chat: None,
            message: message.into(),
            repaired: false,
        }
    }

    /// Whether projecting the session anew puts it right.
    pub(super) fn is_about_the_cache(&self) -> bool {
        (FindingKind::PayloadInvalid..=FindingKind::CopyDiffers).contains(&self.kind)
    }

    pub(super) fn note_repair(&mut self, result: &Result<Option<String>>) {
        self.repaired = result.is_ok();
        match result {
            Ok(None) => {}
            Ok(Some(done)) => self.message = format!("{}; {done}", self.message),
            Err(error) => {
                self.message = format!(
                    "{}; the repair failed: {}",
                    self.message,
                    error.with_cause()
                );
            }
        }
    }
}

impl App {
    /// How a row differs from what its databases say. It takes no lock and writes nothing.
    pub(super) async fn audit(&self, entry: &CatalogEntry) -> Result<Vec<Finding>> {
        let session = &entry.envelope.session;
        let (stored, _) = self.ports.sessions.read(&entry.storage).await?;
        let mut fresh = stored.clone();
        fresh.note_membership(self.ports.membership.chats(session).await?);
        fresh.default_chat.entry.backing = self.ports.membership.default_backing(session).await?;
        // A session can have hundreds of subagents, and most of them add nothing to its row.
        let is_counted = |id: &ChatId| stored.subagents.iter().any(|it| it.id == *id);
        write::read_summaries(&self.ports, &mut fresh, is_counted).await;
        let (mut payload, rejected) = fresh.project();
        // A row that was written without its layers is not wrong. Its next write adds them.
        if entry.cached().is_some_and(|it| it.layers.is_none()) {
            payload.layers = None;
        }
        let payload = payload.seal()?;

        let mut found = Vec::new();
        let mut find =
            |kind, message: String| found.push(Finding::new(kind, Some(session), message));
        let text = entry.payload.as_deref().unwrap_or_default();
        match SessionPayload::decode(text) {
            Err(cause) => find(FindingKind::PayloadInvalid, cause.to_string()),
            Ok(_) if text == payload.text() => {}
            Ok(cached) if cached == *payload.data() => {
                find(
                    FindingKind::PayloadDiffers,
                    "the list payload is not canonical".into(),
                );
            }
            Ok(cached) => {
                let fields = cached.differences(payload.data()).join(", ");
                find(
                    FindingKind::PayloadDiffers,
                    format!("the list is wrong about {fields}"),
                );
            }
        }
        if entry.payload.is_some() && entry.hash != Some(PayloadHash::of(text)) {
            find(
                FindingKind::HashMismatch,
                "the list payload does not have its hash".into(),
            );
        }
        if fresh != stored || stored.envelope != entry.envelope {
            find(
                FindingKind::CopyDiffers,
                "its copy of its times or chats is out of date".into(),
            );
        }
        for value in rejected {
            let message = format!(
                "`{}` is invalid, and has to be set or unset: {}",
                value.key, value.cause
            );
            find(FindingKind::InvalidValue, message);
        }
        Ok(found)
    }
}
