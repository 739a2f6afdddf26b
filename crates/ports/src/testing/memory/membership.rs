//! The chats of each session, and their backings.

use std::collections::HashMap;

use async_trait::async_trait;
use chatalog_domain::{Backing, ChatEntry, ChatList, NativeId, ProviderId, Revision, SessionUri};

use super::state::Shared;
use crate::{BackedChat, Membership, MembershipOutcome, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl Membership for Shared {
    async fn revision(&self, session: &SessionUri) -> Result<Revision> {
        Ok(self.chats(session).await?.revision)
    }

    async fn chats(&self, session: &SessionUri) -> Result<ChatList> {
        let chats = self.lock().row(session).map(|row| row.chats.clone());
        Ok(chats.unwrap_or_default())
    }

    async fn find_chats(&self, suffix: &str, limit: usize) -> Result<Vec<BackedChat>> {
        let (state, mut found) = (self.lock(), Vec::new());
        for row in state.rows.values().filter(|row| !state.is_excluded(row)) {
            let ids = row.chats.entries.iter().map(|it| it.id.clone());
            found.extend(
                ids.filter(|it| it.as_str().ends_with(suffix))
                    .map(|chat| BackedChat {
                        session: row.entry.envelope.session.clone(),
                        chat,
                    }),
            );
        }
        found.truncate(limit);
        Ok(found)
    }

    async fn replace(
        &self,
        session: &SessionUri,
        expected: Revision,
        entries: Vec<ChatEntry>,
    ) -> Result<MembershipOutcome> {
        let mut state = self.lock();
        let backings: Vec<_> = entries.iter().filter_map(|it| it.backing.clone()).collect();
        let is_taken =
            state.is_deleted(session, &backings) || !state.are_free(&backings, Some(session));
        Ok(match state.row(session) {
            None => MembershipOutcome::MissingSession,
            Some(row) if row.chats.revision != expected => MembershipOutcome::Conflict,
            Some(_) if is_taken => MembershipOutcome::BackingTaken,
            Some(row) => {
                let revision = expected.next();
                row.chats = ChatList { revision, entries };
                MembershipOutcome::Applied(revision)
            }
        })
    }

    async fn default_backing(&self, session: &SessionUri) -> Result<Option<Backing>> {
        Ok(self.lock().row(session).and_then(|row| row.backing.clone()))
    }

    async fn set_default_backing(&self, session: &SessionUri, backing: Backing) -> Result<bool> {
        let mut state = self.lock();
        if let Some(owner) = state.backed_chat(&backing) {
            return Ok(owner.session == *session && owner.chat.is_default());
        }
        let is_deleted = state.is_deleted(session, std::slice::from_ref(&backing));
        let row = state.row(session).filter(|_| !is_deleted);
        Ok(row.map(|row| row.backing = Some(backing)).is_some())
    }

    async fn backed_chats(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashMap<NativeId, BackedChat>> {
        let backed = |id| {
            let provider = provider.clone();
            let backing = Backing { provider, id };
            let chat = self.lock().backed_chat(&backing)?;
            Some((backing.id, chat))
        };
        Ok(ids.into_iter().filter_map(backed).collect())
    }
}
