//! Staging a conversation that the catalog does not know.

use chatalog_domain::search::Document;
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatKind, ChatList, ChatRecord, Envelope, Registration, Revision,
    SessionRecord, SessionUri, Transcript, keys,
};
use chatalog_ports::{Batch, ChatEdit, NewDatabase, NewEntry, StoredChat};

use super::{Importer, subagents};
use crate::Result;
use crate::chats::history;

impl Importer {
    /// Creates the session's databases in `batch`. Returns the catalog entry to register, and the
    /// documents to index.
    pub(super) async fn stage_session(
        &self,
        batch: &dyn Batch,
        session: SessionUri,
        mut transcript: Transcript,
    ) -> Result<(NewEntry, Vec<Document>)> {
        transcript.ignore_times_after(self.clock.now().latest_plausible());
        let provider = session.provider();
        let started_at = transcript.started_at;
        let envelope = Envelope {
            session: session.clone(),
            started_at,
            modified_at: transcript.modified_at(),
            external: true,
            registration: Registration::Discovery,
        };

        let mut entry = ChatEntry::new(ChatId::default_chat(), ChatKind::Default, batch.allocate());
        entry.backing = Some(Backing::of(&session));
        let blank = StoredChat {
            record: ChatRecord::new(session.clone(), entry, started_at),
            turns: Vec::new(),
        };
        let mut default_chat = history::merge(&blank, transcript.history);
        default_chat.record.reader_version = transcript.reader_version;

        let mut databases = Vec::new();
        let mut further = ChatList::default();
        let mut documents = Vec::new();
        for subagent in transcript.subagents {
            let chat = subagents::new_subagent(provider, &envelope, subagent, batch.allocate());
            // If the parent's transcript was deleted, a subagent is the only source of a title.
            if default_chat.record.title.is_none() {
                default_chat.record.title.clone_from(&chat.record.title);
            }
            further.revision = Revision(1);
            further.entries.push(chat.record.entry.clone());
            documents.extend(Document::of_chat(&chat.record, &chat.turns, None));
            databases.push(NewDatabase::Chat(Box::new(chat)));
        }

        let mut record = SessionRecord::new(envelope, transcript.metadata, default_chat.record);
        record.note_membership(further);
        let title = record.metadata.get(&keys::TITLE);
        documents.extend(Document::of_chat(
            &record.default_chat,
            &default_chat.turns,
            title.as_ref(),
        ));
        let edit = ChatEdit::turns(default_chat.turns);
        let (database, entry) = self.store.new_session(record, edit)?;
        databases.push(database);
        batch.create(databases).await?;
        Ok((entry, documents))
    }
}
