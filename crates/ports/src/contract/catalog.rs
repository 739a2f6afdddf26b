//! The catalog, the membership, the change log and the import cache.

use chatalog_domain::{
    ChatOrigin, Cursor, Generation, ListQuery, ProviderId, Registration, Revision, Selection,
    SessionUri, StorageId, TurnId,
};

use super::samples::{
    at, backing, filters, folder, listed, new_entry, peer, register, session, varied_sessions,
};
use crate::{
    Fingerprint, LockWait, MembershipOutcome, PayloadOutcome, RecordKeys, RegisterOutcome,
    RowChange, SourceRecord, SourceUpdate, Storage, StoreErrorKind, testing,
};

fn uri(id: &str) -> SessionUri {
    format!("claude:/{id}").parse().unwrap()
}

async fn register_plain(stores: &Storage, ids: &str) {
    let record = |id: char| session(&format!("claude:/{id}"), 1, 10, "/a");
    register(stores, &ids.chars().map(record).collect::<Vec<_>>()).await;
}

pub async fn every_filter_gives_the_same_rows_at_once_and_page_by_page(stores: &Storage) {
    register(stores, &varied_sessions()).await;
    for (query, expected, _) in filters() {
        assert_eq!(listed(stores, &query).await, expected, "{query:?}");

        // Every session is going on at this time, which a store may treat apart.
        let mut bounded = query.clone();
        bounded.filter.created_before.get_or_insert(at(5));
        assert_eq!(listed(stores, &bounded).await, expected, "{bounded:?}");

        let all = varied_sessions()
            .map(|it| it.envelope.session)
            .into_iter()
            .rev();
        let among = stores
            .catalog
            .among(all.collect(), query.filter.clone())
            .await
            .unwrap();
        let among: String = among
            .iter()
            .map(|it| it.envelope.session.id().as_str())
            .collect();
        assert_eq!(among, expected, "{query:?}");

        let (mut paged, mut query) = (String::new(), query.limit(1));
        while let Some(entry) = stores.catalog.page(&query).await.unwrap().pop() {
            paged.push_str(entry.envelope.session.id().as_str());
            query = query.after(Cursor::new(
                entry.envelope.modified_at,
                entry.envelope.session,
            ));
        }
        assert_eq!(paged, expected, "{query:?}");
    }
}

pub async fn sessions_dated_in_the_future_come_last_until_their_times_are_corrected(
    stores: &Storage,
) {
    register(stores, &varied_sessions()).await;
    let mut query = ListQuery::new().include_archived();
    query.latest_plausible = Some(at(20));
    assert_eq!(listed(stores, &query).await, "cbaed");
    let (mut paged, mut next) = (String::new(), query.clone().limit(1));
    while let Some(entry) = stores.catalog.page(&next).await.unwrap().pop() {
        paged.push_str(entry.envelope.session.id().as_str());
        next = next.after(Cursor::new(
            entry.envelope.modified_at,
            entry.envelope.session,
        ));
    }
    assert_eq!(paged, "cbaed");

    let (epoch, _) = stores
        .catalog
        .raise_epoch(&uri("e"))
        .await
        .unwrap()
        .unwrap();
    let mut update = testing::update(&session("claude:/e", 3, 15, "/a"), 1);
    update.corrects_times = true;
    stores.catalog.store_payload(update, epoch).await.unwrap();
    assert_eq!(listed(stores, &query).await, "cbead");
    assert_eq!(
        listed(stores, &query.created_before(at(3)).workspace(folder("/a"))).await,
        "e"
    );
}

pub async fn a_taken_uri_or_backing_refuses_only_that_session(stores: &Storage) {
    register_plain(stores, "a").await;
    let first = stores.catalog.entry(&uri("a")).await.unwrap();
    let entries =
        ["claude:/a", "codex:/a", "claude:/b"].map(|it| new_entry(&session(it, 2, 20, "/b")));

    let outcomes = stores.catalog.register(entries.to_vec()).await.unwrap();
    let expected = [
        RegisterOutcome::Exists,
        RegisterOutcome::BackingTaken,
        RegisterOutcome::Registered,
    ];
    assert_eq!(outcomes, expected);
    assert_eq!(listed(stores, &ListQuery::new()).await, "ba");
    assert_eq!(stores.catalog.entry(&uri("a")).await.unwrap(), first);
}

