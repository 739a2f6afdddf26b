//! What only a failing port can show. The suites run whole turns on real stores and processes.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chatalog_domain::stream::{EventKind, Fact, Outcome};
use chatalog_domain::{
    Activity, Approve, ItemValue, ListQuery, Message, QueuedMessage, SessionRecord, Timestamp,
    TurnId,
};
use chatalog_ports::testing::{
    self, MockAgent, MockAgentRuntime, MockSessionWriter, MockWorkers, Mocks, failure,
};
use chatalog_ports::{
    AgentError, AgentErrorKind, AgentOutput, Claim, Clock, Epoch, PayloadOutcome, StoredChat,
};

use super::*;
use crate::store::ChatRef;
use crate::{App, ChatHandle, Error, Handles};

/// Whatever was fed is overdue by the next event, yet nothing happens that was not asked for: of
/// all pauses, only that before a retry ends.
#[derive(Default)]
struct Stepping(AtomicI64);

#[async_trait::async_trait]
impl Clock for Stepping {
    fn now(&self) -> Timestamp {
        let elapsed = self.0.fetch_add(1000, Ordering::Relaxed);
        Timestamp::from_millis(testing::now().as_millis() + elapsed)
    }

    async fn sleep(&self, pause: Duration) {
        if pause != recording::LAST_RETRIES.1 {
            pending::<()>().await;
        }
    }
}

fn record(activity: Activity) -> SessionRecord {
    let mut record = testing::record("claude:/a", "Title");
    record.default_chat.activity = activity;
    record
}

/// A session without turns, which can be read.
fn mocks(activity: Activity) -> Mocks {
    let (mut mocks, session) = (Mocks::default(), move || record(activity));
    (mocks.catalog.expect_entry()).returning(move |_| Ok(Some(testing::entry(&session()))));
    mocks.expect_no_dirty_rows();
    (mocks.catalog.expect_page()).returning(move |_| Ok(vec![testing::entry(&session())]));
    (mocks.membership.expect_chats()).returning(move |_| Ok(session().chats));
    (mocks.sessions.expect_read())
        .returning(move |_| Ok((session(), testing::receipt(&session()))));
    (mocks.chats.expect_position()).returning(|_, _| Ok(None));
    mocks.chats.expect_read().returning(move |_, _| {
        let (record, turns) = (session().default_chat, Vec::new());
        Ok(StoredChat { record, turns })
    });
    mocks
}

/// Lets the chat be leased and written. Returns the turns of each commit, of which the
/// first `failures` fail.
fn writable(mocks: &mut Mocks, failures: usize) -> Arc<Mutex<Vec<String>>> {
    let commits = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&commits);
    mocks.sessions.expect_lock().returning(move |_, _| {
        let (mut writer, log) = (MockSessionWriter::new(), Arc::clone(&log));
        writer.expect_acknowledge().returning(|| Ok(()));
        writer.expect_commit().returning(|_| Ok(()));
        writer.expect_prepare().returning(move |edit| {
            lock(&log).push(format!("{:?}", edit.turns));
            if lock(&log).len() > failures {
                Ok(chatalog_domain::Totals::default())
            } else {
                Err(failure())
            }
        });
        Ok(testing::locked(record(Activity::Idle), writer))
    });
    let entry = testing::entry(&record(Activity::Idle));
    (mocks.catalog.expect_raise_epoch()).returning(move |_| Ok(Some((Epoch(1), entry.clone()))));
    (mocks.catalog.expect_store_payload()).returning(|_, _| Ok(PayloadOutcome::Applied));
    (mocks.leases.expect_take()).returning(|_, _| Ok(Some(Box::new(()))));
    (mocks.tasks.expect_spawn()).returning(|task| drop(tokio::spawn(task)));
    commits
}

fn handles(mocks: Mocks) -> Arc<Handles> {
    let mut ports = mocks.into_ports();
    ports.clock = Arc::new(Stepping::default());
    App::new(&ports).handles
}

fn chat(mocks: Mocks) -> ChatHandle {
    handles(mocks).chat(&record(Activity::Idle).envelope.session.link())
}

