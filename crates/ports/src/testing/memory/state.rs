//! The content of a memory store, and the steps that several of its ports share.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use chatalog_domain::search::Document;
use chatalog_domain::stream::Action;
use chatalog_domain::usage::Spending;
use chatalog_domain::{
    Backing, ChatId, ChatList, ChatRecord, DeletedResources, Exclusion, Item, LedgerEntry, Receipt,
    SessionRecord, SessionUri, StorageId, StoredTurn, Timestamp, TurnChanges, TurnOffset,
};
use futures_util::lock::{Mutex as AsyncMutex, OwnedMutexGuard};

use super::faults::{Faults, Operation};
use crate::{
    BackedChat, CatalogEntry, ChangePosition, ChatEdit, Claim, DocumentId, Fingerprint,
    IndexProgress, IndexedChat, LedgerPosition, LockWait, NewDatabase, NewEntry, RecordKeys,
    RegisterOutcome, SourceRecord, StoreError, StoreErrorKind, TurnScope,
};

/// Implements every storage port. One mutex makes each call atomic.
#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    /// By URI as text, which is the order of a scan.
    pub(super) rows: BTreeMap<String, Row>,
    /// The last change of each session, oldest first.
    pub(super) changes: Vec<Change>,
    pub(super) ledger: Vec<LedgerEntry>,
    pub(super) applied: LedgerPosition,
    /// The tombstone of a default chat stands for its session.
    pub(super) tombstones: BTreeMap<(SessionUri, ChatId), DeletedResources>,
    pub(super) exclusions: BTreeMap<SessionUri, Exclusion>,
    pub(super) pending_removals: BTreeSet<StorageId>,
    pub(super) sources: HashMap<Backing, SourceRecord>,
    pub(super) import_lock: Arc<AsyncMutex<()>>,
    pub(super) databases: HashMap<StorageId, Database>,
    pub(super) batches: BTreeMap<usize, Unsettled>,
    pub(super) leases: Vec<(StorageId, Claim, Weak<()>)>,
    pub(super) quota_uses: Vec<(&'static str, Timestamp)>,
    pub(super) index_position: Option<ChangePosition>,
    pub(super) index: Vec<IndexEntry>,
    pub(super) record_keys: Vec<(Backing, RecordKeys)>,
    pub(super) reads: Vec<TurnScope>,
    pub(super) faults: Faults,
    pub(super) last_id: usize,
}

pub(super) struct Row {
    pub(super) entry: CatalogEntry,
    pub(super) epoch: i64,
    pub(super) backing: Option<Backing>,
    pub(super) chats: ChatList,
    pub(super) verified: Option<Fingerprint>,
}

/// The sequences at which a session was last written, added to the list, and changed in the list.
pub(super) struct Change {
    pub(super) session: SessionUri,
    pub(super) written: i64,
    pub(super) added: i64,
    pub(super) shown: i64,
}

#[derive(Clone)]
pub(super) struct Database {
    pub(super) chat: ChatRecord,
    pub(super) session: Option<(SessionRecord, Receipt)>,
    pub(super) turns: Vec<StoredTurn>,
    pub(super) changes: TurnChanges,
    pub(super) journal: Vec<Action>,
    pub(super) items: Vec<Item>,
    pub(super) writes: i64,
    pub(super) lock: Arc<AsyncMutex<()>>,
}

/// A chat in the search index.
pub(super) struct IndexEntry {
    pub(super) chat: IndexedChat,
    pub(super) modified_at: Timestamp,
    pub(super) progress: IndexProgress,
    pub(super) documents: Vec<(DocumentId, Document)>,
    pub(super) spent: Vec<Spending>,
    pub(super) project: Option<String>,
}

/// A batch that has not been settled.
#[derive(Default)]
pub(super) struct Unsettled {
    pub(super) holder: Weak<()>,
    pub(super) prepared: HashMap<StorageId, (Vec<StoredTurn>, Vec<Item>)>,
    pub(super) staged: Vec<NewDatabase>,
    pub(super) published: Vec<StorageId>,
}

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Locks the state for a call that a test can make fail.
    pub(super) fn begin(&self, operation: Operation) -> Result<MutexGuard<'_, State>, StoreError> {
        let mut state = self.lock();
        state.faults.check(operation)?;
        Ok(state)
    }
}

