//! Setting a chat's backing, even if an import has already created a session for that conversation.

use chatalog_domain::{Backing, ChatRecord, SessionUri};
use chatalog_ports::ChatEdit;

use super::Chats;
use crate::store::{ChatRef, Locked};
use crate::{Error, Result, WriteOutcome};

impl Chats {
    /// Sets the chat's backing. If an imported session has that backing, it is merged into this
    /// chat first.
    pub(crate) async fn set_backing(
        &self,
        chat: &ChatRef,
        backing: Backing,
    ) -> Result<WriteOutcome> {
        let taken = match write_backing(self.store.lock_chat(chat).await?, backing.clone()).await {
            Err(taken @ Error::BackingTaken { .. }) => taken,
            written => return written,
        };
        let Some(imported) = self.imported_session(chat, &backing).await? else {
            return Err(taken);
        };
        for entry in Box::pin(self.merge_session(chat, &imported)).await? {
            if let Some(backing) = entry.backing {
                let moved = ChatRef::new(&chat.session, &entry.id);
                let (locked, record) = self.store.lock_chat(&moved).await?;
                write_backing((locked.unobserved(), record), backing).await?;
            }
        }
        write_backing(self.store.lock_chat(chat).await?, backing).await
    }

    /// Finds the session that an import created for `backing`, unless it is the chat's own session.
    /// If that session is excluded, the exclusion is lifted so that it can be merged.
    async fn imported_session(
        &self,
        chat: &ChatRef,
        backing: &Backing,
    ) -> Result<Option<SessionUri>> {
        let session = SessionUri::new(backing.provider.clone(), backing.id.clone());
        if session == chat.session
            || self.store.default_backing(&session).await?.as_ref() != Some(backing)
        {
            return Ok(None);
        }
        let entry = self.store.entry_even_if_excluded(&session).await?;
        if entry.is_none_or(|it| !it.envelope.external) {
            return Ok(None);
        }
        if self.store.find_entry(&session).await?.is_none() {
            self.deletion.include_without_lock(&session).await?;
        }
        Ok(self.store.find_entry(&session).await?.map(|_| session))
    }
}

async fn write_backing(
    (locked, mut record): (Locked<'_>, ChatRecord),
    backing: Backing,
) -> Result<WriteOutcome> {
    let mut dirty = locked.mark_dirty().await?;
    record.entry.backing = Some(backing.clone());
    if !record.entry.id.is_default() {
        dirty.replace_entry(&record).await?;
    } else if !dirty.set_default_backing(backing).await? {
        let session = record.session;
        return Err(Error::BackingTaken { session });
    }
    dirty.write_chat(record, ChatEdit::default()).await?;
    dirty.commit().await
}
