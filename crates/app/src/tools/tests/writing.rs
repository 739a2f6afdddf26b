use chatalog_domain::tools::{LinkKind, OpenLink};
use chatalog_domain::{Approve, ItemValue, Message, MessageOrigin, QueuedMessage, TurnId};
use chatalog_ports::ChatEdit;

use super::*;

fn texts(queue: &[QueuedMessage]) -> Vec<&str> {
    queue.iter().map(|it| &*it.message.text).collect()
}

#[tokio::test]
async fn a_new_session_has_its_creator_and_is_prompted_in_its_default_chat() {
    for (arguments, provider) in [
        (json!({"workspace": "/srv/shop", "prompt": "Go"}), "claude"),
        (
            json!({"workspace": "file:///srv/shop", "prompt": "Go", "provider": "codex"}),
            "codex",
        ),
    ] {
        let world = World::new();
        let running = QueuedMessage::new(TurnId::new("t"), Message::user("Delegate"), Approve::All);
        world
            .0
            .edit("x", ChatEdit::put(running.to_item([None, None]).unwrap()));
        let tools = world
            .tools(&*format!("{OWN}?chat=x"))
            .default_provider(ProviderId::local());
        let result = tools.call("create_session", arguments).await.unwrap();

        let mut sessions = world.0.sessions().into_iter();
        let record = sessions.find(|it| !it.envelope.external).unwrap();
        let (uri, payload) = (&record.envelope.session, record.project().0);
        assert!(
            result.contains(&format!("({})", uri.link())) && !result.contains(&uri.to_string())
        );
        assert_eq!(uri.provider().as_str(), provider);
        assert_eq!(
            json!(payload.working_directories),
            json!(["file:///srv/shop"])
        );
        assert_eq!(
            json!(payload.created_by),
            json!({"session": "claude:/own", "chat": "x", "turnId": "t"})
        );
        let first = &world.queue(record.default_chat.entry.storage.as_str())[0];
        assert_eq!(first.message, Message::new(MessageOrigin::Agent, "Go"));
        assert_eq!((first.hops, first.approve), (1, Approve::Ask));
    }
}

#[tokio::test]
async fn without_a_caller_or_an_agent_nothing_is_created() {
    let world = World::new();
    world.0.add(&testing::record("local:/notes", "Notes"));
    let start = json!({"workspace": "/srv", "prompt": "Go"});
    for (tools, name, arguments, cause) in [
        (
            world.tools(None),
            "create_session",
            start.clone(),
            "`provider`: it is required",
        ),
        (
            world.tools(None).default_provider(ProviderId::local()),
            "create_session",
            start.clone(),
            "`provider`: no agent",
        ),
        (
            world.tools(None),
            "create_chat",
            start,
            "`session`: it is required",
        ),
        (
            world.tools(OWN),
            "create_chat",
            json!({"prompt": "Go", "session": "codex:/none"}),
            "no session",
        ),
        (
            world.tools(OWN),
            "create_chat",
            json!({"prompt": "Go", "session": "local:/notes"}),
            "no agent",
        ),
    ] {
        let message = failure(&tools, name, arguments).await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(world.counts(), [3, 2, 0]);
}

#[tokio::test]
async fn a_new_chat_is_titled_prompted_and_linked_in_the_given_session_or_the_current_one() {
    for (arguments, session) in [
        (json!({"prompt": "Go", "title": "Review"}), "claude:/own"),
        (
            json!({"prompt": "Go", "title": "Review", "session": OTHER}),
            "codex:/other",
        ),
    ] {
        let world = World::new();
        let result = world
            .tools(OWN)
            .call("create_chat", arguments)
            .await
            .unwrap();
        let sessions = world.0.sessions();
        let added = sessions.iter().find_map(|it| it.chats.entries.get(1));
        let chat = world.0.chat(added.unwrap().storage.as_str()).record;
        let opened = OpenLink::in_result(&result).unwrap();
        assert_eq!(
            json!([chat.session, chat.title]),
            json!([session, "Review"])
        );
        assert_eq!(
            (opened.link, opened.kind),
            (chat.session.link().with_chat(chat.entry.id), LinkKind::Chat)
        );
        assert_eq!(texts(&world.queue(chat.entry.storage.as_str())), ["Go"]);
    }
}

#[tokio::test]
async fn messages_reach_the_chat_that_is_named_and_queue_in_order() {
    let world = World::new();
    let (peer, own_peer) = (format!("{OTHER}?chat=y"), format!("{OWN}?chat=x"));
    for (session, message, link, is_queued) in [
        ("codex:/other", "First", OTHER, false),
        (OTHER, "Second", OTHER, true),
        ("oth", "Third", OTHER, true),
        (&peer, "Peer", &peer, false),
        (&own_peer, "Neighbour", &own_peer, false),
    ] {
        let arguments = json!({"session": session, "message": message});
        let result = world
            .idle_tools(OWN)
            .call("send_message", arguments)
            .await
            .unwrap();
        assert_eq!(OpenLink::in_result(&result).unwrap().link.to_string(), link);
        assert_eq!(result.contains("queued"), is_queued);
    }
    assert_eq!(texts(&world.queue("other")), ["First", "Second", "Third"]);
    assert_eq!(texts(&world.queue("y")), ["Peer"]);
    assert_eq!(texts(&world.queue("x")), ["Neighbour"]);
    assert_eq!(world.counts(), [2, 2, 5], "a tool never writes a turn");
}

#[tokio::test]
async fn the_calling_chat_and_unknown_ones_get_no_message() {
    let (world, peer) = (World::new(), format!("{OWN}?chat=x"));
    for (caller, session, cause) in [
        (OWN, "claude:/own", "calling chat"),
        (OWN, &format!("{OWN}?chat=default&turn=1"), "calling chat"),
        (&peer, &peer, "calling chat"),
        (OWN, "codex:/none", "no session"),
        (OWN, &format!("{OTHER}?chat=z"), "no chat"),
    ] {
        let arguments = json!({"session": session, "message": "Hi"});
        assert!(
            failure(&world.tools(caller), "send_message", arguments)
                .await
                .contains(cause)
        );
    }
    assert_eq!(world.counts(), [2, 2, 0]);
}

#[tokio::test]
async fn a_session_is_deleted_by_its_uri_or_its_link() {
    for session in ["codex:/other", OTHER] {
        let world = World::new();
        let tools = world.tools(OWN);
        let result = tools
            .call("delete_session", json!({"session": session}))
            .await;
        assert_eq!(result.unwrap(), "Deleted the session codex:/other.");
        assert_eq!(world.0.sessions().len(), 1);
    }
}

#[tokio::test]
async fn the_current_session_a_chat_link_and_an_unknown_session_are_not_deleted() {
    let tools = World::new().tools(&*format!("{OWN}?chat=x"));
    for (session, cause) in [
        ("claude:/own", "current session"),
        (OWN, "current session"),
        (&format!("{OTHER}?chat=y"), "one chat"),
        ("codex:/none", "no session"),
    ] {
        assert!(
            failure(&tools, "delete_session", json!({"session": session}))
                .await
                .contains(cause)
        );
    }
}
