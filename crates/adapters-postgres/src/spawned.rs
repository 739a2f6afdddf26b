//! Runs each port call as a task of its own.
//!
//! A caller may stop polling one call while it awaits another, as a branch of `select!` does. If the first
//! kept its connection meanwhile, or its place in the queue for one, the second could wait for ever.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::search::{Document, Scan, Term};
use chatalog_domain::usage::UsageSum;
use chatalog_domain::{
    Backing, ChatEntry, ChatId, ChatList, ChatRecord, Item, ItemKey, ItemKind, Journal,
    LedgerEntry, ListFilter, ListQuery, NativeId, ProviderId, Receipt, Revision, SessionRecord,
    SessionUri, StorageId, StoredTurn, Timestamp, Totals, TurnChanges, TurnEntry, TurnId,
    TurnOffset,
};
#[allow(
    clippy::wildcard_imports,
    reason = "nearly every type of the ports is named here"
)]
use chatalog_ports::*;
use tokio::task::JoinSet;

use crate::codec::Result;

pub(crate) struct Spawned<P>(pub(crate) Arc<P>);

/// Dropping the future cancels the task.
pub(crate) async fn spawn<T: Send + 'static>(
    call: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let mut task = JoinSet::new();
    task.spawn(call);
    match task.join_next().await {
        Some(Ok(result)) => result,
        Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        _ => Err(StoreError::new(StoreErrorKind::Unavailable, "the runtime")),
    }
}

/// Implements a port. A method's borrowed arguments stand before the `;`, and are copied for its task.
macro_rules! spawned {
    ($port:ident { $($method:ident($($borrowed:ident: $target:ty),*; $($owned:ident: $type:ty),*) -> $output:ty;)* } $($other:tt)*) => {
        #[async_trait]
        impl<P: $port + 'static> $port for Spawned<P> {
            $(async fn $method(&self, $($borrowed: &$target,)* $($owned: $type),*) -> Result<$output> {
                let port = Arc::clone(&self.0);
                $(let $borrowed = $borrowed.to_owned();)*
                spawn(async move { port.$method($(&$borrowed,)* $($owned),*).await }).await
            })*
            $($other)*
        }
    };
}

spawned! { Catalog {
    register(; entries: Vec<NewEntry>) -> Vec<RegisterOutcome>;
    page(query: ListQuery;) -> Vec<CatalogEntry>;
    among(; sessions: Vec<SessionUri>, filter: ListFilter) -> Vec<CatalogEntry>;
    entry(session: SessionUri;) -> Option<CatalogEntry>;
    excluded(session: SessionUri;) -> Option<CatalogEntry>;
    find(fragment: str; limit: usize) -> Vec<SessionUri>;
    providers(;) -> Vec<ProviderId>;
    raise_epoch(session: SessionUri;) -> Option<(Epoch, CatalogEntry)>;
    store_payload(; update: PayloadUpdate, epoch: Epoch) -> PayloadOutcome;
    dirty(; after: Option<SessionUri>, limit: usize) -> Vec<SessionUri>;
    scan(; after: Option<SessionUri>, limit: usize) -> Vec<ScannedEntry>;
    mark_verified(; sessions: Vec<(SessionUri, Fingerprint)>) -> ();
    relocate(session: SessionUri; storage: StorageId) -> ();
    unnamed(; databases: Vec<StorageId>) -> Vec<StorageId>;
}}

spawned! { Membership {
    chats(session: SessionUri;) -> ChatList;
    revision(session: SessionUri;) -> Revision;
    find_chats(suffix: str; limit: usize) -> Vec<BackedChat>;
    replace(session: SessionUri; expected: Revision, entries: Vec<ChatEntry>) -> MembershipOutcome;
    default_backing(session: SessionUri;) -> Option<Backing>;
    set_default_backing(session: SessionUri; backing: Backing) -> bool;
    backed_chats(provider: ProviderId; ids: Vec<NativeId>) -> HashMap<NativeId, BackedChat>;
}}

spawned! { Tombstones {
    position(;) -> LedgerPosition;
    apply(; from: LedgerPosition, tail: LedgerTail) -> bool;
    pending_removals(;) -> Vec<StorageId>;
    removed(; databases: Vec<StorageId>) -> ();
    standing(; of: Option<SessionUri>) -> Vec<LedgerEntry>;
    blocked_ids(provider: ProviderId; ids: Vec<NativeId>) -> HashSet<NativeId>;
    deleted_chats(session: SessionUri;) -> Vec<ChatId>;
}}

