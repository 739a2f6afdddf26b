//! Every store port, with each of its calls passed through an injector.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use chatalog::async_trait;
use chatalog_domain::search::{Document, Scan, Term};
use chatalog_domain::usage::UsageSum;
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, ChatRecord, Item, ItemKey, ItemKind, Journal,
    LedgerEntry, ListFilter, ListQuery, NativeId, ProviderId, Receipt, Revision, SessionRecord,
    SessionUri, StorageId, StoredTurn, Totals, TurnChanges, TurnEntry, TurnId, TurnOffset,
};
use chatalog_ports::*;

use super::injector::{Call, Held, Injector};
use super::sabotage;

pub(super) type Answer<T> = Result<T, StoreError>;

pub(super) struct Faulty<P: ?Sized> {
    pub(super) inner: Arc<P>,
    pub(super) injector: Arc<Injector>,
}

pub(super) fn wrap(mut ports: Ports, injector: &Arc<Injector>) -> Ports {
    macro_rules! wrap {
        ($bundle:expr => $($port:ident)*) => {
            $($bundle.$port = Arc::new(Faulty::new($bundle.$port.clone(), injector));)*
        };
    }
    wrap!(ports.storage => catalog membership tombstones changes ledger sessions chats);
    wrap!(ports.storage => leases staging import_cache search);
    let maintenance = ports.storage.maintenance.as_mut().unwrap();
    wrap!(maintenance => catalog databases);
    ports
}

impl<P: ?Sized> Faulty<P> {
    fn new(inner: Arc<P>, injector: &Arc<Injector>) -> Self {
        let injector = Arc::clone(injector);
        Self { inner, injector }
    }
}

/// Implements a port. A method is passed on to the real store, or to the function after its `=`.
macro_rules! faulty {
    (@reads) => { false };
    (@writes) => { true };
    (@run $this:ident $method:ident ($($arg:ident)*)) => { $this.inner.$method($($arg),*) };
    (@run $this:ident $method:ident ($($arg:ident)*) $via:path) => { $via($this, $($arg),*) };
    ($port:ident {
        $($effect:ident $method:ident($($arg:ident: $type:ty),*) -> $output:ty $(= $via:path)?;)*
    } $($other:tt)*) => {
        #[async_trait]
        impl $port for Faulty<dyn $port> {
            $(async fn $method(&self, $($arg: $type),*) -> Answer<$output> {
                let name = concat!(stringify!($port), "::", stringify!($method));
                let (this, call) = (self, Call { name, writes: faulty!(@$effect) });
                this.injector.intercept(call, faulty!(@run this $method ($($arg)*) $($via)?)).await
            })*
            $($other)*
        }
    };
}

faulty! { Catalog {
    writes register(entries: Vec<NewEntry>) -> Vec<RegisterOutcome> = sabotage::register;
    reads page(query: &ListQuery) -> Vec<CatalogEntry>;
    reads among(sessions: Vec<SessionUri>, filter: ListFilter) -> Vec<CatalogEntry>;
    reads entry(session: &SessionUri) -> Option<CatalogEntry>;
    reads excluded(session: &SessionUri) -> Option<CatalogEntry>;
    reads providers() -> Vec<chatalog_domain::ProviderId>;
    reads find(fragment: &str, limit: usize) -> Vec<SessionUri>;
    writes raise_epoch(of: &SessionUri) -> Option<(Epoch, CatalogEntry)> = sabotage::raise_epoch;
    writes store_payload(new: PayloadUpdate, at: Epoch) -> PayloadOutcome = sabotage::store_payload;
    reads dirty(after: Option<SessionUri>, limit: usize) -> Vec<SessionUri>;
    reads scan(after: Option<SessionUri>, limit: usize) -> Vec<ScannedEntry>;
    writes mark_verified(sessions: Vec<(SessionUri, Fingerprint)>) -> ();
    writes relocate(session: &SessionUri, storage: StorageId) -> ();
    reads unnamed(databases: Vec<StorageId>) -> Vec<StorageId>;
}}

faulty! { Membership {
    reads revision(session: &SessionUri) -> Revision;
    reads chats(session: &SessionUri) -> ChatList;
    reads find_chats(suffix: &str, limit: usize) -> Vec<BackedChat>;
    writes replace(session: &SessionUri, expected: Revision, entries: Vec<ChatEntry>)
        -> MembershipOutcome = sabotage::replace;
    reads default_backing(session: &SessionUri) -> Option<Backing>;
    writes set_default_backing(session: &SessionUri, backing: Backing) -> bool;
    reads backed_chats(provider: &ProviderId, ids: Vec<NativeId>) -> HashMap<NativeId, BackedChat>;
}}