impl State {
    pub(super) fn next_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    /// A session's row, even if the session is excluded.
    pub(super) fn row(&mut self, session: &SessionUri) -> Option<&mut Row> {
        self.rows.get_mut(&session.to_string())
    }

    pub(super) fn is_excluded(&self, row: &Row) -> bool {
        self.exclusions.contains_key(&row.entry.envelope.session)
    }

    pub(super) fn entry(&self, session: &SessionUri) -> Option<CatalogEntry> {
        let row = self.rows.get(&session.to_string())?;
        (!self.is_excluded(row)).then(|| row.entry.clone())
    }

    pub(super) fn database(&mut self, storage: &StorageId) -> Result<&mut Database, StoreError> {
        let missing = || StoreError::new(StoreErrorKind::Missing, storage);
        self.databases.get_mut(storage).ok_or_else(missing)
    }

    pub(super) fn backed_chat(&self, backing: &Backing) -> Option<BackedChat> {
        self.rows.values().find_map(|row| {
            let (chat, _) = row.backings().find(|(_, it)| it == backing)?;
            let session = row.entry.envelope.session.clone();
            Some(BackedChat { session, chat })
        })
    }

    /// Whether the session or one of the backings has a tombstone.
    pub(super) fn is_deleted(&self, session: &SessionUri, backings: &[Backing]) -> bool {
        self.tombstones.iter().any(|((of, chat), deleted)| {
            of == session && chat.is_default()
                || deleted.backings.iter().any(|it| backings.contains(it))
        })
    }

    /// Whether the backings differ, and back no chat other than further chats of `replaced`.
    pub(super) fn are_free(&self, backings: &[Backing], replaced: Option<&SessionUri>) -> bool {
        let mut owners = backings.iter().filter_map(|it| self.backed_chat(it));
        backings.iter().collect::<HashSet<_>>().len() == backings.len()
            && owners.all(|it| !it.chat.is_default() && Some(&it.session) == replaced)
    }

    pub(super) fn register(&mut self, new: NewEntry) -> RegisterOutcome {
        let session = new.first.envelope.session.clone();
        let row = Row {
            entry: CatalogEntry {
                envelope: new.first.envelope,
                storage: new.storage,
                generation: new.first.generation,
                revision: new.first.revision,
                payload: Some(new.first.payload.text().to_owned()),
                hash: Some(new.first.payload.hash().clone()),
                dirty: false,
            },
            epoch: 0,
            backing: new.backing,
            chats: new.chats,
            verified: new.verified,
        };
        let backings: Vec<_> = row.backings().map(|(_, it)| it).collect();
        if self.row(&session).is_some() {
            RegisterOutcome::Exists
        } else if self.is_deleted(&session, &backings) {
            RegisterOutcome::Deleted
        } else if !self.are_free(&backings, None) {
            RegisterOutcome::BackingTaken
        } else {
            self.rows.insert(session.to_string(), row);
            self.note_change(&session, true, true);
            RegisterOutcome::Registered
        }
    }

    /// Moves a session to the end of the change log.
    pub(super) fn note_change(&mut self, session: &SessionUri, is_added: bool, is_shown: bool) {
        let written = self.changes.last().map_or(0, |it| it.written) + 1;
        let earlier = (self.changes.extract_if(.., |it| it.session == *session)).next();
        let (added, shown) = earlier.map_or((0, 0), |it| (it.added, it.shown));
        self.changes.push(Change {
            session: session.clone(),
            written,
            added: if is_added { written } else { added },
            shown: if is_shown { written } else { shown },
        });
    }

    /// Drops the import records of a session's backings.
    pub(super) fn forget_sources(&mut self, session: &SessionUri) {
        let row = self.rows.get(&session.to_string());
        for (_, backing) in row.into_iter().flat_map(Row::backings) {
            self.sources.remove(&backing);
        }
    }
}

