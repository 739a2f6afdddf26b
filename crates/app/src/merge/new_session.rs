//! Copying the sessions and chats that this store lacks.

use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, ChatRecord, ChatTotals, ItemKind, ItemValue,
    MergedValues, Problem, Revision, SessionRecord, SessionUri,
};
use chatalog_ports::{
    Batch, ChatEdit, LockWait, NewDatabase, NewEntry, RegisterOutcome, StoredChat, TurnScope,
};

use super::Run;
use super::pages::ChatReader;
use super::source::TheirSession;
use crate::chats::originals::{Keeper, Kept};
use crate::chats::writer::ChatWriter;
use crate::store::ChatRef;
use crate::{Error, Result};

impl Run<'_> {
    pub(super) async fn add_sessions(&mut self, sessions: Vec<TheirSession>) -> Result<()> {
        if sessions.is_empty() {
            return Ok(());
        }
        let ours = self.ours;
        let batch = ours.store.begin_batch().await?;
        let mut entries = Vec::new();
        let mut staged = Vec::new();
        for theirs in sessions {
            match self.stage_session(&*batch, &theirs).await {
                Ok((entry, is_whole)) => {
                    entries.push(entry);
                    staged.push((theirs, is_whole));
                }
                Err(error) => self.problem(&theirs.record.envelope.session, error.with_cause()),
            }
        }
        batch.publish().await?;
        let outcomes = ours.catalog.register(entries).await?;
        ours.store.settle(&*batch).await?;

        for ((theirs, is_whole), outcome) in staged.into_iter().zip(outcomes) {
            let session = &theirs.record.envelope.session;
            match outcome {
                RegisterOutcome::Registered => self.report.added += 1,
                RegisterOutcome::Deleted => self.report.skipped += 1,
                RegisterOutcome::Exists | RegisterOutcome::BackingTaken => {
                    self.problem(
                        session,
                        "another session took its id or its conversation meanwhile".to_owned(),
                    );
                }
            }
            let target = ChatRef::new(session, &theirs.record.default_chat.entry.id);
            if outcome == RegisterOutcome::Registered
                && !is_whole
                && let Err(error) = self.merge_session(&theirs, &target).await
            {
                self.problem(session, error.with_cause());
            }
        }
        Ok(())
    }

    /// Also returns whether the session has all its chats. One that is unreadable, or that belongs in another
    /// session here, is left for [`merge_session`](Self::merge_session).
    async fn stage_session(
        &mut self,
        batch: &dyn Batch,
        theirs: &TheirSession,
    ) -> Result<(NewEntry, bool)> {
        let TheirSession {
            record: source,
            receipt,
        } = theirs;
        let session = &source.envelope.session;
        let their_chats = self.their_chats.clone();
        let reader = |record| ChatReader {
            chats: &*their_chats,
            record,
            links: None,
        };
        let mut chat = source.default_chat.clone();
        let (mut edit, own) = self
            .stage(batch, reader(&source.default_chat), &mut chat)
            .await?;
        let mut metadata = source.metadata.clone();
        metadata.note_source(self.is_source_missing(&source.default_chat).await?);

        let mut further = Vec::new();
        let mut is_whole = true;
        for entry in &source.chats.entries {
            match self.target(session, entry).await? {
                Some(target) if target.session == *session => {
                    match self.stage_further_chat(batch, entry).await {
                        Ok(chat) => further.push(chat),
                        Err(_) => is_whole = false,
                    }
                }
                Some(_) => is_whole = false,
                None => {}
            }
        }
        let mut record = SessionRecord::new(source.envelope.clone(), metadata, chat);
        record.totals.insert(ChatId::default_chat(), own);
        let entries: Vec<_> = further.iter().map(|(it, _)| it.entry.clone()).collect();
        record.note_membership(ChatList {
            revision: Revision((!entries.is_empty()).into()),
            entries,
        });
        for (chat, totals) in further {
            record.note_chat(&chat, self.ours.store.latest_plausible());
            record.totals.insert(chat.entry.id, totals);
        }

        let mut merged = MergedValues::of(
            receipt.generation.clone(),
            receipt.revision,
            &source.metadata,
        );
        merged.state = is_whole.then(|| theirs.state());
        edit.put.push(merged.to_item([None, None])?);
        let (database, entry) = self.ours.store.new_session(record, edit)?;
        batch.create(vec![database]).await?;
        Ok((entry, is_whole))
    }

    async fn stage_further_chat(
        &mut self,
        batch: &dyn Batch,
        entry: &ChatEntry,
    ) -> Result<(ChatRecord, ChatTotals)> {
        let record = self.their_chat(entry).await?;
        let chats = self.their_chats.clone();
        self.stage_chat(
            batch,
            ChatReader {
                chats: &*chats,
                record: &record,
                links: None,
            },
            record.clone(),
        )
        .await
    }

    pub(super) async fn their_chat(&self, entry: &ChatEntry) -> Result<ChatRecord> {
        let stored = self
            .their_chats
            .read(&entry.storage, TurnScope::None)
            .await?;
        Ok(ChatRecord {
            entry: entry.clone(),
            ..stored.record
        })
    }

    /// Adds a copy of their chat to a session that exists.
    pub(super) async fn add_chat(
        &mut self,
        theirs: ChatReader<'_>,
        record: ChatRecord,
    ) -> Result<()> {
        let store = &self.ours.store;
        let batch = store.begin_batch().await?;
        let added = async {
            let (record, totals) = self.stage_chat(&*batch, theirs, record).await?;
            batch.publish().await?;
            let mut dirty = store
                .lock(&record.session, LockWait::Full)
                .await?
                .mark_dirty()
                .await?;
            if dirty.record().chats.get(&record.entry.id).is_some() {
                return Err(Error::Conflict {
                    session: record.session,
                });
            }
            dirty.put_chats(std::slice::from_ref(&record.entry)).await?;
            dirty
                .record()
                .note_chat(&record, self.ours.store.latest_plausible());
            dirty.record().totals.insert(record.entry.id, totals);
            dirty.commit().await?.require_listed()
        };
        let added = added.await;
        added.and(store.settle(&*batch).await)
    }

    async fn stage_chat(
        &mut self,
        batch: &dyn Batch,
        theirs: ChatReader<'_>,
        mut record: ChatRecord,
    ) -> Result<(ChatRecord, ChatTotals)> {
        let (ChatEdit { turns, put, .. }, totals) = self.stage(batch, theirs, &mut record).await?;
        if !put.is_empty() {
            batch
                .prepare(&record.entry.storage, Vec::new(), put)
                .await?;
        }
        let chat = StoredChat {
            record: record.clone(),
            turns,
        };
        batch
            .create(vec![NewDatabase::Chat(Box::new(chat))])
            .await?;
        Ok((record, totals))
    }

    /// Gives `record` a database in `batch`, with their chat's content. Returns the part that is not written.
    async fn stage(
        &mut self,
        batch: &dyn Batch,
        theirs: ChatReader<'_>,
        record: &mut ChatRecord,
    ) -> Result<(ChatEdit, ChatTotals)> {
        let source = &theirs.record.entry.storage;
        record.entry.storage = batch.allocate();
        let mut writer = ChatWriter::staged(batch, &record.entry.storage);
        let mut pages = theirs.pages().await?;
        let mut totals = ChatTotals::default();
        while let Some(turns) = pages.next().await? {
            totals.count(&record.entry, &turns);
            writer.add_turns(turns).await?;
        }
        // A fork can have lost the turn that it began with. It then inherits nothing.
        if record.entry.inherited_turn.is_some() {
            totals.inherited.get_or_insert_default();
        }
        for kind in ItemKind::CONTENT {
            for item in theirs.chats.whole_items(source, kind).await? {
                writer.put(item).await?;
            }
        }
        if record.entry.backing.is_some() {
            let copied = Keeper::new(&mut writer, None)
                .copy(&Kept::new(&self.their_chats, source), true)
                .await?;
            self.report_originals(&record.session, copied.problems);
        }
        Ok((writer.into_rest(), totals))
    }

    pub(super) fn report_originals(&mut self, session: &SessionUri, problems: Vec<Problem>) {
        for problem in problems {
            self.problem(session, problem.to_string());
        }
    }

    /// Whether the agent on this machine lacks the transcript of their chat.
    async fn is_source_missing(&self, ChatRecord { entry, .. }: &ChatRecord) -> Result<bool> {
        let lacks = |it: &Backing| {
            self.present
                .get(&it.provider)
                .is_some_and(|ids| !ids.contains(&it.id))
        };
        Ok(entry.backing.as_ref().is_some_and(lacks)
            && Kept::new(&self.their_chats, &entry.storage)
                .had_transcript()
                .await?)
    }
}
