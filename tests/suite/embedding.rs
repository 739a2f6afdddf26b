//! The library, as a host uses it.

use std::time::Duration;

use chatalog::{
    Activity, Annotation, Backing, ChangedFile, Changes, Changeset, Chatalog, Error, FileEdit,
    ImportOptions, ListQuery, Message, NativeId, NewChat, NewSession, Provider,
    ProviderConversation, ProviderEntry, ProviderError, ProviderId, ReviewedFile, Schedule,
    Session, SessionEvent, Timestamp, ToolCallId, Turn, TurnId, TurnQuery, TurnState, async_trait,
};
use tokio::task::JoinSet;

use crate::library::{importing, soon, turn};
use crate::sandbox::{Sandbox, run_sql};

async fn new_session() -> (Sandbox, Chatalog, Session) {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let session = store.create_session(with_id("s")).await.unwrap().value;
    (sandbox, store, session)
}

fn with_id(id: &str) -> NewSession {
    NewSession::new(ProviderId::claude()).id(id.parse().unwrap())
}

#[tokio::test]
async fn a_host_imports_in_a_task_and_another_handle_reads_the_result() {
    let sandbox = Sandbox::with_recordings();
    let reader = Chatalog::open(sandbox.data()).await.unwrap();
    let builder = importing(&sandbox);

    // Spawning also proves that the futures are `Send`.
    let task = tokio::spawn(async move {
        let store = builder.open().await?;
        let report = store
            .import(ImportOptions::new().provider(ProviderId::claude()))
            .await?;
        let page = store.list(ListQuery::new().with_changes()).await?;
        let link = store.resolve(page.sessions[0].session.id().short()).await?;
        Ok::<_, chatalog::Error>((report.added, store.conversation(&link).await?))
    });
    let (added, conversation) = task.await.unwrap().unwrap();

    assert_eq!(
        reader.list(ListQuery::new()).await.unwrap().sessions.len(),
        added
    );
    assert_eq!(conversation.chats[0].turns[0].tool_calls().count(), 3);
    let row = reader
        .session(&conversation.session.session)
        .row()
        .await
        .unwrap();
    assert_eq!(row, conversation.session);
}

#[tokio::test]
async fn turns_are_paged_and_truncated_while_a_fork_keeps_its_own() {
    let (sandbox, _store, session) = new_session().await;
    let (chat, mut failed) = (session.default_chat(), turn("c"));
    failed.state = TurnState::Error;
    for turn in [turn("a"), turn("b"), failed] {
        let edit = FileEdit::new(turn.id.clone(), ToolCallId::new("call"), turn.id.as_str());
        chat.record_edit(edit.after("line\n")).await.unwrap();
        chat.append_turn(turn).await.unwrap();
    }
    let last = chat.turns(TurnQuery::last(2)).await.unwrap();
    let first = chat
        .turns(TurnQuery::last(2).before(last.start))
        .await
        .unwrap();
    assert!(last.has_earlier() && !first.has_earlier() && first.turns == [turn("a")]);
    assert_eq!(
        session.row().await.unwrap().status.activity,
        Activity::Error
    );

    for reference in ["2", "b"] {
        assert_eq!(chat.find_turn(reference).await.unwrap(), TurnId::new("b"));
    }
    for reference in ["0", "99", "z"] {
        let missing = chat.find_turn(reference).await;
        assert!(matches!(missing, Err(Error::TurnNotFound { .. })));
    }
    let fork = chat
        .fork(Some(&TurnId::new("b")), NewChat::new())
        .await
        .unwrap()
        .value;
    chat.truncate(Some(&TurnId::new("a"))).await.unwrap();
    let row = session.row().await.unwrap();
    assert_eq!(
        (row.status.activity, row.changes),
        (Activity::Idle, Some(Changes::new(1, 1, 0)))
    );
    assert_eq!(
        chat.turns(TurnQuery::last(9)).await.unwrap().turns,
        [turn("a")]
    );
    assert_eq!(
        fork.turns(TurnQuery::last(9)).await.unwrap().turns,
        [turn("a"), turn("b")]
    );
    sandbox.assert_healthy();
}

