//! The fields that both sides may change.

use std::iter;

use serde::{Deserialize, Serialize};

use crate::{
    ChatId, ChatRecord, Generation, InvalidValue, Layer, Metadata, MetadataValue, NativeId,
    SessionRecord, Title, TitleSource, keys,
};

/// One side's values of the shared fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedState {
    /// The session's explicit title.
    pub title: Option<NamedTitle>,
    /// Whether the session is marked as read.
    pub read: bool,
    /// Whether the session is archived.
    pub archived: bool,
    /// The session's default chat.
    pub default_chat: SharedChat,
    /// The session's peers, in order.
    pub peers: Vec<SharedChat>,
}

/// The shared fields of one chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedChat {
    /// The chat.
    pub id: ChatId,
    /// The chat's explicit title.
    pub title: Option<NamedTitle>,
    /// The backing's id, or `None` if it equals the session's id.
    pub backing: Option<NativeId>,
}

/// An explicit title, as opposed to a title derived from the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedTitle {
    /// The title.
    pub text: Title,
    /// Who chose the title.
    pub source: TitleSource,
}

/// A record that the mirror writes to the profile in the same transaction as the shared fields.
/// After a crash, the marker distinguishes the mirror's changes from an older build's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// The generation of our session.
    pub generation: Generation,
    /// Increases with each write.
    pub serial: u64,
    /// What was written.
    pub state: SharedState,
}

/// A default chat without a title or a backing.
impl Default for SharedChat {
    fn default() -> Self {
        Self::new(ChatId::default_chat())
    }
}

impl SharedState {
    /// Our state for a session with these peers.
    pub fn of(record: &SessionRecord, peers: &[ChatRecord]) -> Self {
        let metadata = &record.metadata;
        let title = |text| NamedTitle {
            text,
            source: stored(metadata, &keys::TITLE_SOURCE).unwrap_or(TitleSource::User),
        };
        Self {
            title: stored(metadata, &keys::TITLE).map(title),
            read: metadata.get(&keys::READ).unwrap_or_default(),
            archived: metadata.get(&keys::ARCHIVED).unwrap_or_default(),
            default_chat: SharedChat::of(&record.default_chat),
            peers: peers.iter().map(SharedChat::of).collect(),
        }
    }

    /// The base for a first merge, chosen so that only values set in Chatalog count as our changes.
    pub(super) fn initial_base(metadata: &Metadata) -> Self {
        let before = |key| match stored::<bool>(metadata, key) {
            Some(chosen) => !chosen,
            None => metadata.get(key).unwrap_or_default(),
        };
        Self {
            read: before(&keys::READ),
            archived: before(&keys::ARCHIVED),
            ..Self::default()
        }
    }

    /// Applies to `record` the values stored in the session's own database, except the backing.
    pub fn apply(&self, record: &mut SessionRecord) -> Result<(), InvalidValue> {
        let before = Self::of(record, &[]);
        let metadata = &mut record.metadata;
        if self.title != before.title {
            metadata.remove(Layer::Stored, keys::TITLE.descriptor().name());
            if let Some(NamedTitle { text, source }) = &self.title {
                metadata.set(Layer::Stored, &keys::TITLE, text)?;
                metadata.set(Layer::Stored, &keys::TITLE_SOURCE, source)?;
            }
        }
        // Store the flag if it is unset, or the first imported transcript would decide its value.
        if metadata.get(&keys::READ) != Some(self.read) {
            metadata.set(Layer::Stored, &keys::READ, &self.read)?;
        }
        if self.archived != before.archived {
            metadata.set(Layer::Stored, &keys::ARCHIVED, &self.archived)?;
        }
        self.default_chat.apply(&mut record.default_chat);
        Ok(())
    }

    /// The default chat, then the peers.
    pub fn chats(&self) -> impl Iterator<Item = &SharedChat> {
        iter::once(&self.default_chat).chain(&self.peers)
    }

    /// Finds a chat by id.
    pub fn chat(&self, id: &ChatId) -> Option<&SharedChat> {
        self.chats().find(|chat| chat.id == *id)
    }

    /// The state with all backings cleared, for comparison.
    #[must_use]
    pub fn without_backings(mut self) -> Self {
        self.chats_mut().for_each(|chat| chat.backing = None);
        self
    }

    fn chats_mut(&mut self) -> impl Iterator<Item = &mut SharedChat> {
        iter::once(&mut self.default_chat).chain(&mut self.peers)
    }

    /// The state that the mirror writes over `theirs`. The profile's backings are always kept.
    #[must_use]
    pub fn over(mut self, theirs: &Self) -> Self {
        for chat in self.chats_mut() {
            let known = theirs.chat(&chat.id).and_then(|it| it.backing.clone());
            chat.backing = known.or(chat.backing.take());
        }
        self
    }
}

impl SharedChat {
    /// A chat without a title or a backing.
    pub fn new(id: ChatId) -> Self {
        Self {
            id,
            title: None,
            backing: None,
        }
    }

    fn of(chat: &ChatRecord) -> Self {
        let source = chat.title_source;
        let given = chat.title.clone().filter(|_| source != TitleSource::Auto);
        let backing = chat.entry.backing.as_ref().map(|it| it.id.clone());
        Self {
            id: chat.entry.id.clone(),
            title: given.map(|text| NamedTitle { text, source }),
            backing: backing.filter(|id| id != chat.session.id()),
        }
    }

    /// Applies the title to `chat`.
    pub fn apply(&self, chat: &mut ChatRecord) {
        if Self::of(chat).title != self.title {
            let title = self.title.as_ref();
            chat.title = title.map(|it| it.text.clone());
            chat.title_source = title.map_or(TitleSource::Auto, |it| it.source);
        }
    }
}

fn stored<T: MetadataValue>(metadata: &Metadata, key: &crate::Key<T>) -> Option<T> {
    T::decode(metadata.text(Layer::Stored, key.descriptor().name())?).ok()
}