pub async fn a_payload_is_stored_by_compare_and_set(stores: &Storage) {
    let (old, mut new) = (
        session("claude:/a", 1, 10, "/old"),
        session("claude:/a", 1, 20, "/new"),
    );
    new.envelope.register_again(Registration::Restore, None);
    register(stores, std::slice::from_ref(&old)).await;
    let (epoch, _) = stores
        .catalog
        .raise_epoch(&uri("a"))
        .await
        .unwrap()
        .unwrap();
    let mut reborn = testing::update(&old, 9);
    reborn.generation = Generation::new("other");
    let unknown = testing::update(&session("claude:/x", 1, 1, "/"), 1);

    for (update, expected) in [
        (testing::update(&new, 2), PayloadOutcome::Applied),
        (testing::update(&new, 2), PayloadOutcome::Replayed),
        (testing::update(&old, 2), PayloadOutcome::Conflict),
        (testing::update(&old, 1), PayloadOutcome::Stale),
        (reborn, PayloadOutcome::GenerationMismatch),
        (unknown, PayloadOutcome::MissingSession),
    ] {
        assert_eq!(
            stores.catalog.store_payload(update, epoch).await.unwrap(),
            expected
        );
    }
    let entry = stores.catalog.entry(&uri("a")).await.unwrap().unwrap();
    assert_eq!(entry.envelope, new.envelope);
    let within = |path| ListQuery::new().workspace(folder(path));
    assert_eq!(listed(stores, &within("/old")).await, "");
    assert_eq!(
        listed(stores, &within("/").modified_since(at(20))).await,
        "a"
    );
    if let Some(maintenance) = &stores.maintenance {
        assert_eq!(maintenance.catalog.check().await.unwrap(), []);
    }
}

pub async fn a_dirty_mark_made_during_a_write_survives_it(stores: &Storage) {
    register_plain(stores, "abc").await;
    let (catalog, a) = (&stores.catalog, uri("a"));
    let (early, before) = catalog.raise_epoch(&a).await.unwrap().unwrap();
    let (late, between) = catalog.raise_epoch(&a).await.unwrap().unwrap();
    catalog.raise_epoch(&uri("c")).await.unwrap();
    assert!(!before.dirty && between.dirty);
    assert_eq!(catalog.dirty(None, 1).await.unwrap(), [uri("a")]);
    assert_eq!(catalog.dirty(Some(uri("a")), 9).await.unwrap(), [uri("c")]);

    for (revision, epoch, dirty) in [(1, early, true), (2, late, false)] {
        let earlier = testing::update(&session("claude:/a", 1, 5, "/a"), revision);
        catalog.store_payload(earlier, epoch).await.unwrap();
        let entry = catalog.entry(&a).await.unwrap().unwrap();
        assert_eq!((entry.dirty, entry.envelope.modified_at), (dirty, at(10)));
    }
    let (next, _) = catalog.raise_epoch(&a).await.unwrap().unwrap();
    assert!(next.0 > late.0, "an epoch never comes again");
}

pub async fn a_scan_has_every_session_with_its_peers_and_fingerprint(stores: &Storage) {
    register_plain(stores, "cab").await;
    (stores
        .membership
        .replace(&uri("b"), Revision(0), vec![peer("x")])
        .await)
        .unwrap();
    (stores
        .catalog
        .mark_verified(vec![(uri("b"), Fingerprint(7))])
        .await)
        .unwrap();
    stores
        .catalog
        .relocate(&uri("b"), StorageId::new("moved"))
        .await
        .unwrap();

    let scanned = stores
        .catalog
        .scan(Some(uri("a")), 1)
        .await
        .unwrap()
        .remove(0);
    assert_eq!(scanned.entry.storage, StorageId::new("moved"));
    assert_eq!(scanned.peers, [StorageId::new("x")]);
    assert_eq!(
        (scanned.verified, scanned.entry.dirty),
        (Some(Fingerprint(7)), true)
    );
    assert_eq!(stores.catalog.scan(None, 9).await.unwrap().len(), 3);
}