impl Row {
    pub(super) fn backings(&self) -> impl Iterator<Item = (ChatId, Backing)> {
        let further = self.chats.entries.iter();
        let further = further.filter_map(|it| Some((it.id.clone(), it.backing.clone()?)));
        further.chain(self.backing.clone().map(|it| (ChatId::default_chat(), it)))
    }

    pub(super) fn databases(&self) -> impl Iterator<Item = StorageId> {
        let further = self.chats.entries.iter().map(|it| it.storage.clone());
        further.chain([self.entry.storage.clone()])
    }

    pub(super) fn raise_epoch(&mut self) {
        self.epoch += 1;
        self.entry.dirty = true;
    }
}

impl Database {
    pub(super) fn new(new: NewDatabase) -> (StorageId, Self) {
        let storage = new.storage().clone();
        let (chat, session, edit) = match new {
            NewDatabase::Chat(it) => (it.record, None, ChatEdit::turns(it.turns)),
            NewDatabase::Session(it) => {
                let chat = it.record.default_chat.clone();
                (chat, Some((it.record, it.receipt)), it.edit)
            }
        };
        let mut database = Self {
            chat,
            session,
            turns: Vec::new(),
            changes: TurnChanges::default(),
            journal: Vec::new(),
            items: Vec::new(),
            writes: 0,
            lock: Arc::default(),
        };
        database.apply(edit);
        database.changes = TurnChanges::default();
        (storage, database)
    }

    pub(super) fn apply(&mut self, mut edit: ChatEdit) {
        self.writes += 1;
        let is_removed = |old: &mut StoredTurn| {
            (old.position.zip(edit.truncate)).is_some_and(|(at, from)| at >= from)
                || edit.erase.contains(&old.turn.id)
                || edit.turns.iter().any(|new| new.turn.id == old.turn.id)
        };
        let removed: Vec<_> = self.turns.extract_if(.., is_removed).collect();
        let positions = removed
            .iter()
            .chain(&edit.turns)
            .filter_map(|it| it.position);
        if let Some(position) = positions.chain(edit.shift.map(|it| it.0)).min() {
            let part = edit.kept_parts;
            self.changes.note(TurnOffset { position, part });
        }
        if removed
            .iter()
            .chain(&edit.turns)
            .any(|it| it.position.is_none())
        {
            self.changes.note_rewound();
        }
        if let Some((from, by)) = edit.shift {
            let positions = self.turns.iter_mut().filter_map(|it| it.position.as_mut());
            for position in positions.filter(|it| **it >= from) {
                *position = (i64::from(*position) + by).try_into().unwrap();
            }
        }
        if let Some(StoredTurn { turn, .. }) = edit.turns.first_mut() {
            let old = removed.into_iter().filter(|it| it.turn.id == turn.id);
            let kept = old
                .flat_map(|it| it.turn.response_parts)
                .take(edit.kept_parts as usize);
            turn.response_parts.splice(..0, kept);
        }
        (self.journal).retain(|it| self.turns.iter().any(|kept| kept.turn.id == *it.turn_id()));
        self.journal.extend(edit.journal);
        self.turns.extend(edit.turns);
        self.turns.sort_by_key(|it| it.position.unwrap_or(u32::MAX));
        self.items.retain(|it| !edit.remove.contains(&it.key));
        for item in edit.put {
            match self.items.iter_mut().find(|it| it.key == item.key) {
                Some(old) => *old = item,
                None => self.items.push(item),
            }
        }
    }
}

/// Takes a lock. A brief wait is no wait at all here.
pub(super) async fn acquire(
    lock: Arc<AsyncMutex<()>>,
    wait: LockWait,
) -> Result<OwnedMutexGuard<()>, StoreError> {
    let busy = || StoreError::new(StoreErrorKind::Busy, "the memory store");
    match wait {
        LockWait::Brief => lock.try_lock_owned().ok_or_else(busy),
        LockWait::Full => Ok(lock.lock_owned().await),
    }
}
