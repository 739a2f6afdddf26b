//! Listing, opening and deleting sessions, and the `chatalog/*` methods.

use serde_json::{Value, json};

use super::{Peer, ROOT, Server};
use crate::sandbox::{Sandbox, items};

#[tokio::test(flavor = "multi_thread")]
async fn every_recorded_session_and_subagent_opens_in_the_official_types() {
    let sandbox = Sandbox::with_recordings();
    sandbox.import();
    sandbox.ok(&["create", "--provider", "own"]);
    let server = Server::start(&sandbox, &[]);
    let mut peer = Peer::connect(&server.url, "a").await;
    let root = peer.initialize("1.0.0").await;

    let list = peer.call("listSessions", ROOT, json!({})).await.unwrap();
    assert_eq!(items(&list["items"]).len(), sandbox.rows().len());
    let mut subagents = 0;
    for summary in items(&list["items"]) {
        assert!(
            items(&root["agents"])
                .iter()
                .any(|it| it["provider"] == summary["provider"]),
            "{summary}"
        );
        let session = summary["resource"].as_str().unwrap();
        peer.subscribe(session, json!({})).await;
        for chat in peer.sessions[session].chats.clone() {
            peer.subscribe(&chat.resource, json!({})).await;
            let state = &peer.chats[&chat.resource];
            assert!(!format!("{state:?}").contains("Unknown("), "{state:#?}");
            peer.assert_as_stored(&sandbox, &chat.resource);

            // The editor looks for a subagent under the id of its call.
            if let Some(call) = json!(chat.origin)["toolCallId"]
                .as_str()
                .filter(|it| !it.contains(['/', '%']))
            {
                let alias = format!("{}/{call}", chat.resource.rsplit_once('/').unwrap().0);
                peer.subscribe(&alias, json!({})).await;
                assert_eq!(json!(peer.chats[&alias].origin), json!(chat.origin));
                subagents += 1;
            }
        }
    }
    assert!(subagents > 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn sessions_are_created_once_and_disposed_for_good() {
    let sandbox = Sandbox::with_imported("s", &["One"]);
    let server = Server::start(&sandbox, &[]);
    let mut peer = server.join("a").await;
    for (session, params, expected) in [
        (
            "ahp-session:/spare",
            json!({"provider": "claude"}),
            Ok(Value::Null),
        ),
        ("claude:/spare", json!({}), Err(-32003)),
        ("claude:/s", json!({}), Err(-32003)),
        ("ahp-session:/s", json!({"provider": "codex"}), Err(-32003)),
        ("nobody:/new", json!({}), Err(-32002)),
        ("claude:/new", json!({"provider": "codex"}), Err(-32602)),
    ] {
        assert_eq!(
            peer.call("createSession", session, params).await,
            expected,
            "{session}"
        );
    }
    for session in ["ahp-session:/spare", "ahp-session:/s"] {
        peer.open(session).await;
        peer.call("disposeSession", session, json!({}))
            .await
            .unwrap();
        assert_eq!(
            peer.call("subscribe", session, json!({})).await,
            Err(-32001)
        );
    }
    peer.hears("removed claude:/s").await;
    assert_eq!(
        peer.call("createSession", "claude:/s", json!({})).await,
        Err(-32003)
    );
    assert!(sandbox.rows().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn our_own_methods_search_filter_set_metadata_and_call_tools() {
    let sandbox = Sandbox::with_imported("s", &["Fix the basket"]);
    let server = Server::start(&sandbox, &[]);
    let peer = server.join("a").await;
    let call = async |method: &str, channel, params| {
        peer.call(&format!("chatalog/{method}"), channel, params)
            .await
    };

    let found = call("search", ROOT, json!({"text": "basket"}))
        .await
        .unwrap();
    assert_eq!(found["sessions"][0]["session"], "claude:/s");
    for (provider, count) in [("claude", 1), ("codex", 0)] {
        let page = call("listSessions", ROOT, json!({"providers": [provider]}))
            .await
            .unwrap();
        assert_eq!(items(&page["sessions"]).len(), count);
    }
    call(
        "setMetadata",
        "claude:/s",
        json!({"values": {"ticket": "42", "absent": null}}),
    )
    .await
    .unwrap();
    let metadata = call("getMetadata", "claude:/s", json!({})).await.unwrap();
    assert!(
        items(&metadata["metadata"])
            .iter()
            .any(|it| it["key"] == "ticket" && it["value"] == "42")
    );

    assert_eq!(
        items(&call("listTools", ROOT, json!({})).await.unwrap()["tools"]).len(),
        8
    );
    let read = json!({"name": "get_session_context", "arguments": {"session": "claude:/s"}});
    assert!(
        call("callTool", ROOT, read).await.unwrap()["text"]
            .as_str()
            .unwrap()
            .contains("basket")
    );
    assert_eq!(
        call("callTool", ROOT, json!({"name": "get_session_context"}))
            .await
            .unwrap()["isError"],
        true
    );
    assert_eq!(
        call("callTool", ROOT, json!({"name": "nothing"})).await,
        Err(-32602)
    );
}
