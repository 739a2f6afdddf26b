use chatalog_domain::tools::OpenLink;
use chatalog_domain::{ItemValue, MessageOrigin, QueuedMessage, keys};
use chatalog_ports::ChatEdit;

use super::*;
use crate::tools::guards::{AGENT_MESSAGES, HOPS};

fn refusal(result: Result<String, ToolError>) -> Option<Refusal> {
    match result.err()?.kind() {
        ToolErrorKind::Refused(refusal) => Some(*refusal),
        other => panic!("{other}"),
    }
}

/// Lets each new agent, in a process of its own, call `tool` in turn. Returns how many could.
async fn chain(world: &World, tool: &str) -> (u32, Option<Refusal>) {
    let mut caller = OWN.to_owned();
    for length in 0..100 {
        match world.tools(&*caller).call(tool, valid()).await {
            Ok(result) => caller = OpenLink::in_result(&result).unwrap().link.to_string(),
            refused => return (length, refusal(refused)),
        }
    }
    panic!("it never ends");
}

#[tokio::test]
async fn spawn_depth_is_stored_and_ends_at_three() {
    let world = World::new();
    assert_eq!(
        chain(&world, "create_session").await,
        (3, Some(Refusal::TooDeep))
    );
    let sessions = world.0.sessions();
    let depths = sessions
        .iter()
        .filter_map(|it| it.metadata.get(&keys::SPAWN_DEPTH));
    assert_eq!(depths.collect::<Vec<_>>(), [1, 2, 3]);
}

#[tokio::test]
async fn chats_have_no_depth_but_their_chain_ends_too() {
    assert_eq!(
        chain(&World::new(), "create_chat").await,
        (HOPS, Some(Refusal::Loop))
    );
}

#[tokio::test]
async fn two_chats_stop_messaging_each_other_until_a_person_speaks() {
    let world = World::new();
    let send = async |from, (to, storage)| {
        let sent = world
            .tools(from)
            .call("send_message", json!({"session": to, "message": "Hi"}))
            .await;
        // The turn is over before its chat answers, so no count of hops is left.
        for message in world.queue(storage) {
            world.0.edit(
                storage,
                ChatEdit::remove(QueuedMessage::key(message.id.as_str())),
            );
            world.add_turns(storage, 1, MessageOrigin::Agent);
        }
        refusal(sent)
    };
    for _ in 0..AGENT_MESSAGES {
        assert_eq!(send(OWN, (OTHER, "other")).await, None);
        assert_eq!(send(OTHER, (OWN, "own")).await, None);
    }
    assert_eq!(send(OWN, (OTHER, "other")).await, Some(Refusal::Loop));
    assert_eq!(send(OTHER, (OWN, "own")).await, Some(Refusal::Loop));
    world.add_turns("own", 1, MessageOrigin::User);
    assert_eq!(send(OWN, (OTHER, "other")).await, None);
}

#[tokio::test]
async fn all_callers_in_all_processes_share_the_limits() {
    for (tool, allowed) in [
        ("create_session", 25),
        ("create_chat", 25),
        ("send_message", 50),
    ] {
        let world = World::new();
        for _ in 0..allowed {
            world.tools(OWN).call(tool, valid()).await.unwrap();
        }
        let another = world.tools(&*format!("{OWN}?chat=x"));
        let refused = refusal(another.call(tool, valid()).await);
        assert!(matches!(refused, Some(Refusal::FanOut { limit, .. }) if limit == allowed));
    }
}

#[tokio::test]
async fn nobody_is_asked_to_approve_a_call_that_cannot_run() {
    let world = World::new();
    let quotas = world.0.storage().quotas;
    while quotas.reserve(SESSIONS, testing::now()).await.unwrap() {}
    for (caller, tool, session, cause) in [
        (Some(OWN), "delete_session", OWN, "cannot delete itself"),
        (Some(OWN), "delete_session", "codex:/none", "no session"),
        (None, "delete_session", OTHER, "is running"),
        (Some(OWN), "send_message", OWN, "cannot message itself"),
        (Some(OWN), "send_message", "codex:/none", "no session"),
        (Some(OWN), "create_chat", "codex:/none", "no session"),
        (Some(OWN), "create_session", OWN, "limit of 25"),
    ] {
        let (mut ports, mut arguments) = (world.ports(), valid());
        let mut approval = MockApproval::new();
        approval.expect_approve().never();
        ports.approval = Some(Arc::new(approval));
        arguments["session"] = json!(session);
        let tools = App::new(&ports).tools(caller.map(|it| it.parse().unwrap()));
        let message = failure(&tools, tool, arguments).await;
        assert!(message.contains(cause), "{message}");
    }
}
