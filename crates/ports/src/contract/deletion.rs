//! The deletion ledger and the tombstones.

use chatalog_domain::{
    DeletedResources, ExclusionSource, Generation, LedgerEntry, ListQuery, NativeId, ProviderId,
    Revision, SessionRecord, SessionUri, StorageId,
};

use super::samples::{at, listed, new_entry, peer, register, session};
use crate::{
    LedgerPosition, MembershipOutcome, PayloadOutcome, Ports, RegisterOutcome, RowChange, testing,
};

/// Registers `claude:/a`, with the peers `x` and `y`.
async fn seed(ports: &Ports) -> (SessionUri, SessionRecord) {
    let mut record = session("claude:/a", 1, 1, "/a");
    (record.chats.revision, record.chats.entries) = (Revision(1), vec![peer("x"), peer("y")]);
    register(ports, std::slice::from_ref(&record)).await;
    (record.envelope.session.clone(), record)
}

async fn log(ports: &Ports, entry: LedgerEntry) {
    ports.ledger.append(vec![entry]).await.unwrap();
    let from = ports.tombstones.position().await.unwrap();
    let tail = ports.ledger.read(from).await.unwrap();
    assert!(ports.tombstones.apply(from, tail.clone()).await.unwrap());
    assert!(!ports.tombstones.apply(from, tail).await.unwrap());
}

fn delete(session: &SessionUri) -> LedgerEntry {
    LedgerEntry::DeleteSession {
        session: session.clone(),
        generation: Some(testing::generation()),
        remains: DeletedResources::default(),
    }
}

async fn blocked_ids(ports: &Ports) -> String {
    let ids: [NativeId; 4] = ["a", "b", "x", "y"].map(|id| id.parse().unwrap());
    let blocked = ports
        .tombstones
        .blocked_ids(&ProviderId::claude(), ids.to_vec())
        .await
        .unwrap();
    let ids = ids.iter().filter(|id| blocked.contains(*id));
    ids.map(NativeId::as_str).collect()
}

pub async fn a_deleted_session_stays_deleted_and_leaves_its_databases_to_remove(ports: &Ports) {
    let (uri, record) = seed(ports).await;
    let position = ports.changes.latest().await.unwrap();
    log(ports, delete(&uri)).await;

    assert_eq!(listed(ports, &ListQuery::new()).await, "");
    assert_eq!(blocked_ids(ports).await, "axy");
    let again = ports
        .catalog
        .register(vec![new_entry(&record)])
        .await
        .unwrap();
    assert_eq!(again, [RegisterOutcome::Deleted]);
    assert_eq!(ports.catalog.raise_epoch(&uri).await.unwrap(), None);
    let replaced = ports.membership.replace(&uri, Revision(0), vec![peer("z")]);
    assert_eq!(replaced.await.unwrap(), MembershipOutcome::MissingSession);
    let (changes, _) = ports.changes.since(&position).await.unwrap().unwrap();
    assert_eq!(changes, [RowChange::Removed(uri)]);

    let pending = ports.tombstones.pending_removals().await.unwrap();
    assert_eq!(pending, ["a", "x", "y"].map(StorageId::new));
    assert_eq!(ports.catalog.unnamed(pending.clone()).await.unwrap(), []);
    ports.tombstones.removed(pending).await.unwrap();
    assert_eq!(ports.tombstones.pending_removals().await.unwrap(), []);
}

pub async fn replaying_the_ledger_spares_a_later_lifetime(ports: &Ports) {
    let (uri, record) = seed(ports).await;
    log(ports, delete(&uri)).await;
    log(
        ports,
        LedgerEntry::Restore {
            session: uri.clone(),
            at: at(6),
        },
    )
    .await;
    let mut reborn = new_entry(&record);
    reborn.first.generation = Generation::new("later");
    let outcomes = ports.catalog.register(vec![reborn]).await.unwrap();
    assert_eq!(outcomes, [RegisterOutcome::Registered]);

    let whole = ports.ledger.read(LedgerPosition(u64::MAX)).await.unwrap();
    assert_eq!((whole.entries.len(), whole.damaged), (2, 0));
    assert!(ports.tombstones.apply(whole.end, whole).await.unwrap());
    assert_eq!(listed(ports, &ListQuery::new()).await, "a");
    assert_eq!(ports.tombstones.standing(None).await.unwrap(), []);
}

pub async fn deleting_a_chat_changes_the_list_and_dirties_the_row(ports: &Ports) {
    let (uri, _) = seed(ports).await;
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
    log(ports, entry(vec![chat.storage.clone()])).await;

    let chats = ports.membership.chats(&uri).await.unwrap();
    assert_eq!(
        (chats.revision, chats.entries),
        (Revision(2), vec![peer("y")])
    );
    assert!(ports.catalog.entry(&uri).await.unwrap().unwrap().dirty);
    assert_eq!(blocked_ids(ports).await, "x");
    // A rebuild would refuse a whole session that held a deleted conversation.
    let again = ports
        .membership
        .replace(&uri, Revision(2), vec![chat.clone()]);
    assert_eq!(again.await.unwrap(), MembershipOutcome::BackingTaken);
    let again = ports
        .membership
        .set_default_backing(&uri, chat.backing.clone().unwrap());
    assert!(!again.await.unwrap());
    assert_eq!(
        ports.tombstones.deleted_chats(&uri).await.unwrap(),
        [peer("x").id]
    );
    let standing = ports.tombstones.standing(Some(uri.clone())).await.unwrap();
    assert_eq!(standing, [entry(vec![])]);
}

pub async fn an_exclusion_hides_a_row_and_keeps_its_data(ports: &Ports) {
    let (uri, record) = seed(ports).await;
    let (epoch, _) = ports.catalog.raise_epoch(&uri).await.unwrap().unwrap();
    let source = ExclusionSource::DeletedInProfile {
        profile: "/profile".into(),
    };
    let exclusion = LedgerEntry::Exclude(source.exclude(uri.clone(), at(5)));
    log(ports, exclusion.clone()).await;

    assert_eq!(
        listed(ports, &ListQuery::new().include_archived()).await,
        ""
    );
    assert_eq!(ports.catalog.entry(&uri).await.unwrap(), None);
    assert_eq!(ports.catalog.find("a", 9).await.unwrap(), []);
    assert_eq!(ports.catalog.dirty(None, 9).await.unwrap(), []);
    let stored = ports
        .catalog
        .store_payload(testing::update(&record, 1), epoch);
    assert_eq!(stored.await.unwrap(), PayloadOutcome::MissingSession);
    assert_eq!(blocked_ids(ports).await, "axy");
    assert_eq!(ports.tombstones.standing(None).await.unwrap(), [exclusion]);
    assert!(ports.catalog.scan(None, 9).await.unwrap()[0].excluded);

    let position = ports.changes.latest().await.unwrap();
    log(
        ports,
        LedgerEntry::Include {
            session: uri.clone(),
            at: at(6),
        },
    )
    .await;
    assert_eq!(ports.membership.chats(&uri).await.unwrap(), record.chats);
    let (changes, _) = ports.changes.since(&position).await.unwrap().unwrap();
    assert!(matches!(changes[..], [RowChange::Added(_)]));
}
