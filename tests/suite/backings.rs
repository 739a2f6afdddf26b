//! An imported session whose conversation turns out to be behind another session's chat.

use chatalog::stream::{EventKind, Fact};
use chatalog::{Backing, ChatHandle, Chatalog, Error, Message, NewChat, NewSession, ProviderId};
use chatalog_domain::{Approve, QueuedMessage, TurnId};

use crate::sandbox::{Sandbox, items};

/// The imported `claude:/a`, which has a subagent, and a chat of the host's own.
struct Pair {
    sandbox: Sandbox,
    store: Chatalog,
    imported: ChatHandle,
    own: ChatHandle,
}

impl Pair {
    async fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write_session("a", &["One"]);
        sandbox.write_subagent("a");
        sandbox.import();
        let store = Chatalog::open(sandbox.data()).await.unwrap();
        let own = store.create_session(NewSession::new(ProviderId::claude()));
        Self {
            own: own.await.unwrap().value.default_chat(),
            imported: store.session(&"claude:/a".parse().unwrap()).default_chat(),
            sandbox,
            store,
        }
    }

    /// As a worker does that is killed before it starts.
    fn leave_a_message_waiting(&self) {
        let message = QueuedMessage::new(TurnId::new("t"), Message::user("Next"), Approve::None);
        let json = serde_json::to_string(&message).unwrap();
        for path in self.sandbox.databases() {
            let sql = "INSERT INTO items (kind, name, json) VALUES ('queuedMessage', 't', ?)";
            let database = rusqlite::Connection::open(path).unwrap();
            database.execute(sql, [&json]).unwrap();
        }
    }

    /// Names the imported conversation as that of the host's chat, which merges the two sessions.
    async fn set_backing(&self) -> chatalog::Result<()> {
        let backing = Backing::of(self.imported.session().uri());
        self.own.set_backing(backing).await.map(drop)
    }
}

#[tokio::test]
async fn a_chat_keeps_its_own_items_and_gains_the_others() {
    let pair = Pair::new().await;
    for (chat, text) in [(&pair.imported, "theirs"), (&pair.own, "ours")] {
        chat.set_draft(Some(&Message::user(text))).await.unwrap();
        for name in ["both", text] {
            chat.attach(name, "text/plain", text.into()).await.unwrap();
        }
    }
    pair.set_backing().await.unwrap();
    assert_eq!(pair.own.draft().await.unwrap().unwrap().text, "ours");
    for (name, text) in [("both", "ours"), ("ours", "ours"), ("theirs", "theirs")] {
        assert_eq!(pair.own.attachment(name).await.unwrap(), Some(text.into()));
    }
}

#[tokio::test]
async fn a_session_with_a_running_peer_or_a_waiting_message_is_left_alone() {
    let pair = Pair::new().await;
    let peer = pair.imported.session().add_chat(NewChat::new()).await;
    let recording = peer.unwrap().value.record().await.unwrap();
    assert!(matches!(
        pair.set_backing().await,
        Err(Error::ChatBusy { .. })
    ));
    recording.finish().await.unwrap();

    pair.leave_a_message_waiting();
    assert!(matches!(
        pair.set_backing().await,
        Err(Error::ChatBusy { .. })
    ));
    assert_eq!(pair.imported.queue().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_removed_subagent_stays_removed() {
    let pair = Pair::new().await;
    (pair.sandbox).ok(&["chat", "remove", "claude:/a", "--chat", "subagent/x"]);
    pair.set_backing().await.unwrap();
    pair.sandbox.write_session("a", &["One", "Two"]);
    pair.sandbox.import();
    let sessions = pair.sandbox.everything();
    assert_eq!((sessions.len(), items(&sessions[0]["chats"]).len()), (1, 1));
    assert_eq!(pair.own.read().await.unwrap().turns.len(), 2);
    pair.sandbox.assert_healthy();
}

#[tokio::test]
async fn a_recording_joins_its_conversation_though_a_fact_was_refused() {
    let pair = Pair::new().await;
    let recording = pair.store.record_session(ProviderId::claude(), &[]);
    let mut recording = recording.await.unwrap();
    for event in [
        EventKind::prompt("Two"),
        EventKind::Fact(Fact::WorkingDirectory("not absolute".into())),
        EventKind::Fact(Fact::Backing("a".parse().unwrap())),
        EventKind::Idle,
    ] {
        recording.feed(event).await.unwrap();
    }
    assert!(matches!(recording.finish().await, Err(Error::Invalid(_))));
    assert_eq!(pair.imported.read().await.unwrap().turns.len(), 2);
    assert_eq!(pair.sandbox.rows().len(), 2);
}
