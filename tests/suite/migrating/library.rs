//! The same through the library, which alone shows drafts, reviewed files and file edits.

use chatalog::legacy::{ConflictField, Era, LegacyError, VsCodeFolders};
use chatalog::stream::EventKind;
use chatalog::{
    ChatHandle, Chatalog, Error, ImportOptions, Message, ReviewedFile, WriteOutcome, keys,
};

use super::profile::{EDITED, NAMED, PEERS, PLAIN, Recorded, chat_uri};
use crate::library::importing;

async fn open(recorded: &Recorded) -> Chatalog {
    let builder = importing(recorded).vscode(VsCodeFolders::under(recorded.home()));
    builder.open().await.unwrap()
}

fn chat(store: &Chatalog, session: &str, id: &str) -> ChatHandle {
    store
        .session(&session.parse().unwrap())
        .chat(id.parse().unwrap())
}

#[tokio::test]
async fn file_edits_arrive_with_their_contents_in_the_chat_that_made_them() {
    let recorded = Recorded::with(&[EDITED, PEERS]);
    recorded.own(
        PEERS,
        "INSERT INTO file_edits VALUES
         ('551765c3-5993-40d4-81f4-ec81840778f3', 'call', '/a.bin', 'edit', NULL, X'FF00', X'', 0, 1)",
    );
    let store = open(&recorded).await;
    for added in [2, 0] {
        assert_eq!(
            store.import(ImportOptions::new()).await.unwrap().added,
            added
        );
    }
    for (session, id, before, after) in [
        (EDITED, "default", None, &b"one\ntwo\nthree\n"[..]),
        (PEERS, NAMED, Some(vec![0xff, 0]), b""),
    ] {
        let chat = chat(&store, session, id);
        let [summary] = &chat.file_edits().await.unwrap()[..] else {
            panic!("{session} should have one edit");
        };
        let edit = chat.file_edit(summary).await.unwrap().unwrap();
        assert_eq!((edit.before, edit.after.as_deref()), (before, Some(after)));
    }
    assert_eq!(
        chat(&store, PEERS, "default").file_edits().await.unwrap(),
        []
    );
}

#[tokio::test]
async fn drafts_and_reviewed_files_follow_the_profile_unless_they_were_changed_here() {
    let recorded = Recorded::with(&[PEERS]);
    let draft_there = |id, text: &str| {
        let uri = chat_uri(PEERS, id);
        recorded.own(
            PEERS,
            &format!(r#"REPLACE INTO chat_drafts VALUES ('{uri}', '{{"text":"{text}"}}')"#),
        );
    };
    draft_there("default", "First");
    draft_there(NAMED, "For the peer");
    recorded.own(
        PEERS,
        "INSERT INTO reviewed_files VALUES ('file:///a', 'v1'), ('file:///a', 'v2')",
    );
    let store = open(&recorded).await;
    let (default, peer) = (chat(&store, PEERS, "default"), chat(&store, PEERS, NAMED));
    let import = async || {
        store
            .import(ImportOptions::new())
            .await
            .unwrap()
            .profiles
            .remove(0)
    };
    let draft = async |chat: &ChatHandle| chat.draft().await.unwrap().map(|it| it.text);

    import().await;
    assert_eq!(draft(&default).await.unwrap(), "First");
    assert_eq!(draft(&peer).await.unwrap(), "For the peer");
    assert_eq!(
        default.reviewed_files().await.unwrap(),
        [ReviewedFile::new("file:///a", "v2")]
    );

    default
        .set_draft(Some(&Message::user("Ours")))
        .await
        .unwrap();
    recorded.own(PEERS, "DELETE FROM chat_drafts; DELETE FROM reviewed_files");
    draft_there("default", "Second");
    let conflict = import().await.conflicts.remove(0);
    assert_eq!(
        (conflict.field, &*conflict.overridden),
        (ConflictField::Draft, "Second")
    );
    assert_eq!(
        (draft(&default).await.unwrap(), draft(&peer).await),
        ("Ours".into(), None)
    );
    assert_eq!(default.reviewed_files().await.unwrap(), []);
}

#[tokio::test]
async fn a_host_attaches_synchronises_and_detaches() {
    let (recorded, other) = (Recorded::with(&[PLAIN]), Recorded::with(&[]));
    let store = open(&recorded).await;
    let (legacy, session) = (store.legacy(), store.session(&PLAIN.parse().unwrap()));
    let refusal = |result: chatalog::Result<_>| match result {
        Err(Error::Legacy(error)) => error,
        other => panic!("{other:?}"),
    };
    assert!(matches!(
        refusal(legacy.sync().await),
        LegacyError::NotAttached
    ));
    assert!(matches!(
        refusal(legacy.attach(recorded.home()).await),
        LegacyError::NotAProfile { .. }
    ));

    // Spawning also proves that the future is `Send`.
    let (task, root) = (legacy.clone(), recorded.root.clone());
    let report = tokio::spawn(async move { task.attach(root).await }).await;
    assert_eq!(report.unwrap().unwrap().added, 1);
    assert!(matches!(
        refusal(legacy.attach(&other.root).await),
        LegacyError::AlreadyAttached { .. }
    ));

    let path = recorded.central_path();
    std::fs::rename(&path, path.with_extension("aside")).unwrap();
    let result = session.rename("Ours").await;
    assert!(matches!(result, Ok(WriteOutcome::MirrorBehind(_))));
    std::fs::rename(path.with_extension("aside"), path).unwrap();
    let mirror = legacy.status().await.unwrap().mirror.unwrap();
    assert_eq!(
        (mirror.era, mirror.pending),
        (Era::B, vec![session.uri().clone()])
    );
    assert_eq!(legacy.sync().await.unwrap().profiles[0].mirrored, 1);
    assert_eq!(recorded.get(PLAIN, "customTitle").unwrap(), "Ours");

    assert_eq!(legacy.detach().await.unwrap().unwrap(), recorded.root);
    assert_eq!(legacy.status().await.unwrap().mirror, None);
}

#[tokio::test]
async fn a_recorded_turn_reaches_the_attached_profile_when_it_ends() {
    let recorded = Recorded::with(&[PLAIN]);
    let store = open(&recorded).await;
    store.legacy().attach(&recorded.root).await.unwrap();
    let chat = chat(&store, PLAIN, "default");
    chat.session().set(&keys::READ, &true).await.unwrap();
    let read = recorded.get(PLAIN, "isRead");

    let mut recording = chat.record().await.unwrap();
    for event in [EventKind::prompt("More"), EventKind::Idle] {
        recording.feed(event).await.unwrap();
    }
    recording.save().await.unwrap();
    assert_ne!(recorded.get(PLAIN, "isRead"), read);
    assert_eq!(
        store
            .legacy()
            .status()
            .await
            .unwrap()
            .mirror
            .unwrap()
            .pending,
        []
    );
}
