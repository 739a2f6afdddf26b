//! Hosts without Tokio.

use std::path::Path;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use chatalog::blocking::{AgentTurn, Chatalog};
use chatalog::stream::{EventKind, Permission, ToolRequest};
use chatalog::{AgentFailure, ChatEvent, Confirmation, Error, NewSession};
use serde_json::json;

use super::{call, mine};
use crate::sandbox::{Sandbox, files};

#[test]
fn a_blocking_host_runs_its_agent_and_its_approval_handler() {
    let agent = |turn: AgentTurn| -> Result<(), AgentFailure> {
        assert!(turn.ask(ToolRequest::new(call("c"), "task"))?);
        let child = |turn: AgentTurn| {
            Ok(turn.emit(EventKind::Text(
                turn.tools().call("get_current_session", json!({}))?,
            ))?)
        };
        let reply = turn
            .start_subagent(&call("c"), "Child", "Look", child)?
            .wait()?
            .reply();
        Ok(turn.emit(EventKind::Text(reply))?)
    };
    let sandbox = Sandbox::new();
    let builder = Chatalog::builder(sandbox.data()).blocking_agent(mine(), agent);
    let store = builder
        .blocking_approval(|_| Permission::Granted(Confirmation::UserAction))
        .open_blocking()
        .unwrap();
    let session = store.create_session(NewSession::new(mine())).unwrap().value;
    let mut events = session.default_chat().subscribe().unwrap();
    assert!(matches!(events.recv(), Ok(ChatEvent::Snapshot(_))));
    assert_eq!(events.recv_timeout(Duration::from_millis(1)).unwrap(), None);

    let turn = session.default_chat().send("Go").unwrap().wait().unwrap();
    assert!(
        turn.reply().contains(&session.uri().to_string()),
        "{turn:?}"
    );
    while !matches!(events.recv().unwrap(), ChatEvent::Action(it) if it.ends_turn()) {}
    store.close().unwrap();
}

#[test]
fn each_api_refuses_the_other_ones_context() {
    let sandbox = Sandbox::new();
    let opened = pin!(chatalog::Chatalog::open(sandbox.data()))
        .poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(opened, Poll::Ready(Err(Error::NoRuntime))));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    assert!(matches!(
        runtime.block_on(async { Chatalog::open(sandbox.data()) }),
        Err(Error::InsideRuntime)
    ));
}

#[test]
fn every_async_method_of_a_handle_has_a_blocking_form() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates");
    let text = |path| {
        String::from_utf8(files(&crates.join(path)).into_values().flatten().collect()).unwrap()
    };
    let blocking = text("chatalog/src/blocking");
    let sources = text("app/src/handles") + include_str!("../../../crates/chatalog/src/store.rs");
    let names = sources
        .split("pub async fn ")
        .skip(1)
        .filter_map(|it| it.split(['(', '<']).next());
    let lacks = |name: &&str| {
        ["(", "<"]
            .iter()
            .all(|end| !blocking.contains(&format!("fn {name}{end}")))
    };
    assert_eq!(
        names.filter(lacks).collect::<Vec<_>>(),
        ["set_flags", "save_recordings", "outlines"],
        "only `close` and the server call those"
    );
}