faulty! { Tombstones {
    reads position() -> LedgerPosition;
    writes apply(from: LedgerPosition, tail: LedgerTail) -> bool;
    reads pending_removals() -> Vec<StorageId>;
    writes removed(databases: Vec<StorageId>) -> ();
    reads standing(of: Option<SessionUri>) -> Vec<LedgerEntry>;
    reads blocked_ids(provider: &ProviderId, ids: Vec<NativeId>) -> HashSet<NativeId>;
    reads deleted_chats(session: &SessionUri) -> Vec<ChatId> = sabotage::deleted_chats;
}}

faulty! { ChangeLog {
    reads latest() -> ChangePosition;
    reads since(position: &ChangePosition) -> Option<(Vec<RowChange>, ChangePosition)>;
    reads written(from: &ChangePosition, limit: usize) -> Option<(Vec<RowChange>, ChangePosition)>;
}}

faulty! { CatalogMaintenance {
    reads check() -> Vec<SessionUri>;
    writes start_over() -> OldCatalog;
    writes finish_rebuild() -> ();
}}

faulty! { DeletionLedger {
    writes append(entries: Vec<LedgerEntry>) -> ();
    reads read(from: LedgerPosition) -> LedgerTail;
    writes mend(end: LedgerPosition, entries: Vec<LedgerEntry>) -> Option<String>;
}}

faulty! { Databases {
    reads all() -> Vec<StorageId>;
    writes set_aside(storage: &StorageId) -> Option<String>;
    reads begin_backup(folder: &Path) -> Box<dyn BackupWriter>;
    reads seal_backup(folder: &Path) -> ();
    reads open_other(folder: &Path) -> chatalog_ports::OtherStore;
}
    async fn inspect(&self, storage: &StorageId, thorough: bool) -> Inspection {
        let call = Call { name: "Databases::inspect", writes: false };
        let work = async { Ok(self.inner.inspect(storage, thorough).await) };
        let failed = |fault| Inspection { fault: Some(fault), ..Inspection::default() };
        self.injector.intercept(call, work).await.unwrap_or_else(failed)
    }
}

faulty! { SessionStore {
    writes lock(storage: &StorageId, patience: LockWait) -> LockedSession = lock_session;
    reads read(storage: &StorageId) -> (SessionRecord, Receipt);
    reads fingerprints(groups: Vec<Vec<StorageId>>) -> Vec<Fingerprint>;
}}

faulty! { ChatStore {
    reads read(storage: &StorageId, scope: TurnScope) -> StoredChat;
    reads entries(storage: &StorageId, from: Option<Vec<TurnId>>) -> Vec<TurnEntry>;
    reads turns(storage: &StorageId, ids: Vec<TurnId>) -> Vec<StoredTurn>;
    reads changes(storage: &StorageId) -> (ChatRecord, TurnChanges);
    reads totals(storage: &StorageId) -> Option<Totals>;
    reads scan(storage: &StorageId, chat: ChatId, scan: Scan) -> Scan;
    reads journal(storage: &StorageId, after: i64) -> Option<Journal>;
    reads position(storage: &StorageId, turn: &TurnId) -> Option<u32>;
    reads items(storage: &StorageId, kind: ItemKind) -> Vec<String>;
    reads whole_items(storage: &StorageId, kind: ItemKind) -> Vec<Item>;
    reads item(storage: &StorageId, key: &ItemKey) -> Option<Item>;
    writes write(storage: &StorageId, record: Option<ChatRecord>, edit: ChatEdit) -> ();
    writes remove(databases: Vec<StorageId>) -> ();
}}

faulty! { Leases {
    writes take(chat: &StorageId, claim: Claim) -> Option<Lease>;
    reads is_held(chat: &StorageId, claim: Claim) -> bool;
    writes take_ended() -> Vec<StorageId>;
}}

faulty! { Staging {
    writes begin() -> Box<dyn Batch> = begin_batch;
    reads abandoned() -> Vec<Box<dyn Batch>> = abandoned_batches;
}}

