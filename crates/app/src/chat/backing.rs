//! Learning which conversation is behind a chat, even after an import has made a session of it.

use chatalog_domain::{Backing, ChatList, SessionUri};
use chatalog_ports::ChatEdit;

use super::ChatHandle;
use crate::{Error, Result, WriteOutcome};

impl ChatHandle {
    /// Says which of a provider's conversations is behind the chat, once that is known. If an import
    /// has listed it as a session, that becomes part of this one, with all that was set on it.
    /// This chat keeps its own draft, and its own items where both have one of a name. While that
    /// session is running or has messages waiting, the call fails with [`Error::ChatBusy`].
    pub async fn set_backing(&self, backing: Backing) -> Result<WriteOutcome> {
        let outcome = self.claim(backing).await?;
        Ok(self.session.mirrored(outcome).await)
    }

    pub(crate) async fn claim(&self, backing: Backing) -> Result<WriteOutcome> {
        let taken = match self.write_backing(backing.clone()).await {
            Err(taken @ Error::BackingTaken { .. }) => taken,
            written => return written,
        };
        let Some(imported) = self.imported_session(&backing).await? else {
            return Err(taken);
        };
        for entry in Box::pin(self.merge_session(&imported)).await? {
            if let Some(backing) = entry.backing {
                self.session.chat(entry.id).write_backing(backing).await?;
            }
        }
        self.write_backing(backing).await
    }

    async fn write_backing(&self, backing: Backing) -> Result<WriteOutcome> {
        let (locked, mut chat) = self.lock().await?;
        let mut dirty = locked.mark_dirty().await?;
        chat.entry.backing = Some(backing.clone());
        if self.id.is_default() {
            if !dirty.set_default_backing(backing).await? {
                let session = self.session.uri.clone();
                return Err(Error::BackingTaken { session });
            }
        } else {
            let set = |list: &mut ChatList| {
                list.get(&self.id).ok_or_else(|| self.missing())?;
                list.put(chat.entry.clone());
                Ok(())
            };
            dirty.change_chats(set).await?;
        }
        dirty.write_chat(chat, ChatEdit::default()).await?;
        dirty.commit().await
    }

    /// The session that an import made of `backing`, if that is what holds it.
    async fn imported_session(&self, backing: &Backing) -> Result<Option<SessionUri>> {
        let (ports, session) = (
            self.ports(),
            SessionUri::new(backing.provider.clone(), backing.id.clone()),
        );
        if session == self.session.uri
            || ports.membership.default_backing(&session).await?.as_ref() != Some(backing)
        {
            return Ok(None);
        }
        if ports
            .catalog
            .excluded(&session)
            .await?
            .is_some_and(|it| it.envelope.external)
        {
            self.session.app.include_at_once(&session).await?;
        }
        let entry = ports.catalog.entry(&session).await?;
        Ok(entry.filter(|it| it.envelope.external).map(|_| session))
    }
}
