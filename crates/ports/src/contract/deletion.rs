//! The deletion ledger and the tombstones.

use chatalog_domain::{
    DeletedResources, ExclusionSource, Generation, LedgerEntry, ListQuery, NativeId, ProviderId,
    Revision, SessionRecord, SessionUri, StorageId,
};

use super::samples::{at, listed, new_entry, peer, register, session};
use crate::{
    LedgerPosition, MembershipOutcome, PayloadOutcome, RegisterOutcome, RowChange, Storage, testing,
};

/// Registers `claude:/a`, with the peers `x` and `y`.
async fn seed(stores: &Storage) -> (SessionUri, SessionRecord) {
    let mut record = session("claude:/a", 1, 1, "/a");
    (record.chats.revision, record.chats.entries) = (Revision(1), vec![peer("x"), peer("y")]);
    register(stores, std::slice::from_ref(&record)).await;
    (record.envelope.session.clone(), record)
}

async fn log(stores: &Storage, entry: LedgerEntry) {
    stores.ledger.append(vec![entry]).await.unwrap();
    let from = stores.tombstones.position().await.unwrap();
    let tail = stores.ledger.read(from).await.unwrap();
    assert!(stores.tombstones.apply(from, tail.clone()).await.unwrap());
    assert!(!stores.tombstones.apply(from, tail).await.unwrap());
}

fn delete(session: &SessionUri) -> LedgerEntry {
    LedgerEntry::DeleteSession {
        session: session.clone(),
        generation: Some(testing::generation()),
        remains: DeletedResources::default(),
    }
}

async fn blocked_ids(stores: &Storage) -> String {
    let ids: [NativeId; 4] = ["a", "b", "x", "y"].map(|id| id.parse().unwrap());
    let blocked = stores
        .tombstones
        .blocked_ids(&ProviderId::claude(), ids.to_vec())
        .await
        .unwrap();
    let ids = ids.iter().filter(|id| blocked.contains(*id));
    ids.map(NativeId::as_str).collect()
}

pub async fn a_deleted_session_stays_deleted_and_leaves_its_databases_to_remove(stores: &Storage) {
    let (uri, record) = seed(stores).await;
    let position = stores.changes.latest().await.unwrap();
    log(stores, delete(&uri)).await;

    assert_eq!(listed(stores, &ListQuery::new()).await, "");
    assert_eq!(blocked_ids(stores).await, "axy");
    let again = stores
        .catalog
        .register(vec![new_entry(&record)])
        .await
        .unwrap();
    assert_eq!(again, [RegisterOutcome::Deleted]);
    assert_eq!(stores.catalog.raise_epoch(&uri).await.unwrap(), None);
    let replaced = stores
        .membership
        .replace(&uri, Revision(0), vec![peer("z")]);
    assert_eq!(replaced.await.unwrap(), MembershipOutcome::MissingSession);
    let (changes, _) = stores.changes.since(&position).await.unwrap().unwrap();
    assert_eq!(changes, [RowChange::Removed(uri)]);

    let pending = stores.tombstones.pending_removals().await.unwrap();
    assert_eq!(pending, ["a", "x", "y"].map(StorageId::new));
    assert_eq!(stores.catalog.unnamed(pending.clone()).await.unwrap(), []);
    stores.tombstones.removed(pending).await.unwrap();
    assert_eq!(stores.tombstones.pending_removals().await.unwrap(), []);
}

pub async fn replaying_the_ledger_spares_a_later_lifetime(stores: &Storage) {
    let (uri, record) = seed(stores).await;
    log(stores, delete(&uri)).await;
    log(
        stores,
        LedgerEntry::Restore {
            session: uri.clone(),
            at: at(6),
        },
    )
    .await;
    let mut reborn = new_entry(&record);
    reborn.first.generation = Generation::new("later");
    let outcomes = stores.catalog.register(vec![reborn]).await.unwrap();
    assert_eq!(outcomes, [RegisterOutcome::Registered]);

    let whole = stores.ledger.read(LedgerPosition(u64::MAX)).await.unwrap();
    assert_eq!((whole.entries.len(), whole.damaged), (2, 0));
    assert!(stores.tombstones.apply(whole.end, whole).await.unwrap());
    assert_eq!(listed(stores, &ListQuery::new()).await, "a");
    assert_eq!(stores.tombstones.standing(None).await.unwrap(), []);
}

pub async fn deleting_a_chat_changes_the_list_and_dirties_the_row(stores: &Storage) {
    let (uri, _) = seed(stores).await;
    let chat = peer("x");
    let entry = |databases| LedgerEntry::DeleteChat {
        session: uri.clone(),
        chat: chat.id.clone(),
        remains: DeletedResources {
            at: at(5),
            databases,
            backings: chat.backing.iter().cloned().collect(),
        },
    };
    log(stores, entry(vec![chat.storage.clone()])).await;

    let chats = stores.membership.chats(&uri).await.unwrap();
    assert_eq!(
        (chats.revision, chats.entries),
        (Revision(2), vec![peer("y")])
    );
    assert!(stores.catalog.entry(&uri).await.unwrap().unwrap().dirty);
    assert_eq!(blocked_ids(stores).await, "x");
    // A rebuild would refuse a whole session that held a deleted conversation.
    let again = stores
        .membership
        .replace(&uri, Revision(2), vec![chat.clone()]);
    assert_eq!(again.await.unwrap(), MembershipOutcome::BackingTaken);
    let again = stores
        .membership
        .set_default_backing(&uri, chat.backing.clone().unwrap());
    assert!(!again.await.unwrap());
    assert_eq!(
        stores.tombstones.deleted_chats(&uri).await.unwrap(),
        [peer("x").id]
    );
    let standing = stores.tombstones.standing(Some(uri.clone())).await.unwrap();
    assert_eq!(standing, [entry(vec![])]);
}

pub async fn an_exclusion_hides_a_row_and_keeps_its_data(stores: &Storage) {
    let (uri, record) = seed(stores).await;
    let (epoch, _) = stores.catalog.raise_epoch(&uri).await.unwrap().unwrap();
    let source = ExclusionSource::DeletedInProfile {
        profile: "/profile".into(),
    };
    let exclusion = LedgerEntry::Exclude(source.exclude(uri.clone(), at(5)));
    log(stores, exclusion.clone()).await;

    assert_eq!(
        listed(stores, &ListQuery::new().include_archived()).await,
        ""
    );
    assert_eq!(stores.catalog.entry(&uri).await.unwrap(), None);
    assert_eq!(stores.catalog.find("a", 9).await.unwrap(), []);
    assert_eq!(stores.catalog.dirty(None, 9).await.unwrap(), []);
    let outcome = stores
        .catalog
        .store_payload(testing::update(&record, 1), epoch);
    assert_eq!(outcome.await.unwrap(), PayloadOutcome::MissingSession);
    assert_eq!(blocked_ids(stores).await, "axy");
    assert_eq!(stores.tombstones.standing(None).await.unwrap(), [exclusion]);
    assert!(stores.catalog.scan(None, 9).await.unwrap()[0].excluded);

    let position = stores.changes.latest().await.unwrap();
    log(
        stores,
        LedgerEntry::Include {
            session: uri.clone(),
            at: at(6),
        },
    )
    .await;
    assert_eq!(stores.membership.chats(&uri).await.unwrap(), record.chats);
    let (changes, _) = stores.changes.since(&position).await.unwrap().unwrap();
    assert!(matches!(changes[..], [RowChange::Added(_)]));
}
