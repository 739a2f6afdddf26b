//! The contract of every store, and what the ports must do besides when processes share a server.

use std::collections::HashSet;
use std::time::Duration;

use chatalog_domain::search::{Document, Passage, SearchQuery};
use chatalog_domain::{ChatId, ListQuery, ProviderId, StorageId, TurnOffset};
use chatalog_ports::contract::samples::{at, new_entry, session};
use chatalog_ports::{
    ChangePosition, ChatEdit, Claim, Epoch, IndexPage, IndexProgress, IndexUpdate, IndexedChat,
    LockWait, NewDatabase, NewEntry, RegisterOutcome, RowChange, Seen, SessionChange, Storage,
    StoreErrorKind, Topic, WantedHits, testing,
};
use futures_util::future::join_all;

use crate::server::{Tenant, disconnect};

#[expect(clippy::unused_async, reason = "the suite awaits it")]
async fn open() -> ((), Storage) {
    ((), Tenant::new().storage("only"))
}

chatalog_ports::store_contract!(open);

/// Publishes a session's database in a batch that is still open.
async fn stage(stores: &Storage) -> (Box<dyn chatalog_ports::Batch>, NewEntry) {
    let (batch, mut record) = (
        stores.staging.begin().await.unwrap(),
        testing::record("claude:/a", "Title"),
    );
    record.default_chat.entry.storage = batch.allocate();
    let entry = new_entry(&record);
    let change = SessionChange {
        receipt: testing::receipt(&record),
        record,
        edit: ChatEdit::default(),
    };
    batch
        .create(vec![NewDatabase::Session(change.into())])
        .await
        .unwrap();
    batch.publish().await.unwrap();
    (batch, entry)
}

async fn create(stores: &Storage) -> StorageId {
    let (batch, entry) = stage(stores).await;
    stores.catalog.register(vec![entry.clone()]).await.unwrap();
    batch.settle(Vec::new()).await.unwrap();
    entry.storage
}

fn add_turn(prompt: &str) -> ChatEdit {
    ChatEdit::turns(testing::turns(&[prompt]))
}

