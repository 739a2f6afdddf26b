//! Sample values.

use chatalog_domain::{
    ChatEntry, ChatId, ChatKind, ChatRecord, Envelope, Generation, History, Layer, Metadata,
    Receipt, Registration, Revision, SessionRecord, StorageId, StoredTurn, Timestamp, Title, Turn,
    TurnId, keys,
};

use crate::{CatalogEntry, PayloadUpdate, StoreError, StoreErrorKind};

/// A failure of a store.
pub fn failure() -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, "the store")
}

/// The time at which the mock clock stands.
pub fn now() -> Timestamp {
    "2026-03-10T12:00:00Z".parse().unwrap()
}

/// The generation of every sample session.
pub fn generation() -> Generation {
    Generation::new("generation")
}

/// An imported, read session whose last activity was two hours before [`now`].
pub fn record(uri: &str, title: &str) -> SessionRecord {
    let envelope = Envelope {
        session: uri.parse().unwrap(),
        started_at: "2026-03-10T09:00:00Z".parse().unwrap(),
        modified_at: "2026-03-10T10:00:00Z".parse().unwrap(),
        external: true,
        registration: Registration::Discovery,
    };
    let storage = StorageId::new(envelope.session.id().as_str());
    let entry = ChatEntry::new(ChatId::default_chat(), ChatKind::Default, storage);
    let mut default_chat = ChatRecord::new(envelope.session.clone(), entry, envelope.modified_at);
    default_chat.title = Title::shortened(title);
    let mut metadata = Metadata::default();
    metadata.set(Layer::Imported, &keys::READ, &true).unwrap();
    SessionRecord::new(envelope, metadata, default_chat)
}

/// The payload of `record`, at `revision`.
pub fn update(record: &SessionRecord, revision: i64) -> PayloadUpdate {
    PayloadUpdate {
        corrects_times: false,
        envelope: record.envelope.clone(),
        generation: generation(),
        revision: Revision(revision),
        payload: record.project().0.seal().unwrap(),
    }
}

/// The clean catalog entry of `record`, at revision 0.
pub fn entry(record: &SessionRecord) -> CatalogEntry {
    CatalogEntry {
        envelope: record.envelope.clone(),
        storage: record.default_chat.entry.storage.clone(),
        generation: generation(),
        revision: Revision(0),
        payload: Some(update(record, 0).payload.text().to_owned()),
        hash: Some(update(record, 0).payload.hash().clone()),
        dirty: false,
    }
}

/// The acknowledged receipt of `record`, at revision 0.
pub fn receipt(record: &SessionRecord) -> Receipt {
    Receipt::acknowledged(generation(), Revision(0), &update(record, 0).payload)
}

/// A complete turn for each prompt, with the prompt as its id.
pub fn history(prompts: &[&str]) -> History {
    let turn =
        |prompt: &&str| Turn::exchange(TurnId::new(*prompt), *prompt, format!("About {prompt}"));
    History {
        turns: prompts.iter().map(turn).collect(),
        ..History::default()
    }
}

/// The turns of [`history`], as a store holds them.
pub fn turns(prompts: &[&str]) -> Vec<StoredTurn> {
    history(prompts).merge(&[])
}
