//! Writing merges into a stored session, whose row is marked dirty only once something differs.

use chatalog_domain::{ChatEntry, ChatRecord, SessionRecord, SessionTotals};
use chatalog_ports::{Batch, ChatEdit, NewDatabase};

use crate::chats::merging::Merge;
use crate::store::{Dirty, Locked, Store, settle_or_warn};
use crate::{Error, Result};

pub(super) struct SessionWrite<'a> {
    store: &'a Store,
    stage: Stage<'a>,
    /// The databases of the new subagents.
    batch: Option<Box<dyn Batch>>,
    /// The entries of the subagents that were written or created.
    entries: Vec<ChatEntry>,
    /// The totals of those that were created.
    totals: SessionTotals,
}

enum Stage<'a> {
    Locked(Box<Locked<'a>>),
    Dirty(Box<Dirty<'a>>),
}

/// The result of a merge whose last edit has not been written.
pub(super) type Merged = (ChatRecord, ChatEdit);

impl<'a> SessionWrite<'a> {
    pub(super) fn new(store: &'a Store, locked: Locked<'a>) -> Self {
        Self {
            store,
            stage: Stage::Locked(Box::new(locked)),
            batch: None,
            entries: Vec::new(),
            totals: SessionTotals::new(),
        }
    }

    pub(super) fn record(&mut self) -> &mut SessionRecord {
        match &mut self.stage {
            Stage::Locked(locked) => &mut locked.record,
            Stage::Dirty(dirty) => dirty.record(),
        }
    }

    pub(super) fn is_changed(&self) -> bool {
        self.batch.is_some() || !matches!(&self.stage, Stage::Locked(it) if !it.is_changed())
    }

    /// Writes all but the last edit of a merge. The inner error means that the chat could not be read.
    pub(super) async fn merge(
        mut self,
        mut merge: Merge<'_>,
    ) -> Result<(Self, Result<Merged, Error>)> {
        loop {
            let edit = match merge.next_edit().await {
                Ok(edit) => edit,
                Err(error) => return Ok((self, Err(error))),
            };
            if merge.is_finished() {
                return Ok((self, Ok((merge.record, edit))));
            }
            if edit != ChatEdit::default() {
                let mut dirty = self.stage.into_dirty().await?;
                dirty.write_part(&merge.record.entry, edit).await?;
                self.stage = Stage::Dirty(dirty);
            }
        }
    }

    pub(super) async fn update_subagent(mut self, (chat, edit): Merged) -> Result<Self> {
        self.entries.push(chat.entry.clone());
        let mut dirty = self.stage.into_dirty().await?;
        dirty.write_chat(chat, edit).await?;
        Ok(Self {
            stage: Stage::Dirty(dirty),
            ..self
        })
    }

    pub(super) async fn add_subagent(&mut self, merge: Merge<'_>) -> Result<()> {
        let batch = match self.batch.take() {
            Some(batch) => batch,
            None => self.store.begin_batch().await?,
        };
        let batch = &**self.batch.insert(batch);
        let (chat, totals) = merge.stage(batch).await?;
        self.entries.push(chat.record.entry.clone());
        self.totals.insert(chat.record.entry.id.clone(), totals);
        Ok(batch
            .create(vec![NewDatabase::Chat(Box::new(chat))])
            .await?)
    }

    /// Commits everything, with the last edit of the conversation's own chat.
    pub(super) async fn commit(self, (chat, edit): Merged) -> Result<()> {
        let mut dirty = self.stage.into_dirty().await?;
        if let Some(batch) = &self.batch {
            batch.publish().await?;
        }
        if !self.entries.is_empty() {
            dirty.put_chats(&self.entries).await?;
        }
        dirty.record().totals.extend(self.totals);
        dirty.write_chat(chat, edit).await?;
        dirty.commit().await?.require_listed()?;
        if let Some(batch) = self.batch {
            settle_or_warn(&*batch, Vec::new()).await;
        }
        Ok(())
    }
}

impl<'a> Stage<'a> {
    async fn into_dirty(self) -> Result<Box<Dirty<'a>>> {
        match self {
            Self::Locked(locked) => locked.mark_dirty().await.map(Box::new),
            Self::Dirty(dirty) => Ok(dirty),
        }
    }
}