#[tokio::test]
async fn a_holder_that_lost_its_connection_is_told_and_cannot_write() {
    let tenant = Tenant::new();
    let (old, new) = (tenant.storage("old"), tenant.storage("new"));
    let chat = create(&old).await;
    let lost = old
        .leases
        .take(&chat, Claim::Holder)
        .await
        .unwrap()
        .unwrap();
    assert!(
        new.leases
            .take(&chat, Claim::Holder)
            .await
            .unwrap()
            .is_none()
    );
    let mut locked = old.sessions.lock(&chat, LockWait::Full).await.unwrap();

    disconnect("old", "state = 'idle'");
    assert_eq!(lost.lost().await.kind(), StoreErrorKind::LeaseLost);
    let _next = new
        .leases
        .take(&chat, Claim::Holder)
        .await
        .unwrap()
        .unwrap();
    let change = SessionChange {
        record: locked.record,
        receipt: locked.receipt,
        edit: add_turn("late"),
    };
    assert_eq!(
        locked.writer.commit(change).await.unwrap_err().kind(),
        StoreErrorKind::LeaseLost
    );
    drop(locked.writer);
    assert_eq!(
        old.chats
            .write(&chat, None, add_turn("late"))
            .await
            .unwrap_err()
            .kind(),
        StoreErrorKind::LeaseLost
    );
    new.chats.write(&chat, None, add_turn("new")).await.unwrap();

    drop(lost);
    assert!(
        old.leases
            .take(&chat, Claim::Holder)
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(old.chats.entries(&chat, None).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_writer_that_lost_its_lock_cannot_write_the_sessions_chats() {
    let stores = Tenant::new().storage("old");
    let chat = create(&stores).await;
    let locked = stores.sessions.lock(&chat, LockWait::Full).await.unwrap();
    disconnect("old", "state = 'idle in transaction'");
    assert_eq!(
        stores
            .chats
            .write(&chat, None, add_turn("a"))
            .await
            .unwrap_err()
            .kind(),
        StoreErrorKind::Unreachable
    );
    drop(locked);
    stores
        .chats
        .write(&chat, None, add_turn("a"))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_batch_that_another_process_has_cleared_away_cannot_be_registered() {
    let tenant = Tenant::new();
    let (old, new) = (tenant.storage("old"), tenant.storage("new"));
    let (_batch, entry) = stage(&old).await;
    disconnect("old", "query LIKE '%leases%'");
    let taken = new.staging.abandoned().await.unwrap().remove(0);
    taken
        .settle(taken.published().await.unwrap())
        .await
        .unwrap();
    assert_eq!(
        old.catalog.register(vec![entry]).await.unwrap_err().kind(),
        StoreErrorKind::Unreachable
    );
}

#[tokio::test]
async fn of_racing_registrations_one_wins() {
    let tenant = Tenant::new();
    let racers: Vec<_> = (0..6).map(|_| tenant.storage("racer")).collect();
    let register = async |(at, stores): (usize, &Storage)| {
        let mut entries =
            ["a", "b", "c"].map(|id| new_entry(&session(&format!("claude:/{id}"), 1, 1, "/")));
        entries.rotate_left(at % 3);
        stores.catalog.register(entries.into()).await.unwrap()
    };
    let outcomes = join_all(racers.iter().enumerate().map(register))
        .await
        .concat();
    let count = |outcome| outcomes.iter().filter(|it| **it == outcome).count();
    assert_eq!(
        [RegisterOutcome::Registered, RegisterOutcome::Exists].map(count),
        [3, 15]
    );
}

#[tokio::test]
async fn a_change_that_began_first_and_committed_last_is_not_skipped() {
    let tenant = Tenant::new();
    let stores = tenant.storage("only");
    let register = async |id: &str| {
        stores
            .catalog
            .register(vec![new_entry(&session(
                &format!("claude:/{id}"),
                1,
                1,
                "/",
            ))])
            .await
    };
    let mut position = stores.changes.latest().await.unwrap();
    let mut read = async || {
        let changes;
        (changes, position) = stores.changes.since(&position).await.unwrap().unwrap();
        let id = |change| match change {
            RowChange::Added(entry) => entry.envelope.session.id().to_string(),
            other => panic!("{other:?}"),
        };
        changes.into_iter().map(id).collect::<String>()
    };
    // The first registration is held up after it has logged its change.
    tenant.sql(
        "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
             AS 'BEGIN PERFORM pg_advisory_xact_lock(26); RETURN NULL; END';
         CREATE TRIGGER pause AFTER INSERT ON session_changes FOR EACH ROW WHEN (new.session_uri = 'claude:/a') EXECUTE FUNCTION pause();
         SELECT pg_advisory_lock(26)",
    );
    let overtake = async {
        while tenant
            .sql("SELECT 1 FROM pg_locks WHERE objid = 26 AND NOT granted")
            .is_empty()
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        register("b").await.unwrap();
        assert_eq!(read().await, "b");
        tenant.sql("SELECT pg_advisory_unlock(26)");
    };
    tokio::join!(register("a"), overtake).0.unwrap();
    assert_eq!(read().await, "a");
}

#[tokio::test]
async fn a_write_notifies_other_processes() {
    let tenant = Tenant::new();
    let (writer, listener) = (
        tenant.storage("writer"),
        tenant.storage("listener").shared.unwrap(),
    );
    let record = session("claude:/a", 1, 1, "/");
    writer
        .catalog
        .register(vec![new_entry(&record)])
        .await
        .unwrap();
    let mut seen = listener.wait(&Topic::List, Seen::default()).await;
    assert_eq!(listener.wait(&Topic::List, seen).await, seen);
    for (revision, topic) in [
        (1, Topic::List),
        (2, Topic::Session(record.envelope.session.clone())),
    ] {
        let update = testing::update(&session("claude:/a", 1, revision + 1, "/"), revision);
        writer
            .catalog
            .store_payload(update, Epoch(0))
            .await
            .unwrap();
        let before = seen;
        seen = listener.wait(&topic, seen).await;
        assert_ne!(seen, before);
    }
}

#[tokio::test]
async fn machines_import_at_once_and_a_check_waits_for_all() {
    let tenant = Tenant::new();
    let [a, also_a, b] = ["a", "a", "b"].map(|name| tenant.storage(name).import_cache);
    let _importing = a.lock_own_files(LockWait::Brief).await.unwrap();
    drop(b.lock_own_files(LockWait::Brief).await.unwrap());
    for refused in [
        also_a.lock_own_files(LockWait::Brief).await,
        b.lock(LockWait::Brief).await,
    ] {
        assert_eq!(refused.err().unwrap().kind(), StoreErrorKind::Busy);
    }
}

async fn index(stores: &Storage, texts: &[(&str, &str)]) {
    let page = |&(uri, text): &(&str, &str)| IndexPage {
        chat: IndexedChat {
            session: uri.parse().unwrap(),
            storage: StorageId::new(uri),
        },
        modified_at: at(1),
        expected: None,
        progress: IndexProgress {
            revision: 0,
            fingerprint: None,
            rest: None,
        },
        start: Some(TurnOffset::default()),
        documents: vec![Document {
            chat: ChatId::default_chat(),
            start: Some(TurnOffset::default()),
            passages: vec![Passage {
                turn: None,
                text: text.to_owned(),
                keys: Vec::new(),
            }],
        }],
        spent: Vec::new(),
        rewound: None,
    };
    let update = IndexUpdate {
        pages: texts.iter().map(page).collect(),
        ..IndexUpdate::default()
    };
    stores
        .search
        .reset(ChangePosition::default())
        .await
        .unwrap();
    assert!(
        stores
            .search
            .advance(ChangePosition::default(), ChangePosition::default(), update)
            .await
            .unwrap()
    );
}

async fn rank(stores: &Storage, query: &str, wanted: Option<WantedHits>) -> Vec<String> {
    let ranked = stores
        .search
        .rank(SearchQuery::new(query).terms().unwrap(), wanted)
        .await
        .unwrap();
    ranked.iter().map(|it| it.session.to_string()).collect()
}

#[tokio::test]
async fn ranking_is_filtered_and_limited_by_the_server() {
    let stores = Tenant::new().storage("only");
    let uris = ["claude:/a", "codex:/b", "codex:/c"];
    stores
        .catalog
        .register(uris.map(|it| new_entry(&session(it, 1, 1, "/"))).into())
        .await
        .unwrap();
    index(
        &stores,
        &[
            (uris[0], "mug mug mug"),
            (uris[1], "mug mug"),
            (uris[2], "mug"),
        ],
    )
    .await;
    let filter = ListQuery::new().provider(ProviderId::codex()).filter;
    assert_eq!(
        rank(&stores, "mug", Some(WantedHits { filter, limit: 1 })).await,
        ["codex:/b"]
    );
}

#[tokio::test]
async fn phrases_and_words_past_the_limits_of_a_tsvector_are_matched_exactly() {
    let stores = Tenant::new().storage("only");
    let (many, long) = (
        (0..300_000)
            .map(|it| it.to_string())
            .collect::<Vec<_>>()
            .join(" "),
        "é".repeat(3000),
    );
    let repeated = "red fox ".repeat(20_000) + "red hen";
    index(
        &stores,
        &[
            ("a:/many", &many),
            ("a:/repeated", &repeated),
            ("a:/long", &format!("{long}x\0nul")),
        ],
    )
    .await;
    for (query, expected) in [
        ("\"299998 299999\"", &["a:/many"][..]),
        ("\"299999 299998\"", &[]),
        ("\"fox red hen\"", &["a:/repeated"]),
        ("\"hen red\"", &[]),
        ("\"red he*\"", &["a:/repeated"]),
        (&format!("{long}x"), &["a:/long"]),
        (&format!("{long}*"), &["a:/long"]),
        (&format!("{long}y"), &[]),
        ("nul", &["a:/long"]),
    ] {
        let found: HashSet<_> = rank(&stores, query, None).await.into_iter().collect();
        assert_eq!(
            found,
            expected.iter().map(|it| (*it).to_owned()).collect(),
            "{query:.40}"
        );
    }
}