#[tokio::test]
async fn each_chat_keeps_its_own_data() {
    let (_sandbox, _store, session) = new_session().await;
    let chat = session.add_chat(NewChat::new()).await.unwrap().value;
    let (draft, note) = (Message::user("Later"), Annotation::new("n", "Why?"));
    let seen = ReviewedFile::new("a", "v1");
    let group = Changeset::new("g", "All", vec![ChangedFile::new("a", 1, 0)]);
    let edit = FileEdit::new(TurnId::new("t"), ToolCallId::new("c"), "a")
        .before("x")
        .after("");
    chat.set_draft(Some(&draft)).await.unwrap();
    chat.attach("../name", "image/png", vec![0, 1])
        .await
        .unwrap();
    chat.annotate(&note).await.unwrap();
    chat.mark_reviewed(&seen).await.unwrap();
    chat.set_changeset(&group).await.unwrap();
    chat.record_edit(edit.clone()).await.unwrap();

    assert_eq!(session.default_chat().draft().await.unwrap(), None);
    assert_eq!(chat.draft().await.unwrap(), Some(draft));
    assert_eq!(chat.attachments().await.unwrap()[0].size, 2);
    assert_eq!(chat.attachment("../name").await.unwrap(), Some(vec![0, 1]));
    assert_eq!(chat.annotations().await.unwrap(), [note]);
    assert_eq!(chat.reviewed_files().await.unwrap(), [seen]);
    assert_eq!(chat.changesets().await.unwrap(), [group]);
    let summary = &chat.file_edits().await.unwrap()[0];
    assert_eq!(chat.file_edit(summary).await.unwrap(), Some(edit));

    chat.set_draft(None).await.unwrap();
    chat.detach("../name").await.unwrap();
    chat.remove_annotation("n").await.unwrap();
    chat.unmark_reviewed("a").await.unwrap();
    chat.remove_changeset("g").await.unwrap();
    assert!(chat.draft().await.unwrap().is_none() && chat.attachments().await.unwrap().is_empty());
    assert!(
        chat.annotations().await.unwrap().is_empty()
            && chat.reviewed_files().await.unwrap().is_empty()
    );
    assert_eq!(chat.changesets().await.unwrap(), []);

    chat.remove().await.unwrap();
    let result = chat.draft().await;
    assert!(matches!(result, Err(Error::ChatNotFound { .. })));
    assert_eq!(session.row().await.unwrap().changes, None);
}

#[tokio::test]
async fn twenty_registrations_give_one_session_and_their_chats_all_land() {
    let (sandbox, store, _) = new_session().await;
    let handles = [store.clone(), Chatalog::open(sandbox.data()).await.unwrap()];
    let mut tasks = JoinSet::new();
    for n in 0..20 {
        let store = handles[n % 2].clone();
        tasks.spawn(async move {
            let session = store.create_session(with_id("shared")).await?.value;
            let chat = session.add_chat(NewChat::new()).await?.value;
            chat.rename("Named").await?;
            if n < 5 {
                chat.remove().await?;
            }
            Ok::<_, Error>(session)
        });
    }
    let sessions: Result<Vec<_>, _> = tasks.join_all().await.into_iter().collect();
    let chats = sessions.unwrap()[0].chats().await.unwrap();
    assert!(chats.len() == 16 && chats[1..].iter().all(|chat| chat.title.is_some()));
    assert_eq!(sandbox.databases().len(), 17);
    assert!(store.doctor().await.unwrap().is_healthy());
}

#[tokio::test]
async fn the_feed_follows_other_processes_even_through_a_rebuild() {
    let (sandbox, store, session) = new_session().await;
    let mut feed = store.changes().await.unwrap();
    let mut after = async |args: &[&str]| {
        sandbox.ok(args);
        soon(feed.next()).await.unwrap()
    };
    assert!(matches!(after(&["create"]).await, SessionEvent::Added(_)));
    assert!(
        matches!(after(&["archive", "s"]).await, SessionEvent::Changed(row) if row.status.archived)
    );
    let removal = after(&["delete", "s", "--yes"]).await;
    assert!(
        matches!(removal, SessionEvent::Removed { session: gone, .. } if gone == *session.uri())
    );
    if cfg!(unix) {
        std::fs::remove_file(sandbox.catalog()).unwrap();
        assert_eq!(after(&["rebuild"]).await, SessionEvent::Reset);
    }
    assert_eq!(
        store.list(ListQuery::new()).await.unwrap().sessions.len(),
        1
    );
}

#[tokio::test]
async fn the_background_task_repairs_what_a_dead_writer_left() {
    let (sandbox, store, session) = new_session().await;
    session.rename("Before").await.unwrap();
    let mut feed = store.changes().await.unwrap();
    let upkeep = store.start_upkeep(Schedule::new().reconcile_every(Duration::from_millis(10)));
    for (path, sql) in [
        (
            sandbox.databases().remove(0),
            "UPDATE metadata SET value = 'After' WHERE key = 'title'",
        ),
        (
            sandbox.catalog(),
            "UPDATE sessions_v2 SET dirty_epoch = dirty_epoch + 1",
        ),
    ] {
        run_sql(&path, sql);
    }
    let event = soon(feed.next()).await.unwrap();
    assert!(matches!(event, SessionEvent::Changed(row) if row.title == "After".parse().ok()));
    upkeep.stop().await;
}

#[tokio::test]
async fn a_deleted_session_is_created_anew_and_old_handles_say_why_they_fail() {
    let (sandbox, store, session) = new_session().await;
    session
        .default_chat()
        .append_turn(turn("old"))
        .await
        .unwrap();
    session.delete().await.unwrap();
    let result = session.add_chat(NewChat::new()).await;
    assert!(matches!(result, Err(Error::SessionDeleted { .. })));
    assert!(sandbox.databases().is_empty());

    store.create_session(with_id("s")).await.unwrap();
    store.rebuild().await.unwrap();
    assert_eq!(session.conversation().await.unwrap().chats[0].turns, []);
}

