//! The tools' contract, over a memory store.

mod guards;
mod reading;
mod world;
mod writing;

use chatalog_domain::tools::Tool;
use chatalog_ports::Quota;
use chatalog_ports::testing::{self, MemoryStore, MockApproval, Mocks};
use serde_json::{Value, json};

use self::world::World;
use super::guards::{CHATS, MESSAGES, SESSIONS};
use super::*;
use crate::App;

const OWN: &str = "agent-host-session://claude/own";
const OTHER: &str = "agent-host-session://codex/other";

async fn document(tools: &Tools, name: &str, arguments: Value) -> Value {
    serde_json::from_str(&tools.call(name, arguments).await.unwrap()).unwrap()
}

async fn failure(tools: &Tools, name: &str, arguments: Value) -> String {
    tools.call(name, arguments).await.unwrap_err().to_string()
}

/// Tools whose ports allow no call but those that `mocks` expects.
fn bare(mocks: Mocks) -> Tools {
    asking(mocks.into_ports(), None)
}

/// The tools of `claude:/own`, which put their changes to `approval`.
fn asking(mut ports: Ports, approval: Option<MockApproval>) -> Tools {
    ports.approval = approval.map(|it| Arc::new(it) as _);
    App::new(&ports).tools(Some(OWN.parse().unwrap()))
}

/// Arguments that every tool accepts.
fn valid() -> Value {
    json!({"session": OTHER, "workspace": "/srv", "prompt": "Go", "message": "Hi", "query": "mug"})
}

#[test]
fn the_tools_come_in_order_and_four_need_approval() {
    let names = |writes| {
        bare(Mocks::default())
            .writes(writes)
            .offered()
            .map(Tool::name)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        names(Writes::Ask),
        "list_sessions get_current_session create_session create_chat send_message \
         get_session_context delete_session search_sessions"
    );
    assert_eq!(
        names(Writes::Off),
        "list_sessions get_current_session get_session_context search_sessions"
    );
}

#[tokio::test]
async fn without_approval_no_tool_changes_anything_or_uses_up_a_limit() {
    let world = World::new();
    for tool in Tool::ALL.iter().filter(|it| !it.is_read_only()) {
        let mut denying = MockApproval::new();
        (denying.expect_approve().once())
            .withf(|asked| {
                asked.call.name == tool.name()
                    && asked.chat == OWN.parse().ok()
                    && asked.call.input == Some(valid().to_string())
            })
            .return_const(Permission::Denied);
        for (tools, cause) in [
            (
                asking(world.ports(), Some(denying)),
                "the call was not approved",
            ),
            (asking(world.ports(), None), "the call was not approved"),
            (
                bare(Mocks::default()).writes(Writes::Off),
                "there is no such tool",
            ),
        ] {
            assert_eq!(
                failure(&tools, tool.name(), valid()).await,
                format!("{tool}: {cause}")
            );
        }
    }
    assert_eq!(world.counts(), [2, 2, 0]);
    for quota in [SESSIONS, CHATS, MESSAGES] {
        let quotas = world.0.storage().quotas;
        assert!(
            quotas
                .reserve(Quota { limit: 1, ..quota }, testing::now())
                .await
                .unwrap()
        );
    }
}

#[tokio::test]
async fn an_approved_call_runs_and_reading_asks_nobody() {
    let world = World::new();
    let mut approval = MockApproval::new();
    (approval.expect_approve().once()).return_const(Permission::Granted(
        chatalog_domain::Confirmation::UserAction,
    ));
    let tools = asking(world.ports(), Some(approval));
    for name in [
        "list_sessions",
        "get_current_session",
        "get_session_context",
        "send_message",
    ] {
        tools.call(name, valid()).await.unwrap();
    }
    assert_eq!(world.queue("other").len(), 1);
}

#[tokio::test]
async fn a_bad_argument_is_an_error_that_names_the_tool_and_the_field() {
    let tools = bare(Mocks::default());
    let check = async |tool: &str, field: &str, arguments: Value| {
        let message = failure(&tools, tool, arguments).await;
        assert!(
            message.starts_with(&format!("{tool}: `{field}")),
            "{field}: {message}"
        );
    };
    let with = |field: &str, value| {
        let mut arguments = valid();
        arguments[field] = value;
        arguments
    };
    for tool in Tool::ALL {
        let schema = tool.input_schema();
        for field in schema["properties"].as_object().unwrap().keys() {
            for value in [json!(null), json!(""), json!({})] {
                check(tool.name(), field, with(field, value)).await;
            }
        }
        for field in schema
            .get("required")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
        {
            let (field, mut arguments) = (field.as_str().unwrap(), valid());
            arguments.as_object_mut().unwrap().remove(field);
            check(tool.name(), field, arguments).await;
        }
        check(tool.name(), "arguments", json!([])).await;
    }
    for (tool, field, value) in [
        ("list_sessions", "status", json!(["asleep"])),
        ("list_sessions", "status", json!("idle")),
        ("list_sessions", "unread", json!("yes")),
        ("list_sessions", "createdAfter", json!("last week")),
        ("list_sessions", "limit", json!("5")),
        ("list_sessions", "cursor", json!("next")),
        ("get_session_context", "detail", json!("all")),
        ("get_session_context", "transcriptLimit", json!(0.5)),
        ("get_session_context", "before", json!(-1)),
        ("get_session_context", "session", json!("codex:/")),
        ("get_session_context", "offset", json!(5)),
        ("search_sessions", "cursor", json!("next")),
        ("search_sessions", "since", json!("yesterday")),
        ("delete_session", "session", json!("other")),
        ("create_session", "workspace", json!("relative/folder")),
        ("create_chat", "title", json!("x".repeat(1025))),
        ("send_message", "message", json!(" ")),
        (
            "send_message",
            "session",
            json!(format!("{OTHER}?chat=%ZZ")),
        ),
    ] {
        check(tool, field, with(field, value)).await;
    }
}