/// The queue service, and a recording of the session's default chat.
async fn running(mocks: Mocks) -> (Arc<Queue>, Feed) {
    let (handles, default) = (handles(mocks), record(Activity::Idle).default_chat);
    let chat = ChatRef::new(&default.session, &default.entry.id);
    (
        handles.queue.clone(),
        handles.recorder.record(&chat).await.unwrap(),
    )
}

#[tokio::test]
async fn a_row_is_running_only_while_its_lease_is_held_even_if_it_cannot_be_mended() {
    for (is_held, listed) in [(true, Activity::InputNeeded), (false, Activity::Error)] {
        let mut mocks = mocks(Activity::InputNeeded);
        (mocks.leases.expect_is_held()).returning(move |_, _| Ok(is_held));
        (mocks.sessions.expect_lock()).returning(|_, _| Err(failure()));
        let page = handles(mocks).listing.list(ListQuery::new()).await;
        assert_eq!(page.unwrap().sessions[0].status.activity, listed);
    }
}

#[tokio::test]
async fn a_chat_whose_next_holder_has_the_lock_is_not_given_as_dead() {
    let mut mocks = mocks(Activity::InProgress);
    let mut between_holders = [false].into_iter();
    (mocks.leases.expect_is_held())
        .returning(move |_, _| Ok(between_holders.next().unwrap_or(true)));
    (mocks.sessions.expect_lock()).returning(|_, _| Err(failure()));
    let read = chat(mocks).read().await.unwrap();
    assert_eq!(read.activity, Activity::InProgress);
}

#[tokio::test]
async fn what_a_failed_save_held_is_in_the_next_one() {
    let mut mocks = mocks(Activity::Idle);
    let commits = writable(&mut mocks, 1);
    let mut recording = chat(mocks).record().await.unwrap();
    recording.feed(EventKind::prompt("Count")).await.unwrap();
    let fed = recording.feed(EventKind::TextDelta("one".into())).await;
    assert!(matches!(fed, Err(Error::Store(_))));
    recording
        .feed(EventKind::TextDelta(" two".into()))
        .await
        .unwrap();
    assert!(lock(&commits)[1].contains("one two"));
}

#[tokio::test]
async fn a_turn_outlasts_failing_saves_and_the_last_is_tried_again() {
    let (mut mocks, mut agent) = (mocks(Activity::Idle), MockAgent::new());
    // One for each piece of text, and the first two tries at the end.
    let commits = writable(&mut mocks, 4);
    let text = |text: &str| AgentOutput::Event(EventKind::TextDelta(text.into()).into());
    let mut output = [
        text("one"),
        text(" two"),
        AgentOutput::Ended(Outcome::Complete),
    ]
    .into_iter();
    agent.expect_is_gone().return_const(false);
    agent.expect_prompt().return_const(());
    agent
        .expect_next()
        .returning(move || output.next().unwrap());

    let (queue, mut recording) = running(mocks).await;
    recording
        .feed(EventKind::prompt("Count").into())
        .await
        .unwrap();
    let entry = QueuedMessage::new(TurnId::new("t"), Message::user("Count"), Approve::All);
    let outcome = queue
        .run_turn(&mut recording, &mut Some(Box::new(agent)), &entry)
        .await;
    assert_eq!(outcome.unwrap(), Outcome::Complete);
    recording.finish().await.unwrap();
    assert!(lock(&commits)[4].contains("one two"));
}

#[tokio::test]
async fn an_agent_that_exited_between_turns_is_replaced() {
    let (mut mocks, mut gone) = (mocks(Activity::Idle), MockAgent::new());
    writable(&mut mocks, 0);
    gone.expect_is_gone().return_const(true);
    gone.expect_close().once().return_const(());
    let refusal = AgentError::new(AgentErrorKind::NotInstalled, "the second start");
    let runtime = mocks.agents.insert(MockAgentRuntime::new());
    let error = refusal.clone();
    (runtime.expect_start().once()).return_once(|_| Err(error));

    let (queue, mut recording) = running(mocks).await;
    let entry = QueuedMessage::new(TurnId::new("t"), Message::user("Next"), Approve::All);
    let outcome = queue
        .run_turn(&mut recording, &mut Some(Box::new(gone)), &entry)
        .await;
    assert_eq!(outcome.unwrap(), Outcome::Failed(refusal.into()));
}

