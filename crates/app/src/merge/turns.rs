//! Merging the turns of their copy of a chat. If both copies have turns of their own, theirs becomes a
//! peer chat, whose id is the same in every store.

use std::collections::HashSet;

use chatalog_domain::{
    ChatEntry, ChatId, ChatKind, ChatOrigin, ChatRecord, Difference, Title, TitleSource,
    TurnSummary, ensure,
};
use chatalog_ports::{ChatEdit, TurnScope};

use super::Run;
use super::pages::{ChatReader, Summaries, TURNS_AT_ONCE};
use crate::store::{ChatRef, Dirty, Locked};
use crate::{Error, Result};

/// Where the turns of their chat are now.
#[derive(Default)]
pub(super) struct Placed {
    /// `None` if that chat was deleted here.
    pub(super) chat: Option<ChatRef>,
    pub(super) is_changed: bool,
    /// Whether that chat has no turns but theirs.
    pub(super) has_only_theirs: bool,
}

/// What to write into our copy.
struct Update<'a> {
    ours: &'a Summaries,
    theirs: &'a Summaries,
    rewound_from: Option<usize>,
    /// The positions of their turns to write.
    turns: Vec<usize>,
}

impl Run<'_> {
    /// Merges the turns of their chat, unless that chat `is_unchanged` since the last merge.
    pub(super) async fn merge_turns(
        &mut self,
        reader: ChatReader<'_>,
        mut chat: ChatRef,
        is_unchanged: bool,
    ) -> Result<Placed> {
        let store = &self.ours.store;
        if is_unchanged {
            let chat = self.has_chat(&chat).await?.then_some(chat);
            return Ok(Placed {
                chat,
                ..Placed::default()
            });
        }
        let theirs = reader.summaries().await?;
        let mut record = ChatRecord {
            session: chat.session.clone(),
            ..reader.record.clone()
        };
        if let Some(own) = self.own_side(&chat, &record).await? {
            chat = own;
        }
        let mut tried = Vec::new();
        loop {
            let storage = match store.storage(&chat).await {
                Err(Error::ChatNotFound { .. })
                    if store.deleted_chats(&chat.session).await?.contains(&chat.id) =>
                {
                    return Ok(Placed::default());
                }
                Err(Error::ChatNotFound { .. }) => {
                    self.add_chat(reader, record).await?;
                    return Ok(Placed {
                        chat: Some(chat),
                        is_changed: true,
                        has_only_theirs: true,
                    });
                }
                storage => storage?,
            };
            // Reading ends a turn that was still running when an earlier merge copied it.
            store.read_chat(&storage, TurnScope::None).await?;
            let (locked, own) = store.lock_chat(&chat).await?;
            let ours = self.reader(&own).summaries().await?;
            let common = match Difference::between(ours.both(), theirs.both()) {
                Difference::Continued {
                    rewound_from,
                    turns,
                } => {
                    let has_only_theirs =
                        rewound_from.is_some() || ours.current.len() <= theirs.current.len();
                    let update = Update {
                        ours: &ours,
                        theirs: &theirs,
                        rewound_from,
                        turns,
                    };
                    let is_changed = self.write(locked, own, reader, update).await?;
                    return Ok(Placed {
                        chat: Some(chat),
                        is_changed,
                        has_only_theirs,
                    });
                }
                Difference::Diverged(common) => common,
            };
            drop(locked);
            let id = theirs.current[common].branch()?;
            ensure(
                !tried.contains(&id),
                "the chat that an earlier merge made for their side has been changed",
            )?;
            tried.push(id.clone());
            let backing = reader.record.entry.backing.clone();
            record = branch(
                record,
                &chat,
                id,
                common.checked_sub(1).map(|at| &theirs.current[at]),
            );
            if let Some(backing) = backing
                && store.backed_by(backing.clone()).await?.is_none()
            {
                record.entry.backing = Some(backing);
            }
            chat.id = record.entry.id.clone();
        }
    }

    async fn has_chat(&self, chat: &ChatRef) -> Result<bool> {
        match self.ours.store.storage(chat).await {
            Err(error) if error.is_missing_chat() => Ok(false),
            found => found.and(Ok(true)),
        }
    }

    fn reader<'a>(&'a self, record: &'a ChatRecord) -> ChatReader<'a> {
        ChatReader {
            chats: &*self.ours.chat_store,
            record,
            links: None,
        }
    }

    /// If their chat is the peer that a merge there made for our side, finds the chat that it came from.
    async fn own_side(&self, chat: &ChatRef, theirs: &ChatRecord) -> Result<Option<ChatRef>> {
        let store = &self.ours.store;
        if !TurnSummary::is_branch(&chat.id) || self.has_chat(chat).await? {
            return Ok(None);
        }
        let peers = store
            .chat_list(&chat.session)
            .await?
            .entries
            .into_iter()
            .map(|it| it.id);
        let is_origin = |id: &ChatId| match &theirs.entry.origin {
            Some(ChatOrigin::Fork { chat: origin, .. }) => *origin == chat.session.chat(id),
            _ => id.is_default(),
        };
        let Some(origin) = peers.chain([ChatId::default_chat()]).find(is_origin) else {
            return Ok(None);
        };
        let origin = ChatRef::new(&chat.session, &origin);
        let (_, record) = store.lock_chat(&origin).await?;
        let turns = self.reader(&record).summaries().await?.current;
        Ok(turns
            .iter()
            .any(|it| it.branch().as_ref() == Ok(&chat.id))
            .then_some(origin))
    }

    /// Returns whether there was anything to write.
    async fn write(
        &self,
        locked: Locked<'_>,
        before: ChatRecord,
        reader: ChatReader<'_>,
        update: Update<'_>,
    ) -> Result<bool> {
        let Update {
            ours,
            theirs,
            rewound_from,
            turns,
        } = update;
        let known: HashSet<_> = ours
            .current
            .iter()
            .chain(&ours.rewound)
            .map(TurnSummary::id)
            .collect();
        let rewound: Vec<_> = theirs
            .rewound
            .iter()
            .filter(|it| !known.contains(it.id()))
            .collect();
        let record = merged_record(&before, reader.record, !turns.is_empty());
        if turns.is_empty() && rewound.is_empty() && record == before {
            return Ok(false);
        }
        if self.ours.store.is_leased(&record.entry.storage).await? {
            return Err(ChatRef::new(&record.session, &record.entry.id).busy());
        }

        let mut dirty = locked.mark_dirty().await?;
        let kept = rewound_from.unwrap_or(ours.current.len());
        // The last turns go first, so that a crash leaves no gap in a peer's turns.
        for some in ours.current[kept..].rchunks(TURNS_AT_ONCE) {
            rewind(&mut dirty, &record.entry, self.reader(&before), some.iter()).await?;
        }
        for some in rewound.chunks(TURNS_AT_ONCE) {
            rewind(&mut dirty, &record.entry, reader, some.iter().copied()).await?;
        }
        for positions in turns.chunks(TURNS_AT_ONCE) {
            let ids = positions.iter().map(|at| theirs.current[*at].id().clone());
            // A recorded turn and its imported copy have different ids.
            let replaced = positions
                .iter()
                .filter(|at| **at < kept && ours.current[**at].id() != theirs.current[**at].id());
            let erase = replaced.map(|at| ours.current[*at].id().clone()).collect();
            let edit = ChatEdit {
                erase,
                ..ChatEdit::turns(reader.turns(ids.collect()).await?)
            };
            dirty.write_part(&record.entry, edit).await?;
        }
        dirty.write_chat(record, ChatEdit::default()).await?;
        dirty.commit().await?.require_listed()?;
        Ok(true)
    }
}

