//! What each client says about the conversation that calls.

use chatalog_domain::tools::CallOrigin;
use chatalog_domain::{ProviderId, ToolCallId};
use serde_json::Value;

/// Each client by a word of its name, with its provider and the variable in which it names the
/// conversation that it starts a server for.
const CLIENTS: [(&str, &str, Option<&str>); 5] = [
    ("claude-code", "claude", Some("CLAUDE_CODE_SESSION_ID")),
    ("codex", "codex", None),
    ("copilot", "copilot", Some("COPILOT_AGENT_SESSION_ID")),
    ("gemini", "gemini", None),
    ("opencode", "opencode", None),
];

/// Where Codex puts its conversation in `_meta`. For a subagent, the session is its parent's
/// thread, so that comes first.
const CODEX_CONVERSATION: [&str; 3] = [
    "/sessionId",
    "/x-codex-turn-metadata/session_id",
    "/threadId",
];

/// The origin of a request with this `_meta`. `None` if the client is no known agent.
///
/// Only the client's own variable is read: an agent that another agent started inherits that one's.
pub(crate) fn of(
    client: &str,
    meta: &Value,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<CallOrigin> {
    let client = client.to_ascii_lowercase();
    let (_, provider, name) = CLIENTS.iter().find(|(word, ..)| client.contains(word))?;
    let provider = ProviderId::from_name(provider).ok()?;
    let id_at = |place: &&str| meta.pointer(place)?.as_str()?.parse().ok();
    let is_codex = provider == ProviderId::codex();
    Some(CallOrigin {
        conversation: CODEX_CONVERSATION
            .iter()
            .filter(|_| is_codex)
            .find_map(id_at),
        initial_conversation: name.and_then(variable).and_then(|id| id.parse().ok()),
        call: meta["claudecode/toolUseId"].as_str().map(ToolCallId::new),
        provider,
    })
}
