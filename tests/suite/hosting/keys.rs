//! A host's own keys, and atomic changes to any key.

use chatalog::{
    Artifact, ArtifactKind, Chatalog, GitState, Key, ListQuery, NewSession, SearchQuery,
    SessionEvent, SessionUpdate, keys,
};
use tokio::task::JoinSet;

use super::{mine, plain};
use crate::library::{elsewhere, soon, turn};

static PRIORITY: Key<u32> = Key::host("priority");
static TEAMS: Key<Vec<String>> = Key::host("teams");

async fn titles(store: &Chatalog, query: ListQuery) -> Vec<String> {
    let rows = store.list(query).await.unwrap().sessions;
    rows.into_iter()
        .map(|it| it.title.unwrap().to_string())
        .collect()
}

#[tokio::test]
async fn a_hosts_key_is_listed_filtered_announced_and_survives_a_lost_catalog() {
    let (sandbox, store, _) = plain().await;
    let web = vec!["web".to_owned()];
    let create = async |new: NewSession| store.create_session(new).await.unwrap().value;
    let a = create(
        NewSession::new(mine())
            .title("Basket a")
            .set(&PRIORITY, &1)
            .set(&TEAMS, &web),
    )
    .await;
    let b = create(NewSession::new(mine()).title("Basket b").set(&PRIORITY, &2)).await;
    let of = |priority| ListQuery::new().with_value(&PRIORITY, &priority).unwrap();
    assert_eq!(titles(&store, of(1)).await, ["Basket a"]);
    let found = store
        .search(SearchQuery::new("basket").filter(of(2)))
        .await
        .unwrap()
        .sessions;
    assert!(found.iter().map(|it| it.row.get(&PRIORITY)).eq([Some(2)]));

    let mut feed = store.changes().await.unwrap();
    b.set(&PRIORITY, &1).await.unwrap();
    assert!(
        matches!(soon(feed.next()).await, Ok(SessionEvent::Changed(row)) if row.get(&PRIORITY) == Some(1))
    );
    a.default_chat().append_turn(turn("t")).await.unwrap();
    assert_eq!(titles(&store, of(1)).await, ["Basket a", "Basket b"]);
    assert_eq!(
        titles(&store, of(1).with_value(&TEAMS, &web).unwrap()).await,
        ["Basket a"]
    );

    a.update(SessionUpdate::new().unset(PRIORITY.name()))
        .await
        .unwrap();
    assert_eq!(
        (
            a.get(&PRIORITY).await.unwrap(),
            a.get(&TEAMS).await.unwrap()
        ),
        (None, Some(web))
    );
    assert!(b.get(&Key::<String>::host("priority")).await.is_err());
    assert!(ListQuery::new().with_value(&keys::READ, &true).is_err());
    assert!(store.doctor().await.unwrap().is_healthy());

    drop((store, a, b, feed));
    std::fs::remove_file(sandbox.catalog()).unwrap();
    let store = Chatalog::builder(sandbox.data())
        .open_for_repair()
        .await
        .unwrap();
    store.rebuild().await.unwrap();
    assert_eq!(titles(&store, of(1)).await, ["Basket b"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn eight_writers_that_modify_a_key_lose_nothing() {
    let (sandbox, _store, chat) = plain().await;
    let mut tasks = JoinSet::new();
    for number in 0..8 {
        let session = elsewhere(&sandbox, &chat).await.session().clone();
        tasks.spawn(async move {
            let artifact = Artifact::new(number.to_string(), ArtifactKind::File, "File");
            let append =
                |all: Option<Vec<_>>| Some([all.unwrap_or_default(), vec![artifact]].concat());
            session.modify(&keys::ARTIFACTS, append).await.unwrap();
            session
                .modify(&PRIORITY, |it| Some(it.unwrap_or(0) + 1))
                .await
                .unwrap();
            session
                .modify_text("note", |it| Some(it.unwrap_or_default() + "x"))
                .await
                .unwrap();
        });
    }
    tasks.join_all().await;
    let session = chat.session();
    let row = session.row().await.unwrap();
    assert_eq!((row.artifacts.len(), row.get(&PRIORITY)), (8, Some(8)));
    let note = session.modify_text("note", |it| it).await.unwrap().value;
    assert_eq!(note.unwrap(), "x".repeat(8));
}

#[tokio::test]
async fn modifying_an_observed_value_takes_effect() {
    let (_sandbox, _store, chat) = plain().await;
    let (session, mut git) = (chat.session(), GitState::default());
    git.branch = Some("old".into());
    session
        .update(SessionUpdate::new().observe(&keys::GIT, &git))
        .await
        .unwrap();
    git.branch = Some("new".into());
    session
        .modify(&keys::GIT, |_| Some(git.clone()))
        .await
        .unwrap();
    assert_eq!(session.get(&keys::GIT).await.unwrap(), Some(git));
    session.modify(&keys::GIT, |_| None).await.unwrap();
    assert_eq!(session.get(&keys::GIT).await.unwrap(), None);
}
