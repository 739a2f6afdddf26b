//! A session's identity, and what its own database holds.

use serde::{Deserialize, Serialize};

use crate::{
    ChatList, ChatRecord, Generation, Metadata, PayloadHash, RejectedValue, Revision,
    SealedPayload, SessionPayload, SessionUri, Timestamp,
};

/// How a session came to be in the catalog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Registration {
    /// A host created it.
    Explicit,
    /// A host reopened it.
    Restore,
    /// An import found it.
    Discovery,
}

/// The facts about a session that the catalog owns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// Its identity, which includes its provider.
    pub session: SessionUri,
    /// When it began.
    pub started_at: Timestamp,
    /// The time of its last conversation activity. It never moves back.
    pub modified_at: Timestamp,
    /// Whether another program created it.
    pub external: bool,
    /// How it came to be in the catalog.
    pub registration: Registration,
}

/// The outbox of a session's database: the last payload that was meant for the catalog.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// The session's lifetime.
    pub generation: Generation,
    /// The payload's number within that lifetime.
    pub revision: Revision,
    /// The payload's hash.
    pub hash: PayloadHash,
    /// The payload, until the catalog is known to have it.
    pub pending: Option<String>,
}

impl Receipt {
    /// A receipt for a payload that the catalog has.
    pub fn acknowledged(generation: Generation, revision: Revision, of: &SealedPayload) -> Self {
        Self {
            generation,
            revision,
            hash: of.hash().clone(),
            pending: None,
        }
    }

    /// A receipt for a payload that is on its way to the catalog.
    pub fn pending(generation: Generation, revision: Revision, of: &SealedPayload) -> Self {
        Self {
            pending: Some(of.text().to_owned()),
            ..Self::acknowledged(generation, revision, of)
        }
    }
}

/// What a session's database holds apart from turns: enough to recreate its rows in the catalog.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionRecord {
    /// A copy of the catalog's envelope.
    pub envelope: Envelope,
    /// The metadata, which this database owns.
    pub metadata: Metadata,
    /// The default chat, which lives in this database.
    pub default_chat: ChatRecord,
    /// A copy of the catalog's list of further chats.
    pub chats: ChatList,
}

impl SessionRecord {
    /// The session's list payload, and the values that had to be left out of it.
    pub fn project(&self) -> (SessionPayload, Vec<RejectedValue>) {
        let mut payload = SessionPayload::of_chats([&self.default_chat]);
        let rejected = self.metadata.project(&mut payload);
        (payload, rejected)
    }
}
