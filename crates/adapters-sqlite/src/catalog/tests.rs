use chatalog_domain::{
    Activity, Backing, Changes, ChatEntry, ChatKind, ChatOrigin, Cursor, FolderUri, GitHubState,
    Layer, ListQuery, ProviderId, Revision, SessionRecord, SessionUri, StatusName, StorageId,
    Timestamp, ToolCallId, keys,
};
use chatalog_ports::{
    Catalog, Fingerprint, ImportLedger, Membership, MembershipOutcome, NewEntry, Patience,
    PayloadOutcome, SourceRecord, testing,
};
use tempfile::TempDir;

use super::*;

async fn open(directory: &TempDir) -> Result<SqliteCatalog, StoreError> {
    SqliteCatalog::open(Layout::new(directory.path())?).await
}

async fn catalog_of(records: &[SessionRecord]) -> (TempDir, SqliteCatalog) {
    let directory = tempfile::tempdir().unwrap();
    let catalog = open(&directory).await.unwrap();
    let refused = catalog.register(records.iter().map(new_entry).collect());
    assert_eq!(refused.await.unwrap(), []);
    (directory, catalog)
}

fn backing(id: &str) -> Backing {
    Backing {
        provider: ProviderId::claude(),
        id: id.parse().unwrap(),
    }
}

fn new_entry(record: &SessionRecord) -> NewEntry {
    NewEntry {
        first: testing::update(record, 0),
        storage: record.default_chat.entry.storage.clone(),
        backing: Some(backing(record.envelope.session.id().as_str())),
        chats: record.chats.clone(),
    }
}

