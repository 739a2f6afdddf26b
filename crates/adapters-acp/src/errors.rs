//! Classifies and describes the JSON-RPC errors that agents return.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{AuthMethod, ErrorCode};

/// How agents word "no such conversation" when they do not use ACP's error code for it.
const NOT_FOUND: [&str; 5] = [
    "no rollout found",           // Codex
    "invalid session identifier", // Gemini CLI
    "no previous sessions found", // Gemini CLI
    "no conversation found",      // Claude Code
    "session not found",
];

/// Whether the agent says that it does not have the conversation. Any other error may be transient.
pub(crate) fn is_not_found(error: &Error) -> bool {
    let text = describe(error, &[]).to_lowercase();
    let has_known_wording = NOT_FOUND.iter().any(|words| text.contains(words));
    error.code == ErrorCode::ResourceNotFound || !needs_login(error) && has_known_wording
}

pub(crate) fn needs_login(error: &Error) -> bool {
    error.code == ErrorCode::AuthRequired
}

/// The error's message and its `data`, where agents often put the real cause. If the agent needs a
/// login, the ways to sign in follow.
pub(crate) fn describe(error: &Error, auth_methods: &[AuthMethod]) -> String {
    let data = error.data.as_ref().filter(|data| !data.is_null());
    let data = data.map(|data| format!(" {data}")).unwrap_or_default();
    let mut lines = vec![format!("{}{data}", error.message)];
    if needs_login(error) && !auth_methods.is_empty() {
        lines.push("Sign in with the agent's own interface. It offers:".to_owned());
        lines.extend(auth_methods.iter().map(|it| match it.description() {
            Some(description) => format!("  {}: {description}", it.name()),
            None => format!("  {}", it.name()),
        }));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_missing_conversation_is_not_found() {
        for (code, details, expected) in [
            (-32002, "", true),
            (-32603, "no rollout found for thread id 1", true),
            (-32603, "Invalid session identifier \"1\".", true),
            (-32603, "No previous sessions found for this project.", true),
            (-32603, "fetch failed: getaddrinfo ENOTFOUND", false),
            (-32603, "OpenCode service failure", false),
            (-32601, "Method not found", false),
            (-32000, "Login session not found", false),
        ] {
            let error = Error::new(code, "Error").data(json!({"details": details}));
            assert_eq!(is_not_found(&error), expected, "{code} {details}");
        }
    }
}