pub async fn fragments_match_either_end_of_an_id_literally(stores: &Storage) {
    let uris = [
        "claude:/abc",
        "codex:/ab",
        "codex:/xab",
        "codex:/xabx",
        "codex:/a%20b",
    ];
    register(stores, &uris.map(|uri| session(uri, 1, 1, "/"))).await;
    for (fragment, expected) in [
        ("ab", &["codex:/ab", "claude:/abc", "codex:/xab"][..]),
        (" b", &["codex:/a%20b"]),
        ("cod", &[]),
        ("%", &[]),
    ] {
        let found = stores.catalog.find(fragment, 9).await.unwrap();
        let found: Vec<_> = found.iter().map(SessionUri::to_string).collect();
        assert_eq!(found, expected);
    }
    let mut providers = stores.catalog.providers().await.unwrap();
    providers.sort();
    assert_eq!(providers, ["claude", "codex"].map(|it| it.parse().unwrap()));
}

pub async fn chats_are_replaced_by_compare_and_set_and_keep_their_backings_unique(
    stores: &Storage,
) {
    register_plain(stores, "ab").await;
    let chat = |id: char| {
        let mut chat = peer(&id.to_string());
        chat.inherited_turn = Some(TurnId::new("t"));
        chat.origin = Some(ChatOrigin::side_chat(
            uri("a").chat(&chat.id),
            TurnId::new("t"),
            Some(Selection::new("long ".repeat(2000))),
        ));
        chat
    };
    let applied = |revision| MembershipOutcome::Applied(Revision(revision));
    for (session, expected, ids, outcome) in [
        ("a", 0, "xz", applied(1)),
        ("a", 0, "y", MembershipOutcome::Conflict),
        ("a", 1, "yx", applied(2)),
        ("a", 2, "a", MembershipOutcome::BackingTaken),
        ("b", 0, "x", MembershipOutcome::BackingTaken),
        ("b", 0, "z", applied(1)),
        ("b", 1, "", applied(2)),
        ("unknown", 0, "w", MembershipOutcome::MissingSession),
    ] {
        let (session, entries) = (uri(session), ids.chars().map(chat).collect());
        let replaced = stores
            .membership
            .replace(&session, Revision(expected), entries);
        assert_eq!(replaced.await.unwrap(), outcome, "{ids}");
    }
    let chats = async |id| stores.membership.chats(&uri(id)).await.unwrap();
    assert_eq!(chats("a").await.entries, [chat('y'), chat('x')]);
    let found = stores.membership.find_chats("x", 9).await.unwrap();
    let found: Vec<_> = found.into_iter().map(|it| (it.session, it.chat)).collect();
    assert_eq!(found, [(uri("a"), chat('x').id)]);
    let emptied = chats("b").await;
    assert_eq!((emptied.revision, emptied.entries), (Revision(2), vec![]));

    let databases = ["a", "x", "w"].map(StorageId::new).to_vec();
    assert_eq!(
        stores.catalog.unnamed(databases).await.unwrap(),
        [StorageId::new("w")]
    );
}

pub async fn a_default_chats_backing_can_be_learned_late(stores: &Storage) {
    register_plain(stores, "ab").await;
    let (membership, a) = (&stores.membership, uri("a"));
    assert!(
        !membership
            .set_default_backing(&a, backing("b"))
            .await
            .unwrap()
    );
    for _repeated in 0..2 {
        assert!(
            membership
                .set_default_backing(&a, backing("late"))
                .await
                .unwrap()
        );
    }
    assert_eq!(
        membership.default_backing(&a).await.unwrap(),
        Some(backing("late"))
    );

    let asked = ["a", "late"].map(|id| id.parse().unwrap());
    let backed = membership
        .backed_chats(&ProviderId::claude(), asked.to_vec())
        .await
        .unwrap();
    assert_eq!((backed.len(), &backed[&asked[1]].session), (1, &a));
}