fn at(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

fn folder(path: &str) -> FolderUri {
    FolderUri::parse(path).unwrap()
}

fn session(uri: &str, started: i64, modified: i64, path: &str) -> SessionRecord {
    let mut record = testing::record(uri, "Title");
    (record.envelope.started_at, record.envelope.modified_at) = (at(started), at(modified));
    set(&mut record, &keys::WORKING_DIRECTORIES, &vec![folder(path)]);
    record
}

fn set<T: chatalog_domain::MetadataValue>(
    record: &mut SessionRecord,
    key: &chatalog_domain::Key<T>,
    value: &T,
) {
    record.metadata.set(Layer::Stored, key, value).unwrap();
}

fn varied_sessions() -> [SessionRecord; 5] {
    let mut all = [
        session("claude:/a", 1, 10, "/srv/shop"),
        session("codex:/b", 2, 20, "/srv/shop/web"),
        session("codex:/c", 3, 20, "/srv/shopping"),
        session("claude:/d", 4, 40, "/home"),
        session("claude:/e", 5, 50, "/srv/shop"),
    ];
    let mut github = GitHubState::default();
    github.pull_request_urls = vec!["https://github.com/example/shop/pull/1".into()];
    set(&mut all[0], &keys::READ, &false);
    set(&mut all[0], &keys::CHANGES, &Changes::default());
    set(&mut all[1], &keys::CHANGES, &Changes::new(1, 0, 0));
    set(&mut all[2], &keys::GITHUB, &github);
    all[3].default_chat.activity = Activity::Error;
    set(&mut all[4], &keys::ARCHIVED, &true);
    all
}

/// Each filter, with the sessions of [`varied_sessions`] that pass it and the index that serves it.
fn filters() -> Vec<(ListQuery, &'static str, &'static str)> {
    let new = ListQuery::new;
    let failed = || new().status(StatusName::Activity(Activity::Error));
    let shop = || new().workspace(folder("/srv/shop"));
    vec![
        (new(), "dcba", "sessions_by_time"),
        (new().include_archived(), "edcba", "sessions_by_time"),
        (new().provider(ProviderId::codex()), "cb", "by_provider"),
        (shop(), "ba", "session_folders"),
        (shop().provider(ProviderId::codex()), "b", "session_folders"),
        (new().workspace(folder("/")), "dcba", "session_folders"),
        (failed(), "d", "sessions_by_activity"),
        (new().status(StatusName::Archived), "e", "sessions_archived"),
        (
            failed().status(StatusName::Archived),
            "ed",
            "sessions_by_time",
        ),
        (new().unread(), "a", "sessions_unread"),
        (new().with_changes(), "b", "sessions_changed"),
        (new().with_pull_request(), "c", "sessions_with_pr"),
        (new().created_after(at(3)), "dc", "sessions_by_time"),
        (new().created_before(at(2)), "ba", "sessions_by_time"),
        (new().modified_since(at(20)), "dcb", "sessions_by_time"),
    ]
}

async fn ids(catalog: &SqliteCatalog, query: &ListQuery) -> String {
    let entries = catalog.page(query).await.unwrap();
    let ids = entries.iter().map(|it| it.envelope.session.id().as_str());
    ids.collect()
}

#[tokio::test]
async fn every_filter_gives_the_same_rows_at_once_and_page_by_page() {
    let (_directory, catalog) = catalog_of(&varied_sessions()).await;
    for (query, expected, _) in filters() {
        assert_eq!(ids(&catalog, &query).await, expected, "{query:?}");

        let (mut paged, mut query) = (String::new(), query.limit(1));
        while let Some(entry) = catalog.page(&query).await.unwrap().pop() {
            paged.push_str(entry.envelope.session.id().as_str());
            query = query.after(Cursor::new(
                entry.envelope.modified_at,
                entry.envelope.session,
            ));
        }
        assert_eq!(paged, expected, "{query:?}");
    }
}

#[tokio::test]
async fn every_page_walks_an_index_and_never_sorts() {
    let (_directory, catalog) = catalog_of(&[]).await;
    let connection = lock(&catalog.0.reader);
    let plan = |query: &ListQuery| {
        let (sql, parameters) = listing::build(&listing::page_statement(query)).unwrap();
        let mut explain = connection
            .prepare(&format!("EXPLAIN QUERY PLAN {sql}"))
            .unwrap();
        let steps = explain.query_map(rusqlite::params_from_iter(parameters), |row| row.get(3));
        steps.unwrap().collect::<Result<Vec<String>, _>>().unwrap()
    };
    for (query, _, index) in filters() {
        let cursor = Cursor::new(at(20), "codex:/b".parse().unwrap());
        let (first, deep) = (plan(&query), plan(&query.after(cursor)));
        assert!(deep[0].starts_with("SEARCH"), "{deep:?}");
        for plan in [first, deep] {
            assert!(plan[0].contains(index), "{index}: {plan:?}");
            assert!(!plan.concat().contains("TEMP B-TREE"), "{plan:?}");
        }
    }
}

#[tokio::test]
async fn a_taken_uri_or_backing_refuses_only_that_session() {
    let first = session("claude:/a", 1, 1, "/a");
    let (_directory, catalog) = catalog_of(std::slice::from_ref(&first)).await;
    let mut entries =
        ["claude:/a", "codex:/a", "claude:/b"].map(|uri| new_entry(&session(uri, 2, 2, "/b")));
    entries[0].backing = None;

    let refused = catalog.register(entries.to_vec()).await.unwrap();
    assert_eq!(refused.len(), 2);
    assert_eq!(ids(&catalog, &ListQuery::new()).await, "ba");
    let stored = catalog.entry(&first.envelope.session).await.unwrap();
    assert_eq!(stored, Some(testing::entry(&first)));
}

#[tokio::test]
async fn a_payload_is_stored_by_compare_and_set() {
    let (old, new) = (
        session("claude:/a", 1, 10, "/old"),
        session("claude:/a", 1, 20, "/new"),
    );
    let (_directory, catalog) = catalog_of(std::slice::from_ref(&old)).await;
    let (epoch, _) = (catalog.raise_epoch(&old.envelope.session).await.unwrap()).unwrap();
    let mut reborn = testing::update(&old, 9);
    reborn.generation = chatalog_domain::Generation::new("other");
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
            catalog.store_payload(update, epoch).await.unwrap(),
            expected
        );
    }
    let within = |path| ListQuery::new().workspace(folder(path));
    assert_eq!(ids(&catalog, &within("/old")).await, "");
    assert_eq!(
        ids(&catalog, &within("/").modified_since(at(20))).await,
        "a"
    );
}

#[tokio::test]
async fn only_the_latest_epoch_cleans_a_row_and_time_never_moves_back() {
    let record = session("claude:/a", 1, 10, "/a");
    let (_directory, catalog) = catalog_of(std::slice::from_ref(&record)).await;
    let uri = &record.envelope.session;
    let (early, _) = catalog.raise_epoch(uri).await.unwrap().unwrap();
    let (late, _) = catalog.raise_epoch(uri).await.unwrap().unwrap();

    for (revision, epoch, dirty) in [(1, early, true), (2, late, false)] {
        let update = testing::update(&session("claude:/a", 1, 5, "/a"), revision);
        catalog.store_payload(update, epoch).await.unwrap();
        let entry = catalog.entry(uri).await.unwrap().unwrap();
        assert_eq!((entry.dirty, entry.envelope.modified_at), (dirty, at(10)));
    }
    assert!(catalog.raise_epoch(uri).await.unwrap().unwrap().0.0 > late.0);
}

