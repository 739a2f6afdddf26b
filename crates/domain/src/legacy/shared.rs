//! The fields that both sides may change.

use std::iter;

use serde::{Deserialize, Serialize};

use crate::{
    ChatId, ChatRecord, InvalidValue, Layer, Metadata, MetadataValue, NativeId, SessionRecord,
    Title, TitleSource, keys,
};

/// One side's values of the shared fields.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedState {
    /// The title that the session was given.
    pub title: Option<NamedTitle>,
    /// Whether it is read.
    pub read: bool,
    /// Whether it is archived.
    pub archived: bool,
    /// Its default chat.
    pub default_chat: SharedChat,
    /// Its peers, in order.
    pub peers: Vec<SharedChat>,
}

/// The shared fields of one chat.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedChat {
    /// The chat.
    pub id: ChatId,
    /// The title that it was given.
    pub title: Option<NamedTitle>,
    /// The conversation behind it, unless that has the session's own id.
    pub backing: Option<NativeId>,
}

/// A title that was given, and is not worked out anew from the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedTitle {
    /// The title.
    pub text: Title,
    /// Who gave it.
    pub source: TitleSource,
}

impl Default for SharedState {
    fn default() -> Self {
        Self {
            title: None,
            read: false,
            archived: false,
            default_chat: SharedChat::new(ChatId::default_chat()),
            peers: Vec::new(),
        }
    }
}

impl SharedState {
    /// Our side of a session that has these peers.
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

    /// The base of a first merge, against which only what was set here counts as our change.
    pub(super) fn untouched(metadata: &Metadata) -> Self {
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

    /// Gives `record` the values that live in the session's own database, apart from the backing.
    pub fn apply(&self, record: &mut SessionRecord) -> Result<(), InvalidValue> {
        let (before, metadata) = (Self::of(record, &[]), &mut record.metadata);
        if self.title != before.title {
            metadata.remove(Layer::Stored, keys::TITLE.descriptor().name());
            if let Some(NamedTitle { text, source }) = &self.title {
                metadata.set(Layer::Stored, &keys::TITLE, text)?;
                metadata.set(Layer::Stored, &keys::TITLE_SOURCE, source)?;
            }
        }
        // A flag without a value would take that of the first transcript to arrive.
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

    /// One chat.
    pub fn chat(&self, id: &ChatId) -> Option<&SharedChat> {
        self.chats().find(|chat| chat.id == *id)
    }

    /// The rest of the state, for comparing.
    #[must_use]
    pub fn without_backings(mut self) -> Self {
        self.chats_mut().for_each(|chat| chat.backing = None);
        self
    }

    fn chats_mut(&mut self) -> impl Iterator<Item = &mut SharedChat> {
        iter::once(&mut self.default_chat).chain(&mut self.peers)
    }

    /// What the mirror makes of `theirs`. It never takes a conversation away from a chat there.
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

    /// Gives `chat` the title.
    pub fn apply(&self, chat: &mut ChatRecord) {
        if Self::of(chat).title != self.title {
            chat.title = self.title.as_ref().map(|it| it.text.clone());
            chat.title_source = self
                .title
                .as_ref()
                .map_or(TitleSource::Auto, |it| it.source);
        }
    }
}

fn stored<T: MetadataValue>(metadata: &Metadata, key: &crate::Key<T>) -> Option<T> {
    T::decode(metadata.text(Layer::Stored, key.descriptor().name())?).ok()
}
