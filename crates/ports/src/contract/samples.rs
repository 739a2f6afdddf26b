//! Sessions and queries for the cases, and for an adapter's own tests.

use chatalog_domain::{
    Activity, Backing, Changes, ChatEntry, ChatId, ChatKind, FolderUri, GitHubState, GitState, Key,
    Layer, ListQuery, MetadataValue, Project, ProviderId, SessionRecord, StatusName, StorageId,
    Tag, Timestamp, Tokens, Usage, keys,
};

use crate::{ChatEdit, NewDatabase, NewEntry, RegisterOutcome, SessionChange, Storage, testing};

pub fn at(millis: i64) -> Timestamp {
    Timestamp::from_millis(millis)
}

pub fn folder(path: &str) -> FolderUri {
    FolderUri::parse(path).unwrap()
}

pub fn backing(id: &str) -> Backing {
    Backing {
        provider: ProviderId::claude(),
        id: id.parse().unwrap(),
    }
}

/// A peer whose storage and backing are named like itself.
pub fn peer(id: &str) -> ChatEntry {
    ChatEntry {
        backing: Some(backing(id)),
        ..ChatEntry::new(id.parse().unwrap(), ChatKind::Peer, StorageId::new(id))
    }
}

pub fn session(uri: &str, started: i64, modified: i64, path: &str) -> SessionRecord {
    let mut record = testing::record(uri, "Title");
    (record.envelope.started_at, record.envelope.modified_at) = (at(started), at(modified));
    set(&mut record, &keys::WORKING_DIRECTORIES, &vec![folder(path)]);
    record
}

pub fn set<T: MetadataValue>(record: &mut SessionRecord, key: &Key<T>, value: &T) {
    record.metadata.set(Layer::Stored, key, value).unwrap();
}

pub fn new_entry(record: &SessionRecord) -> NewEntry {
    NewEntry {
        backing: Some(backing(record.envelope.session.id().as_str())),
        ..NewEntry::of(record, testing::update(record, 0))
    }
}

pub async fn register(stores: &Storage, records: &[SessionRecord]) {
    let outcomes = stores
        .catalog
        .register(records.iter().map(new_entry).collect());
    assert_eq!(
        outcomes.await.unwrap(),
        vec![RegisterOutcome::Registered; records.len()]
    );
}

/// Creates the database of a session with the turns `a`, `b` and `c`.
pub async fn create_session(stores: &Storage) -> (StorageId, SessionRecord) {
    let batch = stores.staging.begin().await.unwrap();
    let (mut record, storage) = (testing::record("claude:/s", "Title"), batch.allocate());
    record.default_chat.entry.storage = storage.clone();
    let session = NewDatabase::Session(Box::new(SessionChange {
        receipt: testing::receipt(&record),
        record: record.clone(),
        edit: ChatEdit::turns(testing::turns(&["a", "b", "c"])),
    }));
    batch.create(vec![session]).await.unwrap();
    batch.publish().await.unwrap();
    batch.settle(Vec::new()).await.unwrap();
    (storage, record)
}

/// The one-letter ids of the sessions that a query lists.
pub async fn listed(stores: &Storage, query: &ListQuery) -> String {
    let entries = stores.catalog.page(query).await.unwrap();
    let ids = entries.iter().map(|it| it.envelope.session.id().as_str());
    ids.collect()
}

static RANK: Key<u32> = Key::host("rank");

fn tag(name: &str) -> Tag {
    name.parse().unwrap()
}

pub fn varied_sessions() -> [SessionRecord; 5] {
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
    for at in [1, 2, 3] {
        all[at]
            .metadata
            .set(Layer::Stored, &RANK, &u32::from(at < 3))
            .unwrap();
    }
    let mut git = GitState::default();
    git.branch = Some("basket".into());
    set(&mut all[1], &keys::GIT, &git);
    set(
        &mut all[3],
        &keys::PROJECT,
        &Project::new(folder("/srv"), "shop"),
    );
    set(&mut all[2], &keys::MACHINE, &"laptop".parse().unwrap());
    let mut turns = testing::turns(&["a"]);
    turns[0].turn.usage = Some(Usage::of_call(Tokens::default(), Some("GPT-5-mini".into())));
    all[1]
        .totals
        .entry(ChatId::default_chat())
        .or_default()
        .all
        .add(&turns);
    set(&mut all[3], &keys::PINNED, &true);
    set(&mut all[0], &keys::TAGS, &[tag("bug"), tag("ui")].into());
    set(&mut all[2], &keys::TAGS, &[tag("bug")].into());
    all[3].default_chat.activity = Activity::Error;
    set(&mut all[4], &keys::ARCHIVED, &true);
    all
}

/// Each filter, with the sessions of [`varied_sessions`] that pass it and the fact that an index
/// should serve it by.
pub fn filters() -> Vec<(ListQuery, &'static str, &'static str)> {
    let new = ListQuery::new;
    let failed = || new().status(StatusName::Activity(Activity::Error));
    let shop = || new().workspace(folder("/srv/shop"));
    let ranked = |query: ListQuery| query.with_value(&RANK, &1).unwrap();
    vec![
        (new(), "dcba", "time"),
        (new().include_archived(), "edcba", "time"),
        (new().provider(ProviderId::codex()), "cb", "provider"),
        (shop(), "ba", "folder"),
        (shop().provider(ProviderId::codex()), "b", "folder"),
        (new().workspace(folder("/")), "dcba", "folder"),
        (ranked(new()), "cb", "values"),
        (ranked(shop()), "b", "values"),
        (new().pinned(), "d", "values"),
        (new().tag(tag("bug")), "ca", "values"),
        (new().tag(tag("bug")).tag(tag("ui")), "a", "values"),
        (new().project("shop"), "da", "time"),
        (new().project("hop"), "", "time"),
        (new().model("gpt-5"), "b", "time"),
        (new().branch("basket"), "b", "time"),
        (new().machine("laptop"), "c", "time"),
        (failed(), "d", "activity"),
        (new().status(StatusName::Archived), "e", "archived"),
        (failed().status(StatusName::Archived), "ed", "time"),
        (new().unread(), "a", "unread"),
        (new().with_changes(), "b", "changed"),
        (new().with_pull_request(), "c", "with_pr"),
        (new().created_after(at(3)), "dc", "time"),
        (new().created_before(at(2)), "ba", "time"),
        (new().modified_since(at(20)), "dcb", "time"),
    ]
}
