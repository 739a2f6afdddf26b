//! Making one session a part of another, once both turn out to hold the same conversation.
//!
//! Its content is copied first, and only then is it removed. Copying twice changes nothing, so a
//! crash at any point loses nothing.

mod merge;

use chatalog_domain::{
    Annotation, AttachmentInfo, Changeset, ChatEntry, ChatId, ChatList, ChatRecord,
    FileEditSummary, Item, ItemValue, LedgerEntry, Message, ReviewedFile, SessionUri, StorageId,
};
use chatalog_ports::{ChatEdit, LockWait, NewDatabase, StoredChat, TurnScope};

use self::merge::{Moves, joined, keep_metadata};
use super::ChatHandle;
use crate::write::Locked;
use crate::{Result, upkeep};

impl ChatHandle {
    /// Takes a session in and removes it. Returns the entries that its further chats had.
    ///
    /// Where both have an item of one name, such as a draft, this chat keeps its own. A chat that
    /// was deleted in either session stays deleted, unless this session has one with its id.
    pub(crate) async fn merge_session(&self, imported: &SessionUri) -> Result<Vec<ChatEntry>> {
        let app = &self.session.app;
        let (locked, chat) = self.lock().await?;
        let source = app.lock(imported, LockWait::Full).await?;
        self.require_rest(&source).await?;
        let deleted = app
            .ports
            .tombstones
            .deleted_chats(&self.session.uri)
            .await?;
        let mut further = source.record.chats.entries.clone();
        further.retain(|entry| !deleted.contains(&entry.id));
        let mut entries = self.inherited_tombstones(imported, &locked).await?;

        self.copy_session(&source, &further, locked, chat).await?;
        let (session, at) = (imported.clone(), app.ports.clock.now());
        entries.push(app.deletion_of(source.entry.clone()).await?);
        entries.push(LedgerEntry::Restore { session, at });
        app.log(entries).await?;
        drop(source);
        app.finish_removals().await?;
        Ok(further)
    }

    /// Refuses a session in which any chat is running, or has messages waiting.
    async fn require_rest(&self, source: &Locked<'_>) -> Result<()> {
        let (app, record) = (&self.session.app, &source.record);
        let session = app.session(record.envelope.session.clone());
        let further = record
            .chats
            .entries
            .iter()
            .map(|it| (it.id.clone(), &it.storage));
        let chats: Vec<_> = further
            .chain([(ChatId::default_chat(), &source.entry.storage)])
            .collect();
        for (id, storage) in chats {
            let chat = session.chat(id);
            if app.is_leased(storage).await? || !chat.queue_in(storage).await?.is_empty() {
                return Err(chat.busy());
            }
        }
        Ok(())
    }

    /// The tombstones of another session's chats, as tombstones in this one.
    async fn inherited_tombstones(
        &self,
        source: &SessionUri,
        ours: &Locked<'_>,
    ) -> Result<Vec<LedgerEntry>> {
        let standing = self.ports().tombstones.standing(Some(source.clone()));
        let inherit = |entry| match entry {
            LedgerEntry::DeleteChat { chat, remains, .. }
                if ours.record.chats.get(&chat).is_none() =>
            {
                let session = self.session.uri.clone();
                Some(LedgerEntry::DeleteChat {
                    session,
                    chat,
                    remains,
                })
            }
            _ => None,
        };
        Ok(standing.await?.into_iter().filter_map(inherit).collect())
    }

    async fn copy_session(
        &self,
        source: &Locked<'_>,
        further: &[ChatEntry],
        locked: Locked<'_>,
        record: ChatRecord,
    ) -> Result<()> {
        let (ports, moves) = (
            self.ports(),
            Moves::new(&source.record, &self.session.uri, &self.id),
        );
        let mut dirty = locked.mark_dirty().await?;
        let mut further = further.to_vec();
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
        let mut put = Vec::new();
        for item in self.all_items(&source.entry.storage).await? {
            let ours = ports.chats.item(&chat.record.entry.storage, &item.key);
            if ours.await?.is_none() {
                put.push(item);
            }
        }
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