#[tokio::test]
async fn no_agent_hears_of_a_message_whose_start_was_not_stored() {
    let mut mocks = mocks(Activity::Idle);
    let commits = writable(&mut mocks, usize::MAX);
    let queued = QueuedMessage::new(TurnId::new("t"), Message::user("Hello"), Approve::All);
    let json = queued.to_item([None, None]).unwrap().json;
    (mocks.chats.expect_items()).returning(move |_, _| Ok(vec![json.clone()]));
    let agents = mocks.agents.insert(MockAgentRuntime::new());
    agents.expect_check().return_const(Ok(()));
    agents.expect_start().never();

    let result = chat(mocks).run_queue().await;
    assert!(matches!(result, Err(Error::Store(_))));
    assert!(lock(&commits)[0].contains("Hello"));
}

#[tokio::test]
async fn a_missing_agent_queues_nothing() {
    let mut mocks = mocks(Activity::Idle);
    let missing = AgentError::new(AgentErrorKind::NotInstalled, "install it");
    (mocks.agents.insert(MockAgentRuntime::new()).expect_check()).return_const(Err(missing));
    mocks.chats.expect_write().never();
    let result = chat(mocks).send("Hello").await;
    assert!(matches!(result, Err(Error::Agent(_))));
}

#[tokio::test]
async fn a_message_to_a_busy_chat_is_stored_before_a_worker_starts_and_touches_no_turn() {
    let (mut mocks, mut order) = (mocks(Activity::InProgress), mockall::Sequence::new());
    (mocks.leases.expect_is_held()).returning(|_, claim| Ok(claim == Claim::Holder));
    (mocks.agents.insert(MockAgentRuntime::new()).expect_check()).return_const(Ok(()));
    (mocks.chats.expect_write().once().in_sequence(&mut order))
        .withf(|_, record, edit| record.is_none() && edit.turns.is_empty() && edit.put.len() == 1)
        .returning(|_, _, _| Ok(()));
    let workers = mocks.workers.insert(MockWorkers::new());
    (workers.expect_start().once().in_sequence(&mut order)).return_const(Ok(()));
    assert!(chat(mocks).send("Hello").await.unwrap().queued);
}

#[tokio::test]
async fn a_queued_message_is_run_here_if_no_worker_can_be_started() {
    let mut mocks = mocks(Activity::InProgress);
    (mocks.leases.expect_is_held()).returning(|_, claim| Ok(claim == Claim::Holder));
    (mocks.agents.insert(MockAgentRuntime::new()).expect_check()).return_const(Ok(()));
    mocks.chats.expect_write().returning(|_, _, _| Ok(()));
    let failed = AgentError::new(AgentErrorKind::Failed, "no such program");
    (mocks.workers.insert(MockWorkers::new()).expect_start()).return_const(Err(failed));
    mocks.tasks.expect_spawn().once().return_const(());
    assert!(chat(mocks).send("Hello").await.unwrap().queued);
}

#[tokio::test]
async fn a_providers_alias_revives_no_deleted_session_and_takes_a_handoff() {
    let handles = App::new(&testing::MemoryStore::default().ports()).handles;
    let (alias, id) = (|| "copilot".parse().unwrap(), || "a".parse().unwrap());
    let new = crate::NewSession::new(alias()).id(id());
    let deleted = handles.create_session(new).await.unwrap().value;
    deleted.delete().await.unwrap();

    let opening = [EventKind::Fact(Fact::Backing(id())).into()];
    let recording = handles.record_session(alias(), &opening).await.unwrap();
    assert_ne!(recording.chat().session().uri(), deleted.uri());

    let (chat, to) = (recording.chat(), alias());
    let command = chat.handoff_command(&to, "/brief/brief.md".as_ref()).await;
    assert_eq!(command.unwrap().program, "copilot");
}
