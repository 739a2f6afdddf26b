//! Mocks of every port, and sample values for them to return.

#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "test support"
)]

use std::sync::Arc;

use chatalog_domain::{
    ChatEntry, ChatId, ChatKind, ChatList, ChatRecord, Envelope, Generation, History, Layer,
    Message, Metadata, Receipt, Registration, Revision, SessionRecord, StorageId, StoredTurn,
    Timestamp, Title, Turn, TurnId, TurnState, keys,
};

pub use crate::catalog::MockCatalog;
pub use crate::chat_store::MockChatStore;
pub use crate::import_ledger::MockImportLedger;
pub use crate::membership::MockMembership;
pub use crate::session_store::{MockSessionStore, MockSessionWriter};
pub use crate::staging::{MockBatch, MockStaging};
pub use crate::system::{MockClock, MockIds};
pub use crate::transcripts::{MockTranscriptReader, MockTranscriptSource};
use crate::{CatalogEntry, LockedSession, PayloadUpdate, Ports, TranscriptSource};

/// A mock of each port. Any call that a test has not allowed fails it.
#[derive(Default)]
#[expect(missing_docs, reason = "the fields are those of `Ports`")]
pub struct Mocks {
    pub catalog: MockCatalog,
    pub membership: MockMembership,
    pub sessions: MockSessionStore,
    pub chats: MockChatStore,
    pub staging: MockStaging,
    pub import_ledger: MockImportLedger,
    pub sources: Vec<MockTranscriptSource>,
}

impl Mocks {
    /// The ports, with a clock that stands at [`now`] and ids that are all [`generation`].
    pub fn into_ports(self) -> Ports {
        let (mut clock, mut ids) = (MockClock::new(), MockIds::new());
        clock.expect_now().returning(now);
        ids.expect_generation().returning(generation);
        let share = |source| Arc::new(source) as Arc<dyn TranscriptSource>;
        Ports {
            catalog: Arc::new(self.catalog),
            membership: Arc::new(self.membership),
            sessions: Arc::new(self.sessions),
            chats: Arc::new(self.chats),
            staging: Arc::new(self.staging),
            import_ledger: Arc::new(self.import_ledger),
            sources: self.sources.into_iter().map(share).collect(),
            clock: Arc::new(clock),
            ids: Arc::new(ids),
        }
    }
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
    SessionRecord {
        envelope,
        metadata,
        default_chat,
        chats: ChatList::default(),
    }
}

/// The payload of `record`, at `revision`.
pub fn update(record: &SessionRecord, revision: i64) -> PayloadUpdate {
    PayloadUpdate {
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
        dirty: false,
    }
}

/// The acknowledged receipt of `record`, at revision 0.
pub fn receipt(record: &SessionRecord) -> Receipt {
    Receipt::acknowledged(generation(), Revision(0), &update(record, 0).payload)
}

/// `record` under a lock that `writer` holds.
pub fn locked(record: SessionRecord, writer: MockSessionWriter) -> LockedSession {
    LockedSession {
        receipt: receipt(&record),
        record,
        writer: Box::new(writer),
    }
}

/// A complete turn for each prompt, with the prompt as its id.
pub fn history(prompts: &[&str]) -> History {
    let turn = |prompt: &&str| {
        let mut turn = Turn::new(TurnId::new(*prompt), Message::user(*prompt));
        turn.push_markdown(format!("About {prompt}"));
        turn.state = TurnState::Complete;
        turn
    };
    History {
        turns: prompts.iter().map(turn).collect(),
        ..History::default()
    }
}

/// The turns of [`history`], as a store holds them.
pub fn turns(prompts: &[&str]) -> Vec<StoredTurn> {
    history(prompts).merge(&[])
}
