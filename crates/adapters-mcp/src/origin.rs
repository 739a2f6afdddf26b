//! Identifies the calling conversation from what each MCP client provides.

use chatalog_domain::tools::CallOrigin;
use chatalog_domain::{ProviderId, ToolCallId};
use serde_json::Value;

/// For each client: a substring of its name, its provider, and the environment variable that holds
/// the id of the conversation for which it started the server.
///
/// A new provider needs no entry. A client that is not listed gets the tools, but has no current
/// session unless the server was given a calling chat.
const CLIENTS: [(&str, &str, Option<&str>); 5] = [
    ("claude-code", "claude", Some("CLAUDE_CODE_SESSION_ID")),
    ("codex", "codex", None),
    ("copilot", "copilot", Some("COPILOT_AGENT_SESSION_ID")),
    ("gemini", "gemini", None),
    ("opencode", "opencode", None),
];

/// JSON pointers to Codex's conversation id in `_meta`. The session id comes before the thread id,
/// because for a subagent it names the parent's thread.
const CODEX_CONVERSATION: [&str; 3] = [
    "/sessionId",
    "/x-codex-turn-metadata/session_id",
    "/threadId",
];

/// The origin of a request with this `_meta`. `None` if the client is not a known agent.
///
/// Only the client's own variable is read, because an agent also inherits the variables of any
/// agent that started it.
pub(crate) fn of(
    client: &str,
    meta: &Value,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<CallOrigin> {
    let client = client.to_ascii_lowercase();
    let (_, provider, name) = CLIENTS.iter().find(|(word, ..)| client.contains(word))?;
    let provider = ProviderId::from_name(provider).ok()?;
    let id_at = |pointer: &&str| meta.pointer(pointer)?.as_str()?.parse().ok();
    let is_codex = provider == ProviderId::codex();
    let mut pointers = CODEX_CONVERSATION.iter().filter(|_| is_codex);
    Some(CallOrigin {
        conversation: pointers.find_map(id_at),
        initial_conversation: name.and_then(variable).and_then(|id| id.parse().ok()),
        call: meta["claudecode/toolUseId"].as_str().map(ToolCallId::new),
        provider,
    })
}