#[tokio::test]
async fn fragments_match_either_end_of_an_id_literally() {
    let uris = [
        "claude:/abc",
        "codex:/ab",
        "codex:/xab",
        "codex:/xabx",
        "codex:/a%20b",
    ];
    let (_directory, catalog) = catalog_of(&uris.map(|uri| session(uri, 1, 1, "/"))).await;
    for (fragment, expected) in [
        ("ab", &["codex:/ab", "claude:/abc", "codex:/xab"][..]),
        (" b", &["codex:/a%20b"]),
        ("cod", &[]),
        ("%", &[]),
    ] {
        let found = catalog.find(fragment, 9).await.unwrap();
        let found: Vec<_> = found.iter().map(SessionUri::to_string).collect();
        assert_eq!(found, expected);
    }
}

#[tokio::test]
async fn chats_are_replaced_by_compare_and_set_and_keep_their_backings_unique() {
    let sessions = [
        session("claude:/a", 1, 1, "/"),
        session("claude:/b", 1, 1, "/"),
    ];
    let (_directory, catalog) = catalog_of(&sessions).await;
    let [a, b] = sessions.map(|record| record.envelope.session);
    let chat = |id: &str| ChatEntry {
        backing: Some(backing(id)),
        origin: Some(ChatOrigin::Tool {
            chat: a.chat(&"parent".parse().unwrap()),
            tool_call_id: ToolCallId::new("call"),
        }),
        ..ChatEntry::new(id.parse().unwrap(), ChatKind::Subagent, StorageId::new(id))
    };
    let unknown = "claude:/unknown".parse().unwrap();

    for (session, expected, ids, outcome) in [
        (&a, 0, "xz", MembershipOutcome::Applied(Revision(1))),
        (&a, 0, "y", MembershipOutcome::Conflict),
        (&a, 1, "yx", MembershipOutcome::Applied(Revision(2))),
        (&a, 2, "a", MembershipOutcome::BackingTaken),
        (&b, 0, "x", MembershipOutcome::BackingTaken),
        (&b, 0, "z", MembershipOutcome::Applied(Revision(1))),
        (&unknown, 0, "", MembershipOutcome::MissingSession),
    ] {
        let entries = ids.chars().map(|id| chat(&id.to_string())).collect();
        let replaced = catalog.replace(session, Revision(expected), entries);
        assert_eq!(replaced.await.unwrap(), outcome, "{ids}");
    }
    assert_eq!(
        catalog.chats(&a).await.unwrap().entries,
        [chat("y"), chat("x")]
    );

    let asked = ["a", "z", "none"].map(|id| id.parse().unwrap());
    let backed = catalog
        .backed_chats(&ProviderId::claude(), asked.to_vec())
        .await
        .unwrap();
    assert!(backed.len() == 2 && backed[&asked[0]].chat.is_default());
    assert_eq!(backed[&asked[1]].session, b);

    let databases = ["a", "x", "orphan"].map(StorageId::new).to_vec();
    let unnamed = catalog.unnamed(databases).await.unwrap();
    assert_eq!(unnamed, [StorageId::new("orphan")]);
}

#[tokio::test]
async fn the_ledger_keeps_the_last_record_and_admits_one_importer() {
    let (_directory, catalog) = catalog_of(&[]).await;
    let record = |fingerprint| SourceRecord {
        id: "a".parse().unwrap(),
        fingerprint: Fingerprint(fingerprint),
        memo: "memo".into(),
        is_session: true,
    };
    let (claude, codex) = (ProviderId::claude(), ProviderId::codex());
    (catalog.record(&claude, vec![record(1), record(-2)]).await).unwrap();
    assert_eq!(catalog.sources(&claude).await.unwrap(), [record(-2)]);
    assert_eq!(catalog.sources(&codex).await.unwrap(), []);

    let guard = catalog.lock(Patience::Brief).await.unwrap();
    let second = catalog.lock(Patience::Brief).await.err().unwrap();
    assert_eq!(second.kind(), StoreErrorKind::Busy);
    drop(guard);
    assert!(catalog.lock(Patience::Brief).await.is_ok());
}

#[tokio::test]
async fn a_lost_catalog_never_passes_for_an_empty_one() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir_all(directory.path().join("sessions/ab")).unwrap();
    let kind = async || open(&directory).await.err().map(|error| error.kind());
    assert_eq!(kind().await, Some(StoreErrorKind::Missing));
    fs::write(directory.path().join("agent-host.db"), "").unwrap();
    assert_eq!(kind().await, Some(StoreErrorKind::Damaged));
}