pub async fn the_change_log_has_each_changed_session_once(stores: &Storage) {
    register_plain(stores, "ab").await;
    let start = stores.changes.latest().await.unwrap();
    register_plain(stores, "c").await;
    for (id, path, revision) in [
        ("a", "/x", 1),
        ("a", "/y", 2),
        ("b", "/a", 1),
        ("c", "/x", 1),
    ] {
        let (epoch, _) = stores.catalog.raise_epoch(&uri(id)).await.unwrap().unwrap();
        let update = testing::update(&session(&format!("claude:/{id}"), 1, 10, path), revision);
        stores.catalog.store_payload(update, epoch).await.unwrap();
    }

    let (changes, mut end) = stores.changes.since(&start).await.unwrap().unwrap();
    let entry = async |id| stores.catalog.entry(&uri(id)).await.unwrap().unwrap();
    assert_eq!(
        changes,
        [
            RowChange::Changed(entry("a").await),
            RowChange::Added(entry("c").await)
        ]
    );
    assert_eq!(
        stores.changes.since(&end).await.unwrap(),
        Some((vec![], end.clone()))
    );
    end.catalog.push('x');
    assert_eq!(stores.changes.since(&end).await.unwrap(), None);
}

pub async fn the_import_cache_is_per_provider_and_admits_one_importer(stores: &Storage) {
    let record = |fingerprint| SourceRecord {
        id: "a".parse().unwrap(),
        fingerprint: Fingerprint(fingerprint),
        reader_state: "reader_state".into(),
        is_session: true,
    };
    let (cache, claude) = (&stores.import_cache, ProviderId::claude());
    cache
        .record(&claude, vec![record(1), record(-2)].into())
        .await
        .unwrap();
    assert_eq!(cache.sources(&claude).await.unwrap(), [record(-2)]);
    assert_eq!(cache.sources(&ProviderId::codex()).await.unwrap(), []);

    register_plain(stores, "ab").await;
    assert_eq!(
        cache.unrecorded(&claude).await.unwrap(),
        ["b".parse().unwrap()]
    );
    assert_eq!(cache.unrecorded(&ProviderId::codex()).await.unwrap(), []);

    let guard = cache.lock(LockWait::Brief).await.unwrap();
    let second = cache.lock(LockWait::Brief).await.err().unwrap();
    assert_eq!(second.kind(), StoreErrorKind::Busy);
    drop(guard);
    assert!(cache.lock(LockWait::Brief).await.is_ok());
}

pub async fn a_mention_makes_only_the_conversation_with_that_key_stale(stores: &Storage) {
    let (cache, claude) = (&stores.import_cache, ProviderId::claude());
    let record = |id: &str| SourceRecord {
        id: id.parse().unwrap(),
        fingerprint: Fingerprint(1),
        reader_state: String::new(),
        is_session: true,
    };
    let keys = |id: &str, start, digests: &[u32]| {
        let digests = digests.to_vec();
        (id.parse().unwrap(), RecordKeys { start, digests })
    };
    for (keys, mention, expected) in [
        (vec![keys("a", 0, &[1, 2]), keys("b", 0, &[3])], 2, "a"),
        (vec![keys("b", 70, &[4])], 3, "b"),
        (vec![keys("b", 0, &[3])], 4, ""),
    ] {
        let (records, mentions) = (vec![record("a"), record("b")], vec![mention]);
        cache
            .record(
                &claude,
                SourceUpdate {
                    records,
                    keys,
                    mentions,
                },
            )
            .await
            .unwrap();
        let known = cache.sources(&claude).await.unwrap();
        let stale = known
            .iter()
            .filter(|it| it.fingerprint == SourceRecord::STALE);
        assert_eq!(stale.map(|it| it.id.as_str()).collect::<String>(), expected);
    }
}
