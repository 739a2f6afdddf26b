//! Which chats a session has.

use std::collections::HashMap;

use async_trait::async_trait;
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, NativeId, ProviderId, Revision, SessionUri,
};

use crate::StoreError;

/// The authority on which chats a session has, and on which conversation backs which chat.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Membership: Send + Sync {
    /// The session's further chats. Revision 0 means that it never had any.
    async fn chats(&self, session: &SessionUri) -> Result<ChatList, StoreError>;

    /// The revision of that list.
    async fn revision(&self, session: &SessionUri) -> Result<Revision, StoreError>;

    /// At most `limit` further chats of listed sessions whose ids end with `suffix`, ordered by session.
    async fn find_chats(&self, suffix: &str, limit: usize) -> Result<Vec<BackedChat>, StoreError>;

    /// Replaces the further chats and their backings, if the list is still at `expected`.
    async fn replace(
        &self,
        session: &SessionUri,
        expected: Revision,
        entries: Vec<ChatEntry>,
    ) -> Result<MembershipOutcome, StoreError>;

    /// The conversation behind the session's default chat.
    async fn default_backing(&self, session: &SessionUri) -> Result<Option<Backing>, StoreError>;

    /// Replaces the conversation behind the default chat. `false` if the conversation backs
    /// another chat, or backed a deleted one.
    async fn set_default_backing(
        &self,
        session: &SessionUri,
        backing: Backing,
    ) -> Result<bool, StoreError>;

    /// The chats that these conversations back. A conversation that backs no chat is left out.
    async fn backed_chats(
        &self,
        provider: &ProviderId,
        ids: Vec<NativeId>,
    ) -> Result<HashMap<NativeId, BackedChat>, StoreError>;
}

/// The chat that a provider's conversation backs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackedChat {
    /// The session.
    pub session: SessionUri,
    /// The chat within it.
    pub chat: ChatId,
}

/// The outcome of replacing a session's chats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MembershipOutcome {
    /// The list was replaced, and has this revision.
    Applied(Revision),
    /// Another writer replaced the list first.
    Conflict,
    /// One of the backings belongs to another chat, or to a deleted one.
    BackingTaken,
    /// There is no such session.
    MissingSession,
}
