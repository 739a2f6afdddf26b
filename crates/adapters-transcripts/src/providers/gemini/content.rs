//! The content of Gemini's messages, and separating a person's text from the harness's additions.

use chatalog_domain::MessageOrigin;

use crate::build::{between_tags, without_context};
use crate::json::{Json, Object};

const CONTEXT_TAGS: [&str; 3] = ["session_context", "hook_context", "system_note"];

/// The prefixes of parts that the harness injects into user messages.
const INJECTED: [&str; 7] = [
    "<session_context>",
    "<hook_context>",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
    "[System: You previously",
    "### [System Note: Conversation History Truncated]",
];

/// The prefixes of user messages that the harness sends, and the origin of each.
const AUTOMATIC: [(&str, MessageOrigin); 6] = [
    ("System: Please continue.", MessageOrigin::Automation),
    (
        "System: Potential loop detected.",
        MessageOrigin::Automation,
    ),
    (
        "You have exceeded the maximum number of turns.",
        MessageOrigin::Automation,
    ),
    (
        "You have exceeded the time limit.",
        MessageOrigin::Automation,
    ),
    (
        "You have stopped calling tools without finishing.",
        MessageOrigin::Automation,
    ),
    (
        "Background execution update:\n",
        MessageOrigin::SystemNotification,
    ),
];

/// This line precedes the content of the files that a prompt references with `@`.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";
const END_OF_FILES: &str = "--- End of content ---";

/// The headings under which an editor appends its context to a prompt.
const EDITOR_HEADINGS: [&str; 4] = [
    "\nCurrent File Path:\n```",
    "\nCurrent Selection:\n```",
    "\nUser Selected Files:\n- ",
    "\n PRIOR CHAT HISTORY: ",
];

/// The content of a `user` message.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Input<'a> {
    Prompt(&'a str),
    /// What a person typed while the agent was working.
    Steering(&'a str),
    Automatic(MessageOrigin),
    /// A command that a person ran with `!`, and its output.
    Shell(&'a str, &'a str),
    /// A tool's name and result. Old versions store binary results in this form.
    ToolResult(&'a str, &'a str),
}

/// Content is a string, one part or a list of parts.
pub(super) fn parts(content: Json<'_>) -> Vec<Object<'_>> {
    let only = content.raw().starts_with('{').then(|| content.object());
    content.objects().chain(only).collect()
}

/// The text in a message's `member`, without thoughts and injected context.
pub(super) fn text(message: &Object<'_>, member: &str) -> String {
    let content = message.get(member);
    let is_user = message.str("type") == "user";
    let mut all = String::new();
    let mut files_at = None;
    for json in content.items().chain([content]) {
        let part = json.object();
        let text = json.str().or_else(|| part.get("text").str());
        let Some(text) = text.filter(|_| !part.flag("thought")) else {
            continue;
        };
        if !is_user {
            all.push_str(&text);
            continue;
        }
        let own = without_context(&text, &CONTEXT_TAGS);
        if INJECTED.iter().any(|it| own.trim_start().starts_with(it)) {
            continue;
        }
        let is_line = |at: &usize| own[..*at].is_empty() || own[..*at].ends_with('\n');
        let marker = own.find(REFERENCED_FILES).filter(is_line);
        files_at = files_at.or(marker.map(|at| all.len() + at));
        all.push_str(own);
    }
    let Some((before, files)) = files_at.map(|at| all.split_at(at)) else {
        return all;
    };
    let after = files.rsplit_once(END_OF_FILES).map_or("", |it| it.1);
    let words = format!("{}\n{}", before.trim_end(), after.trim_start());
    words.trim_end().to_owned()
}

/// Classifies the [`text`] of a `user` message.
pub(super) fn classify(text: &str) -> Input<'_> {
    if let Some((_, origin)) = AUTOMATIC.iter().find(|it| text.starts_with(it.0)) {
        return Input::Automatic(*origin);
    }
    let is_steering = ["User steering update:\n", "User hints:\n"].map(|it| text.starts_with(it));
    if let Some(words) = between_tags(text, "user_input").filter(|_| is_steering.contains(&true)) {
        return Input::Steering(words.trim());
    }
    let result = text.strip_prefix("[Function Response: ");
    if let Some((tool, result)) = result.and_then(|it| it.split_once(']')) {
        return Input::ToolResult(tool, result);
    }
    let shell = text.strip_prefix("I ran the following shell command:\n```sh\n");
    let between = "\n```\n\nThis produced the following result:\n```\n";
    if let Some((command, output)) = shell.and_then(|it| it.split_once(between)) {
        return Input::Shell(command, output.trim_end().trim_end_matches('`'));
    }
    let context = EDITOR_HEADINGS.iter().filter_map(|it| text.find(it)).min();
    Input::Prompt(context.map_or(text, |at| text[..at].trim_end()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn typed_text_is_separated_from_injected_text() {
        let prompt = Input::Prompt;
        #[rustfmt::skip]
        let cases = [
            ("See @a\n--- Content from referenced files ---\nA", prompt("See @a")),
            ("See @a\n--- Content from referenced files ---\nA\n--- End of content ---\nFix", prompt("See @a\nFix")),
            ("Why --- Content from referenced files ---", prompt("Why --- Content from referenced files ---")),
            ("Fix\nCurrent File Path:\n```rs\na.rs\n```\n\nCurrent Selection:\n```rs\nx\n```\n\n", prompt("Fix")),
            ("Fix\n\nUser Selected Files:\n- a.rs", prompt("Fix")),
            ("<hook_context>x</hook_context>\nFix", prompt("Fix")),
            ("User steering update:\n<user_input>\nStop\n</user_input>\nAdvice", Input::Steering("Stop")),
            ("[Function Response: read]<image/png>", Input::ToolResult("read", "<image/png>")),
            ("System: Potential loop detected. Think.", Input::Automatic(MessageOrigin::Automation)),
            ("I ran the following shell command:\n```sh\nls\n```\n\nThis produced the following result:\n```\na\n```", Input::Shell("ls", "a\n")),
        ];
        for (content, expected) in cases {
            let message = json!({"type": "user", "content": content}).to_string();
            let text = text(&Object::parse(&message).unwrap(), "content");
            assert_eq!(classify(&text), expected);
        }
    }
}
