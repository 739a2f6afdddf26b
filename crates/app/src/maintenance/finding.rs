//! What a check of a data directory finds.

use chatalog_domain::{ChatId, SessionUri};
use serde::Serialize;

use crate::Result;

/// Something that is wrong in a data directory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of problem.
    pub kind: FindingKind,
    /// The affected session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionUri>,
    /// The affected chat, unless it is the default chat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat: Option<ChatId>,
    /// The details, including what a repair did.
    pub message: String,
    /// Whether the problem was repaired.
    pub repaired: bool,
}

/// The kinds of problem that a data directory can have.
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
    /// A database could not be checked, because it is locked, inaccessible or too new.
    DatabaseUnavailable,
    /// A database belongs to no session.
    Orphan,
    /// A cached payload is missing, outdated or invalid.
    PayloadInvalid,
    /// A cached payload does not match its hash.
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
    pub(super) fn new(kind: FindingKind, session: Option<&SessionUri>, message: &str) -> Self {
        Self {
            kind,
            session: session.cloned(),
            chat: None,
            message: message.to_owned(),
            repaired: false,
        }
    }

    /// Whether projecting the session again fixes the problem.
    pub(super) fn is_cache_problem(&self) -> bool {
        (FindingKind::PayloadInvalid..=FindingKind::CopyDiffers).contains(&self.kind)
    }

    pub(super) fn note_repair(&mut self, result: &Result<Option<String>>) {
        self.repaired = result.is_ok();
        let note = match result {
            Ok(None) => return,
            Ok(Some(done)) => done.clone(),
            Err(error) => format!("the repair failed: {}", error.with_cause()),
        };
        self.message = format!("{}; {note}", self.message);
    }
}