/// Writes some of the reader's turns as rewound ones.
async fn rewind(
    dirty: &mut Dirty<'_>,
    chat: &ChatEntry,
    reader: ChatReader<'_>,
    turns: impl Iterator<Item = &TurnSummary>,
) -> Result<()> {
    let mut turns = reader
        .turns(turns.map(|it| it.id().clone()).collect())
        .await?;
    for turn in &mut turns {
        turn.position = None;
    }
    dirty.write_part(chat, ChatEdit::turns(turns)).await
}

fn merged_record(ours: &ChatRecord, theirs: &ChatRecord, is_ahead: bool) -> ChatRecord {
    let mut record = ours.clone();
    // The title of a merged side says that it is one.
    let is_newer = is_ahead && theirs.title.is_some() && !TurnSummary::is_branch(&ours.entry.id);
    let is_better = is_newer || theirs.title_source == TitleSource::User;
    if is_better && ours.title_source != TitleSource::User {
        (record.title, record.title_source, record.title_basis) = (
            theirs.title.clone(),
            theirs.title_source,
            theirs.title_basis,
        );
    }
    if is_ahead {
        record.modified_at = ours.modified_at.max(theirs.modified_at);
        record.activity = theirs.activity;
        record.reader_version = ours.reader_version.min(theirs.reader_version);
    }
    record
}

/// The record of the peer for their side of `chat`, which follows the turn `last_common`.
fn branch(
    theirs: ChatRecord,
    chat: &ChatRef,
    id: ChatId,
    last_common: Option<&TurnSummary>,
) -> ChatRecord {
    let mut entry = ChatEntry::new(id, ChatKind::Peer, theirs.entry.storage);
    entry.inherited_turn = last_common.map(|it| it.id().clone());
    entry.origin = entry
        .inherited_turn
        .clone()
        .map(|turn| ChatOrigin::fork(chat.session.chat(&chat.id), turn));
    let title = theirs
        .title
        .as_ref()
        .map_or("Merged".to_owned(), |title| format!("Merged: {title}"));
    ChatRecord {
        entry,
        title: Title::shortened(&title),
        title_source: TitleSource::Agent,
        title_basis: None,
        ..theirs
    }
}