faulty! { Batch {
    writes prepare(storage: &StorageId, turns: Vec<StoredTurn>, items: Vec<Item>) -> ();
    writes create(databases: Vec<NewDatabase>) -> ();
    writes publish() -> ();
    reads published() -> Vec<StorageId>;
    writes settle(unwanted: Vec<StorageId>) -> ();
}
    fn allocate(&self) -> StorageId {
        self.inner.allocate()
    }
}

faulty! { ImportCache {
    reads lock(patience: LockWait) -> ImportGuard = lock_imports;
    reads lock_own_files(patience: LockWait) -> ImportGuard = lock_own_imports;
    reads sources(provider: &ProviderId) -> Vec<SourceRecord>;
    reads unrecorded(provider: &ProviderId) -> Vec<NativeId>;
    writes forget(session: &SessionUri) -> ();
    writes record(provider: &ProviderId, update: SourceUpdate) -> ();
}}

faulty! { SearchIndex {
    reads position() -> Option<ChangePosition>;
    writes reset(position: ChangePosition) -> ();
    reads progress(sessions: Vec<SessionUri>) -> Vec<HashMap<StorageId, IndexProgress>>;
    reads document_start(chat: IndexedChat, offset: TurnOffset) -> TurnOffset;
    writes advance(from: ChangePosition, to: ChangePosition, update: IndexUpdate) -> bool;
    writes purge(databases: Vec<StorageId>) -> ();
    reads present(terms: Vec<Term>) -> Vec<Term>;
    reads usage(selection: UsageSelection) -> Vec<UsageSum>;
    reads rank(terms: Vec<Term>, wanted: Option<WantedHits>) -> Vec<Ranked>;
    reads documents(groups: Vec<Vec<DocumentId>>) -> Vec<Vec<Document>>;
    reads release() -> ();
}}

async fn begin_batch(staging: &Faulty<dyn Staging>) -> Answer<Box<dyn Batch>> {
    Ok(wrap_batch(staging.inner.begin().await?, &staging.injector))
}

async fn abandoned_batches(staging: &Faulty<dyn Staging>) -> Answer<Vec<Box<dyn Batch>>> {
    let batches = staging.inner.abandoned().await?.into_iter();
    Ok((batches.map(|it| wrap_batch(it, &staging.injector))).collect())
}

fn wrap_batch(batch: Box<dyn Batch>, injector: &Arc<Injector>) -> Box<dyn Batch> {
    Box::new(Faulty::<dyn Batch>::new(batch.into(), injector))
}

async fn lock_imports(port: &Faulty<dyn ImportCache>, patience: LockWait) -> Answer<ImportGuard> {
    let held = port.injector.hold("imports")?;
    Ok(Box::new((port.inner.lock(patience).await?, held)))
}

async fn lock_own_imports(
    port: &Faulty<dyn ImportCache>,
    patience: LockWait,
) -> Answer<ImportGuard> {
    let held = port.injector.hold("imports")?;
    Ok(Box::new((port.inner.lock_own_files(patience).await?, held)))
}

async fn lock_session(
    port: &Faulty<dyn SessionStore>,
    storage: &StorageId,
    patience: LockWait,
) -> Answer<LockedSession> {
    let held = Some(port.injector.hold(storage.as_str())?);
    let mut locked = port.inner.lock(storage, patience).await?;
    locked.writer = Box::new(FaultyWriter {
        inner: locked.writer,
        injector: Arc::clone(&port.injector),
        receipt: locked.receipt.clone(),
        held,
    });
    Ok(locked)
}

struct FaultyWriter {
    inner: Box<dyn SessionWriter>,
    injector: Arc<Injector>,
    receipt: Receipt,
    held: Option<Held>,
}

#[async_trait]
impl SessionWriter for FaultyWriter {
    async fn prepare(&mut self, edit: ChatEdit) -> Answer<Totals> {
        let (name, writes) = ("SessionWriter::prepare", true);
        let work = self.inner.prepare(edit);
        self.injector.intercept(Call { name, writes }, work).await
    }

    async fn commit(&mut self, change: SessionChange) -> Answer<()> {
        let (name, writes) = ("SessionWriter::commit", true);
        let change = sabotage::commit(&self.injector, change, &self.receipt);
        let work = async {
            let _released = self.held.take();
            self.inner.commit(change).await
        };
        self.injector.intercept(Call { name, writes }, work).await
    }

    async fn acknowledge(&mut self) -> Answer<()> {
        let (name, writes) = ("SessionWriter::acknowledge", true);
        let work = self.inner.acknowledge();
        self.injector.intercept(Call { name, writes }, work).await
    }
}
