//! The records of the Python program.

use std::time::Duration;

use chatalog_domain::{Timestamp, TurnState};

use crate::build::{compaction_notice, tool_output};
use crate::dialect::{ChatReader, tokens_with_cache};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

/// The prefixes of the message types that hold no conversation.
#[rustfmt::skip]
const BOOKKEEPING: [&str; 10] = [
    "Approval", "Btw", "Compaction", "Hook", "MCP", "Notification", "PlanDisplay", "Question", "Step", "ToolCallRequest",
];

/// Times are in seconds, with a fraction.
pub(super) fn time(record: &Object<'_>) -> Option<Timestamp> {
    let seconds = Duration::try_from_secs_f64(record.get("timestamp").raw().parse().ok()?).ok()?;
    i64::try_from(seconds.as_millis())
        .ok()
        .map(Timestamp::from_millis)
}

pub(super) fn message(message: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let (kind, payload) = (message.str("type"), message.object("payload"));
    match &*kind {
        "TurnBegin" | "SteerInput" => {
            let typed = out.whole_message(payload.get("user_input"));
            out.prompt(None, typed, kind == "SteerInput");
        }
        "ContentPart" => _ = out.reply(message.get("payload")),
        "ToolCall" => out.call(&payload),
        "ToolCallPart" => out
            .chat
            .extend_input(&out.last_call, &payload.str("arguments_part")),
        "ToolResult" => {
            let value = payload.object("return_value");
            let output = ["output", "message"]
                .iter()
                .map(|it| tool_output(value.get(it)))
                .find(|it| !it.is_empty());
            out.result(
                &payload.str("tool_call_id"),
                output.unwrap_or_default(),
                !value.flag("is_error"),
            );
        }
        "StatusUpdate" => {
            let names = [
                "input_other",
                "output",
                "input_cache_read",
                "input_cache_creation",
            ];
            out.usage(
                tokens_with_cache(&payload.object("token_usage"), names),
                None,
            );
        }
        // A failure leaves the same record as an interruption.
        "StepInterrupted" => out.end_running(TurnState::Cancelled),
        "TurnEnd" => out.end_running(TurnState::Complete),
        "CompactionEnd" => out.chat.notice(compaction_notice("")),
        "SubagentEvent" => return subagent_event(&payload, out),
        _ if BOOKKEEPING.iter().any(|it| kind.starts_with(it)) => {
            return Verdict::LeftOut(Rule::Status);
        }
        _ => return Verdict::Unknown,
    }
    Verdict::Unused
}

/// A subagent with an id also has a file of its own.
fn subagent_event(payload: &Object<'_>, out: &mut ChatReader) -> Verdict {
    match (
        payload.text("agent_id"),
        payload.first_text(&["parent_tool_call_id", "task_tool_call_id"]),
    ) {
        (None, Some(call)) if !out.is_subagent() => {
            let time = out.chat.now();
            out.inline_subagent(&call)
                .judge(time, |it| message(&payload.object("event"), it))
        }
        (None, _) => Verdict::Unused,
        (subagent, call) => {
            out.spawned(subagent, call);
            Verdict::LeftOut(Rule::Duplicate)
        }
    }
}