spawned! { ChangeLog {
    latest(;) -> ChangePosition;
    since(position: ChangePosition;) -> Option<(Vec<RowChange>, ChangePosition)>;
    written(position: ChangePosition; limit: usize) -> Option<(Vec<RowChange>, ChangePosition)>;
}}

spawned! { DeletionLedger {
    append(; entries: Vec<LedgerEntry>) -> ();
    read(; from: LedgerPosition) -> LedgerTail;
    mend(; end: LedgerPosition, entries: Vec<LedgerEntry>) -> Option<String>;
}}

spawned! { SessionStore {
    lock(storage: StorageId; lock_wait: LockWait) -> LockedSession;
    read(storage: StorageId;) -> (SessionRecord, Receipt);
    fingerprints(; groups: Vec<Vec<StorageId>>) -> Vec<Fingerprint>;
}}

spawned! { ChatStore {
    read(storage: StorageId; scope: TurnScope) -> StoredChat;
    entries(storage: StorageId; from: Option<Vec<TurnId>>) -> Vec<TurnEntry>;
    turns(storage: StorageId; ids: Vec<TurnId>) -> Vec<StoredTurn>;
    changes(storage: StorageId;) -> (ChatRecord, TurnChanges);
    totals(storage: StorageId;) -> Option<Totals>;
    scan(storage: StorageId; chat: ChatId, scan: Scan) -> Scan;
    journal(storage: StorageId; after: i64) -> Option<Journal>;
    position(storage: StorageId, turn: TurnId;) -> Option<u32>;
    items(storage: StorageId; kind: ItemKind) -> Vec<String>;
    whole_items(storage: StorageId; kind: ItemKind) -> Vec<Item>;
    item(storage: StorageId, key: ItemKey;) -> Option<Item>;
    write(storage: StorageId; record: Option<ChatRecord>, edit: ChatEdit) -> ();
    remove(; databases: Vec<StorageId>) -> ();
}}

spawned! { Leases {
    take(chat: StorageId; claim: Claim) -> Option<Lease>;
    is_held(chat: StorageId; claim: Claim) -> bool;
    take_ended(;) -> Vec<StorageId>;
}}

spawned! { Quotas {
    reserve(; quota: Quota, now: Timestamp) -> bool;
    release(; quota: Quota, reserved_at: Timestamp) -> ();
}}

spawned! { Staging {
    begin(;) -> Box<dyn Batch>;
    abandoned(;) -> Vec<Box<dyn Batch>>;
}}

spawned! { Batch {
    prepare(storage: StorageId; turns: Vec<StoredTurn>, items: Vec<Item>) -> ();
    create(; databases: Vec<NewDatabase>) -> ();
    publish(;) -> ();
    published(;) -> Vec<StorageId>;
    settle(; unwanted: Vec<StorageId>) -> ();
}
    fn allocate(&self) -> StorageId {
        self.0.allocate()
    }
}

spawned! { ImportCache {
    lock(; lock_wait: LockWait) -> ImportGuard;
    lock_own_files(; lock_wait: LockWait) -> ImportGuard;
    sources(provider: ProviderId;) -> Vec<SourceRecord>;
    unrecorded(provider: ProviderId;) -> Vec<NativeId>;
    forget(session: SessionUri;) -> ();
    record(provider: ProviderId; update: SourceUpdate) -> ();
}}

spawned! { SearchIndex {
    position(;) -> Option<ChangePosition>;
    reset(; position: ChangePosition) -> ();
    progress(; sessions: Vec<SessionUri>) -> Vec<HashMap<StorageId, IndexProgress>>;
    document_start(; chat: IndexedChat, offset: TurnOffset) -> TurnOffset;
    advance(; from: ChangePosition, to: ChangePosition, update: IndexUpdate) -> bool;
    purge(; databases: Vec<StorageId>) -> ();
    present(; terms: Vec<Term>) -> Vec<Term>;
    rank(; terms: Vec<Term>, wanted: Option<WantedHits>) -> Vec<Ranked>;
    documents(; groups: Vec<Vec<DocumentId>>) -> Vec<Vec<Document>>;
    usage(; selection: UsageSelection) -> Vec<UsageSum>;
    release(;) -> ();
}}

spawned! { SharedStorage {
    waiting_chats(;) -> Vec<ChatRecord>;
}
    async fn wait(&self, topic: &Topic, seen: Seen) -> Seen {
        let port = Arc::clone(&self.0);
        let topic = topic.clone();
        spawn(async move { Ok(port.wait(&topic, seen).await) }).await.unwrap_or(seen)
    }

    async fn take_indexing_turn(&self) -> Box<dyn Send + Sync> {
        let port = Arc::clone(&self.0);
        Box::new(spawn(async move { Ok(port.take_indexing_turn().await) }).await)
    }
}
