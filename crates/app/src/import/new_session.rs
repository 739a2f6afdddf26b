//! Staging a conversation that the catalog does not know.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, ChatRecord, Envelope, Registration, Revision,
    SessionRecord, SessionTotals, SessionUri, StorageId, StoredTurn, Title, keys,
};
use chatalog_ports::{Batch, ChatEdit, NewDatabase, NewEntry, Reading, StoredChat};

use super::subagents::{Links, subagent_record};
use super::{Import, originals};
use crate::Result;
use crate::chats::merging::Merger;
use crate::chats::originals::Keeper;
use crate::chats::writer::ChatWriter;
use crate::store::PAGE_BYTES;

impl Import<'_> {
    /// Creates the session's databases in `batch`, from the transcript that it takes out of `reading`.
    /// Returns the catalog entry to register.
    pub(super) async fn stage_session(
        &self,
        batch: &dyn Batch,
        session: SessionUri,
        reading: &mut Reading,
        mut links: Links,
    ) -> Result<NewEntry> {
        let importer = self.importer;
        let mut transcript = std::mem::take(&mut reading.transcript);
        let latest_plausible = importer.store.latest_plausible();
        transcript.ignore_times_after(latest_plausible);
        let read_turns = originals::read_turns(&transcript, reading);
        let merger = Merger {
            chat_store: &*importer.chat_store,
            spill: reading.spill.as_ref(),
            correction: None,
            latest_plausible,
        };
        let envelope = Envelope {
            session: session.clone(),
            started_at: transcript.started_at,
            modified_at: transcript.modified_at(),
            external: true,
            registration: Registration::Discovery,
        };

        let mut entry = ChatEntry::default_chat(StorageId::new(""));
        entry.backing = Some(Backing::of(&session));
        let mut merge = merger.new_chat(
            ChatRecord::new(session.clone(), entry, envelope.started_at),
            transcript.history,
        );
        merge.links = links.remove(&ChatId::default_chat()).unwrap_or_default();
        let (
            StoredChat {
                record: mut chat,
                turns,
            },
            own,
        ) = merge.stage(batch).await?;
        let mut totals = SessionTotals::from([(ChatId::default_chat(), own)]);
        chat.reader_version = transcript.reader_version;

        let mut further = ChatList::default();
        let (mut databases, mut bytes) = (Vec::new(), 0);
        for subagent in transcript.subagents {
            let record = subagent_record(&envelope, session.provider(), &subagent);
            let mut merge = merger.new_chat(record, subagent.history);
            merge.links = links.remove(&subagent.chat).unwrap_or_default();
            let (StoredChat { record, turns }, own) = merge.stage(batch).await?;
            totals.insert(record.entry.id.clone(), own);
            // If the parent's transcript was deleted, a subagent is the only source of a title.
            chat.title = chat.title.or_else(|| record.title.clone());
            further.revision = Revision(1);
            further.entries.push(record.entry.clone());
            self.keep_documents(&record, &turns, None);
            bytes += turns.iter().map(|it| it.turn.size()).sum::<usize>();
            databases.push(NewDatabase::Chat(Box::new(StoredChat { record, turns })));
            if bytes >= PAGE_BYTES {
                batch.create(std::mem::take(&mut databases)).await?;
                bytes = 0;
            }
        }

        let mut writer = ChatWriter::staged(batch, &chat.entry.storage);
        Box::pin(originals::keep(
            Keeper::new(&mut writer, None),
            reading,
            &read_turns,
        ))
        .await?;
        let rest = writer.into_rest();
        importer.note_source(&mut transcript.metadata, reading.is_source_missing);
        let mut record = SessionRecord::new(envelope, transcript.metadata, chat);
        record.note_membership(further);
        record.totals = totals;
        self.keep_documents(
            &record.default_chat,
            &turns,
            record.metadata.get(&keys::TITLE).as_ref(),
        );
        let (database, entry) = importer
            .store
            .new_session(record, ChatEdit { turns, ..rest })?;
        databases.push(database);
        batch.create(databases).await?;
        Ok(entry)
    }

    /// Keeps a chat's documents for the index, if `turns` are all its turns.
    fn keep_documents(&self, chat: &ChatRecord, turns: &[StoredTurn], title: Option<&Title>) {
        if turns.first().is_some_and(|it| it.position == Some(0)) {
            self.new_documents.add(chat, turns, title);
        }
    }
}
