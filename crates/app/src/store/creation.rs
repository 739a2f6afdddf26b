//! Creating the databases of sessions and chats. A database is made durable before the catalog
//! refers to it.

use chatalog_domain::{
    ChatId, ChatRecord, ChatTotals, Generation, Item, Receipt, Revision, SessionRecord, StorageId,
    StoredTurn,
};
use chatalog_ports::{
    Batch, ChatEdit, NewDatabase, NewEntry, RegisterOutcome, SessionChange, StoredChat,
};

use super::{Locked, Store, project};
use crate::{Error, Result, WriteOutcome};

impl Store {
    /// Starts a batch of new databases.
    pub(crate) async fn begin_batch(&self) -> Result<Box<dyn Batch>> {
        Ok(self.staging.begin().await?)
    }

    /// Ends a batch, and removes the databases in it that the catalog does not refer to.
    pub(crate) async fn settle(&self, batch: &dyn Batch) -> Result<()> {
        let unnamed = self.catalog.unnamed(batch.published().await?).await?;
        Ok(batch.settle(unnamed).await?)
    }

    /// Ends the batches whose processes died.
    pub(crate) async fn settle_abandoned(&self) -> Result<()> {
        for abandoned in self.staging.abandoned().await? {
            self.settle(&*abandoned).await?;
        }
        Ok(())
    }

    /// Builds the database and the catalog entry of a new session, with a new generation.
    pub(crate) fn new_session(
        &self,
        record: SessionRecord,
        edit: ChatEdit,
    ) -> Result<(NewDatabase, NewEntry)> {
        let generation = Generation::new(self.ids.unique());
        session_database(record, edit, generation, Revision(0))
    }

    /// Stores a new session without turns, in a new database. Returns `None` if its URI is in use.
    pub(crate) async fn create_session(
        &self,
        mut record: SessionRecord,
    ) -> Result<Option<WriteOutcome>> {
        let session = record.envelope.session.clone();
        let batch = self.begin_batch().await?;
        record.default_chat.entry.storage = batch.allocate();
        let (database, entry) = self.new_session(record, ChatEdit::default())?;
        let storage = entry.storage.clone();
        batch.create(vec![database]).await?;
        batch.publish().await?;
        let outcome = self.catalog.register(vec![entry]).await?.pop();
        let unwanted = (outcome != Some(RegisterOutcome::Registered)).then_some(storage);
        settle_or_warn(&*batch, unwanted.into_iter().collect()).await;
        match outcome {
            Some(RegisterOutcome::Registered) => Ok(Some(
                WriteOutcome::Listed.after(self.after_write(&session).await),
            )),
            Some(RegisterOutcome::Exists) => Ok(None),
            Some(RegisterOutcome::BackingTaken) => Err(Error::BackingTaken { session }),
            Some(RegisterOutcome::Deleted) => Err(Error::SessionDeleted { session }),
            None => Err(Error::Conflict { session }),
        }
    }

    /// Adds a chat to a session, in a new database.
    pub(crate) async fn create_chat(
        &self,
        locked: Locked<'_>,
        mut record: ChatRecord,
        turns: Vec<StoredTurn>,
        items: Vec<Item>,
    ) -> Result<WriteOutcome> {
        let batch = self.begin_batch().await?;
        record.entry.storage = batch.allocate();
        stage_chat(&*batch, &record, turns).await?;
        batch.publish().await?;

        let named = async {
            if !items.is_empty() {
                let edit = ChatEdit {
                    put: items,
                    ..ChatEdit::default()
                };
                self.chats.write(&record.entry.storage, None, edit).await?;
            }
            let mut dirty = locked.mark_dirty().await?;
            dirty.put_chats(std::slice::from_ref(&record.entry)).await?;
            dirty.note_chat(&record).await;
            dirty.commit().await
        };
        let named = named.await;
        match &named {
            Ok(_) => settle_or_warn(&*batch, Vec::new()).await,
            // The catalog may or may not refer to the database now, so reconciliation has to
            // decide.
            Err(Error::Store(_)) => {}
            // The catalog can still refer to the database, if the session was excluded just after
            // the chat was added.
            Err(_) => {
                if let Err(error) = self.settle(&*batch).await {
                    tracing::warn!(%error, "a batch stays unsettled");
                }
            }
        }
        named
    }
}

/// Builds a session's database and catalog entry at the given generation and revision. If the record has
/// no totals of the default chat, the edit must have all its turns.
pub(crate) fn session_database(
    mut record: SessionRecord,
    edit: ChatEdit,
    generation: Generation,
    revision: Revision,
) -> Result<(NewDatabase, NewEntry)> {
    record
        .totals
        .entry(ChatId::default_chat())
        .or_insert_with(|| {
            let mut totals = ChatTotals::default();
            totals.all.add(&edit.turns);
            totals
        });
    let first = project(&record, generation, revision)?;
    // The database is not used before the catalog has this payload, so nothing is pending.
    let receipt = Receipt::acknowledged(first.generation.clone(), revision, &first.payload);
    let entry = NewEntry::of(&record, first);
    let change = SessionChange {
        record,
        receipt,
        edit,
    };
    Ok((NewDatabase::Session(Box::new(change)), entry))
}

/// Creates a chat's database in a batch.
pub(crate) async fn stage_chat(
    batch: &dyn Batch,
    record: &ChatRecord,
    turns: Vec<StoredTurn>,
) -> Result<()> {
    let record = record.clone();
    let chat = Box::new(StoredChat { record, turns });
    Ok(batch.create(vec![NewDatabase::Chat(chat)]).await?)
}

/// Settles a batch after a successful write. A failure is only logged, because the next
/// reconciliation settles the batch.
pub(crate) async fn settle_or_warn(batch: &dyn Batch, unwanted: Vec<StorageId>) {
    if let Err(error) = batch.settle(unwanted).await {
        tracing::warn!(%error, "a batch stays unsettled");
    }
}
