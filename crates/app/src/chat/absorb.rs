//! Making one session a part of another, once both turn out to hold the same conversation.
//!
//! Its content is copied first, and only then is it removed. Copying twice changes nothing, so a
//! crash at any point loses nothing.

use chatalog_domain::{
    Annotation, AttachmentInfo, Changeset, ChatEntry, ChatId, ChatList, ChatOrigin, ChatRecord,
    ChatUri, FileEditSummary, History, Item, ItemValue, Layer, LedgerEntry, Message, Metadata,
    ResponsePart, ReviewedFile, SessionUri, StorageId, StoredTurn, TitleSource, ToolContent, keys,
};
use chatalog_ports::{ChatEdit, NewDatabase, Patience, StoredChat, TurnScope};

use super::ChatHandle;
use crate::import::chats;
use crate::sync::Locked;
use crate::{Result, upkeep};

/// The old and the new URI of each chat that moves.
struct Moves(Vec<(ChatUri, ChatUri)>);

impl ChatHandle {
    /// Takes a session in and removes it. Returns the entries that its further chats had.
    pub(crate) async fn absorb(&self, imported: &SessionUri) -> Result<Vec<ChatEntry>> {
        let app = &self.session.app;
        let (locked, chat) = self.lock().await?;
        let source = app.lock(imported, Patience::Full).await?;
        if app.is_leased(&source.entry.storage).await? {
            return Err(app.session(imported.clone()).default_chat().busy());
        }
        self.copy_session(&source, locked, chat).await?;
        let (session, at) = (imported.clone(), app.ports.clock.now());
        let deletion = app.deletion_of(source.entry.clone()).await?;
        app.log(vec![deletion, LedgerEntry::Restore { session, at }])
            .await?;
        let further = source.record.chats.entries.clone();
        drop(source);
        app.finish_removals().await?;
        Ok(further)
    }

    async fn copy_session(
        &self,
        source: &Locked<'_>,
        locked: Locked<'_>,
        record: ChatRecord,
    ) -> Result<()> {
        let (ports, moves) = (self.ports(), self.moves(source));
        let mut dirty = locked.mark_dirty().await?;
        let mut further = source.record.chats.entries.clone();
        further.retain(|entry| dirty.record().chats.get(&entry.id).is_none());

        let (batch, mut copies) = (ports.staging.begin().await?, Vec::new());
        for entry in further {
            let mut chat = moves.apply(
                ports
                    .chats
                    .read(&entry.storage, TurnScope::WithSuperseded)
                    .await?,
            );
            let items = self.all_items(&entry.storage).await?;
            chat.record.session = self.session.uri.clone();
            (chat.record.entry.storage, chat.record.entry.backing) = (batch.allocate(), None);
            copies.push((chat.record.clone(), items));
            batch
                .create(vec![NewDatabase::Chat(Box::new(chat))])
                .await?;
        }
        batch.publish().await?;
        for (chat, put) in copies {
            let entry = chat.entry.clone();
            dirty
                .write_chat(
                    chat,
                    ChatEdit {
                        put,
                        ..ChatEdit::default()
                    },
                )
                .await?;
            let add = |list: &mut ChatList| {
                list.put(entry.clone());
                Ok(())
            };
            dirty.change_chats(add).await?;
        }

        let theirs = moves.apply(
            ports
                .chats
                .read(&source.entry.storage, TurnScope::WithSuperseded)
                .await?,
        );
        let turns = ports
            .chats
            .read(&record.entry.storage, TurnScope::WithSuperseded)
            .await?
            .turns;
        let mut chat = joined(&StoredChat { record, turns }, theirs);
        keep_metadata(
            &source.record.metadata,
            &mut dirty.record().metadata,
            &mut chat.record,
        )?;
        let put = self.all_items(&source.entry.storage).await?;
        dirty
            .write_chat(
                chat.record,
                ChatEdit {
                    put,
                    ..ChatEdit::turns(chat.turns)
                },
            )
            .await?;
        dirty.commit().await?.listed()?;
        upkeep::settle_quietly(&*batch, Vec::new()).await;
        Ok(())
    }

    fn moves(&self, source: &Locked<'_>) -> Moves {
        let (old, new) = (&source.record.envelope.session, &self.session.uri);
        let further = source.record.chats.entries.iter();
        let further = further.map(|it| (old.chat(&it.id), new.chat(&it.id)));
        let default = (old.chat(&ChatId::default_chat()), new.chat(&self.id));
        Moves(further.chain([default]).collect())
    }

