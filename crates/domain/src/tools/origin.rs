//! Identifying the conversation that calls a tool.

use serde_json::Value;

use super::Tool;
use crate::{NativeId, ProviderId, ToolCall, ToolCallId, Turn};

/// Where a tool call comes from, as reported by the client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallOrigin {
    /// The agent that calls.
    pub provider: ProviderId,
    /// The conversation that the request itself names.
    pub conversation: Option<NativeId>,
    /// The conversation for which the client started the server. The user may have switched
    /// conversations since.
    pub initial_conversation: Option<NativeId>,
    /// The id that the call has in the agent's transcript.
    pub call: Option<ToolCallId>,
}

impl CallOrigin {
    /// Whether `turn` is waiting for this call. Matches by call id if known, and otherwise by tool
    /// and arguments.
    pub fn is_awaited_by(&self, turn: &Turn, tool: Tool, arguments: &Value) -> bool {
        turn.tool_calls().any(|call| match &self.call {
            // Ignore the status: a call that has waited long for approval appears cancelled.
            Some(id) => call.tool_call_id == *id,
            None => {
                call.is_running()
                    && call.tool_name.ends_with(tool.name())
                    && has_arguments(call, arguments)
            }
        })
    }
}

/// Tests for a subset, because a transcript can have arguments that the client did not pass on.
fn has_arguments(call: &ToolCall, arguments: &Value) -> bool {
    let input = call.tool_input.as_deref().unwrap_or_default();
    let recorded: Value = serde_json::from_str(input).unwrap_or_default();
    let mut passed = arguments.as_object().into_iter().flatten();
    passed.all(|(name, value)| recorded.get(name) == Some(value))
}