#[tokio::test]
async fn excluded_sessions_and_backings_of_peers_are_not_imported() {
    let (sandbox, store, session) = new_session().await;
    let backing = Backing::of(&"claude:/peer".parse().unwrap());
    session
        .add_chat(NewChat::new().backing(backing))
        .await
        .unwrap();
    for id in ["peer", "noise"] {
        sandbox.write_session(id, &["One"]);
    }
    for uri in [session.uri(), &"claude:/noise".parse().unwrap()] {
        store.exclude(uri, "not wanted").await.unwrap();
    }
    drop((store, session));
    std::fs::remove_file(sandbox.catalog()).unwrap();
    sandbox.ok(&["rebuild"]);
    assert!(sandbox.import() == [0, 0, 0] && sandbox.rows().is_empty());

    let store = Chatalog::open(sandbox.data()).await.unwrap();
    for exclusion in store.exclusions().await.unwrap() {
        assert_eq!(exclusion.reason, "not wanted");
        store.include(&exclusion.session).await.unwrap();
    }
    assert_eq!((sandbox.import()[0], sandbox.rows().len()), (1, 2));
}

/// An agent with one conversation of so many turns, or one that cannot be reached.
struct Scripted(Option<i64>);

#[async_trait]
impl Provider for Scripted {
    fn id(&self) -> ProviderId {
        "scripted".parse().unwrap()
    }

    async fn conversations(&self) -> Result<Vec<ProviderEntry>, ProviderError> {
        Ok(vec![ProviderEntry::new(
            "c".parse()?,
            self.0.ok_or("not signed in")?,
        )])
    }

    async fn read(&self, _: &NativeId) -> Result<ProviderConversation, ProviderError> {
        let turns = (0..self.0.unwrap()).map(|n| turn(&n.to_string()));
        Ok(ProviderConversation::new(
            Timestamp::default(),
            turns.collect(),
        ))
    }
}

#[tokio::test]
async fn a_hosts_provider_is_imported_and_stays_listed_while_it_is_away() {
    let sandbox = Sandbox::new();
    for (turns, expected) in [
        (Some(1), [1, 0, 0]),
        (Some(2), [0, 1, 0]),
        (None, [0, 0, 1]),
    ] {
        let store = Chatalog::builder(sandbox.data())
            .provider(Scripted(turns))
            .open()
            .await
            .unwrap();
        let report = store.import(ImportOptions::new()).await.unwrap();
        assert_eq!(
            [report.added, report.updated, report.problems.len()],
            expected
        );
        assert_eq!(
            store.list(ListQuery::new()).await.unwrap().sessions.len(),
            1
        );
    }
}

#[tokio::test]
async fn copilot_is_one_provider_under_either_name() {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let new = NewSession::new("copilot".parse().unwrap());
    let session = store.create_session(new).await.unwrap().value;
    assert_eq!(session.uri().provider(), &ProviderId::copilot());
}

#[tokio::test]
async fn a_default_workspace_yields_to_whatever_else_is_said() {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let folder = |path: &str| path.parse::<chatalog::FolderUri>().unwrap();
    let new = || NewSession::new(ProviderId::local()).default_workspace(folder("/srv/default"));
    let found = || {
        new()
            .id("a".parse().unwrap())
            .registration(chatalog::Registration::Discovery)
    };
    for (new, expected) in [
        (new().workspace(folder("/srv/shop")), Some("/srv/shop")),
        (new().set(&chatalog::keys::WORKSPACELESS, &true), None),
        (found(), Some("/srv/default")),
        (found().workspace(folder("/srv/shop")), Some("/srv/shop")),
        (found(), Some("/srv/shop")),
    ] {
        let row = store.create_session(new).await.unwrap().value.row().await;
        assert_eq!(row.unwrap().working_directory, expected.map(folder));
    }
}

#[tokio::test]
async fn a_turn_that_forks_have_copied_counts_once_in_the_token_total() {
    let sandbox = Sandbox::new();
    let store = Chatalog::open(sandbox.data()).await.unwrap();
    let new = NewSession::new(ProviderId::local());
    let session = store.create_session(new).await.unwrap().value;
    let append = async |chat: &chatalog::ChatHandle, id, input_tokens| {
        let mut turn = Turn::exchange(TurnId::new(id), "Go", "Done.");
        turn.usage.get_or_insert_default().input_tokens = input_tokens;
        chat.append_turn(turn).await.unwrap();
    };
    let chat = session.default_chat();
    append(&chat, "t1", 100).await;
    let fork = chat.fork(None, NewChat::new()).await.unwrap().value;
    append(&chat, "t2", 20).await;
    append(&fork, "t2", 3).await;
    fork.fork(None, NewChat::new()).await.unwrap();

    let total = async |link| {
        let conversation = store.conversation(&link).await.unwrap();
        conversation.usage().input_tokens
    };
    assert_eq!(
        [total(chat.link()).await, total(fork.link()).await],
        [123, 103]
    );
}