    async fn all_items(&self, storage: &StorageId) -> Result<Vec<Item>> {
        let kinds = [
            self.items_of::<Message>(storage).await?,
            self.items_of::<AttachmentInfo>(storage).await?,
            self.items_of::<Annotation>(storage).await?,
            self.items_of::<ReviewedFile>(storage).await?,
            self.items_of::<FileEditSummary>(storage).await?,
            self.items_of::<Changeset>(storage).await?,
        ];
        Ok(kinds.into_iter().flatten().collect())
    }

    async fn items_of<T: ItemValue>(&self, storage: &StorageId) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for value in self.list::<T>(storage).await? {
            items.extend(
                self.ports()
                    .chats
                    .item(storage, &T::key(&value.name()))
                    .await?,
            );
        }
        Ok(items)
    }
}

impl Moves {
    /// Makes a chat's origin, and its links to subagents, lead to where those are going.
    fn apply(&self, mut chat: StoredChat) -> StoredChat {
        let follow = |uri: &mut ChatUri| {
            if let Some((_, new)) = self.0.iter().find(|(old, _)| old == uri) {
                uri.clone_from(new);
            }
        };
        if let Some(
            ChatOrigin::Fork { chat, .. }
            | ChatOrigin::SideChat { chat, .. }
            | ChatOrigin::Tool { chat, .. },
        ) = &mut chat.record.entry.origin
        {
            follow(chat);
        }
        for part in chat
            .turns
            .iter_mut()
            .flat_map(|it| &mut it.turn.response_parts)
        {
            let ResponsePart::ToolCall { tool_call, .. } = part else {
                continue;
            };
            for content in &mut tool_call.content {
                if let ToolContent::Subagent { resource, .. } = content {
                    follow(resource);
                }
            }
        }
        chat
    }
}

/// The new record of `ours`, with the turns that it gains from `theirs`.
fn joined(ours: &StoredChat, theirs: StoredChat) -> StoredChat {
    if !theirs.turns.is_empty() && theirs.turns.iter().all(|it| it.recorded) {
        return continued(ours, theirs);
    }
    let mut history = History {
        last_activity: Some(theirs.record.modified_at),
        ..History::default()
    };
    let mut recorded = Vec::new();
    for StoredTurn {
        position,
        recorded: is_recorded,
        turn,
    } in theirs.turns
    {
        recorded.extend(is_recorded.then(|| turn.id.clone()));
        match position {
            Some(_) => history.turns.push(turn),
            None => history.rewound.push(turn),
        }
    }
    let mut chat = chats::merge(ours, history);
    for stored in &mut chat.turns {
        stored.recorded |= recorded.contains(&stored.turn.id);
    }
    if theirs.record.title_source == TitleSource::User {
        (chat.record.title, chat.record.title_source) = (theirs.record.title, TitleSource::User);
    }
    chat.record.changes = chat.record.changes.or(theirs.record.changes);
    chat
}

/// Like [`joined`], for turns that were recorded before their stream had named its conversation.
fn continued(ours: &StoredChat, theirs: StoredChat) -> StoredChat {
    let recorded = theirs.turns.into_iter().map(|it| it.turn).collect();
    let (mut record, turns) = (
        ours.record.clone(),
        StoredTurn::record(recorded, &ours.turns),
    );
    record.modified_at = record.modified_at.max(theirs.record.modified_at);
    record.activity = StoredTurn::activity(&turns);
    let turns = StoredTurn::changed(turns, &ours.turns);
    StoredChat { record, turns }
}

/// What was set on a session passes to the session that takes its place. A peer has only a title,
/// so there the rest is kept under `chat.<id>.<key>`.
fn keep_metadata(source: &Metadata, target: &mut Metadata, chat: &mut ChatRecord) -> Result<()> {
    for (_, key, text) in source.iter().filter(|(layer, ..)| *layer == Layer::Stored) {
        if chat.entry.id.is_default() {
            target.set_text(Layer::Stored, key, text.to_owned())?;
        } else if key == keys::TITLE.descriptor().name() {
            (chat.title, chat.title_source) = (Some(text.parse()?), TitleSource::User);
        } else {
            let key = format!("chat.{}.{key}", chat.entry.id);
            target.insert_unchecked(Layer::Stored, key, text.to_owned());
        }
    }
    Ok(())
}
