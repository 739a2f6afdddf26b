//! The part of a write that changes the session's list of chats, or their backings.

use chatalog_domain::{Backing, ChatEntry, ChatList, ChatRecord};
use chatalog_ports::{Epoch, MembershipOutcome};

use super::Dirty;
use crate::{Error, Result};

/// How many times a change to the list of chats is attempted. Only a resumed deletion can change
/// the list while the lock is held, so the second attempt nearly always succeeds.
const MEMBERSHIP_TRIES: usize = 8;

impl Dirty<'_> {
    /// Sets the default chat's backing. Returns `false` if another chat has it.
    pub(crate) async fn set_default_backing(&mut self, backing: Backing) -> Result<bool> {
        let session = &self.locked.entry.envelope.session;
        let membership = &self.locked.store.membership;
        let is_set = membership
            .set_default_backing(session, backing.clone())
            .await?;
        if is_set {
            self.record().default_chat.entry.backing = Some(backing);
        }
        Ok(is_set)
    }

    /// Adds chats to the list, or replaces their entries.
    pub(crate) async fn put_chats(&mut self, entries: &[ChatEntry]) -> Result<()> {
        let put = |list: &mut ChatList| {
            for entry in entries {
                list.put(entry.clone());
            }
            Ok(())
        };
        self.change_chats(put).await
    }

    /// Replaces the entry of a chat. It fails if the chat was deleted meanwhile.
    pub(crate) async fn replace_entry(&mut self, chat: &ChatRecord) -> Result<()> {
        let replace = |list: &mut ChatList| {
            let missing = || Error::no_chat(&chat.session, &chat.entry.id);
            list.get(&chat.entry.id).ok_or_else(missing)?;
            list.put(chat.entry.clone());
            Ok(())
        };
        self.change_chats(replace).await
    }

    /// Replaces the list of chats by compare-and-set. After a conflict, `change` is applied again.
    pub(crate) async fn change_chats(
        &mut self,
        change: impl Fn(&mut ChatList) -> Result<()>,
    ) -> Result<()> {
        let store = self.locked.store;
        let session = self.locked.entry.envelope.session.clone();
        let membership = &store.membership;
        for _ in 0..MEMBERSHIP_TRIES {
            let mut list = self.record().chats.clone();
            change(&mut list)?;
            if list == self.record().chats {
                return Ok(());
            }
            let replacing = membership.replace(&session, list.revision, list.entries.clone());
            match replacing.await? {
                MembershipOutcome::Applied(revision) => {
                    self.record().note_membership(ChatList { revision, ..list });
                    self.is_partly_committed = true;
                    return Ok(());
                }
                MembershipOutcome::Conflict => {
                    let current = membership.chats(&session).await?;
                    self.record().note_membership(current);
                }
                MembershipOutcome::BackingTaken => return Err(Error::BackingTaken { session }),
                MembershipOutcome::MissingSession => {
                    return Err(store.missing_session_error(&session).await);
                }
            }
        }
        Err(Error::Conflict { session })
    }

    /// Reads the membership, the backing and the other chats again, because an earlier writer may
    /// have died after changing them.
    pub(super) async fn reread(&mut self) -> Result<()> {
        let store = self.locked.store;
        let session = self.locked.entry.envelope.session.clone();
        let listed = store.chat_list(&session).await?;
        // The session's copy is newer than the catalog only if the catalog was restored from a
        // backup.
        let mut copy = self.locked.stored.record.chats.clone();
        let is_behind = copy.revision > listed.revision;
        self.record().note_membership(listed);
        if is_behind {
            let deleted = store.deleted_chats(&session).await?;
            copy.entries.retain(|entry| !deleted.contains(&entry.id));
            self.change_chats(|list| {
                list.entries.clone_from(&copy.entries);
                Ok(())
            })
            .await?;
            self.is_partly_committed = false;
        }
        let listed = store.default_backing(&session).await?;
        let backing = &mut self.record().default_chat.entry.backing;
        // A backing is never unset. If only the session's copy has one, the catalog was restored
        // from a backup.
        if let (Some(copy), None) = (std::mem::replace(backing, listed), backing) {
            self.set_default_backing(copy).await?;
        }
        if !store.read_summaries(self.record(), |_| true).await {
            self.epoch = Epoch::NONE;
        }
        Ok(())
    }
}
