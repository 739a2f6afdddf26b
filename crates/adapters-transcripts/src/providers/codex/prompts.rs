//! Separating what a person typed from the other content that Codex stores with the role `user`.

use chatalog_domain::{Attachment, Message, MessageOrigin};

use super::entry::{Channel, Entry};
use crate::build::{between_tags, block_attachment, file_attachment, without_context};
use crate::json::{Json, Object};

/// The tags around context from the harness. A real prompt can be in the same text.
const CONTEXT_TAGS: [&str; 12] = [
    "agent_message_board_notification",
    "codex_internal_context",
    "environment_context",
    "goal_context",
    "hook_prompt",
    "in-app-browser-context",
    "recommended_plugins",
    "skill",
    "subagent_notification",
    "turn_aborted",
    "user_action",
    "user_instructions",
];

/// The prefixes of other injected text. They apply only to the model's channel, since a person may
/// also type them.
const INJECTED: [&str; 6] = [
    "# AGENTS.md instructions",
    "<INSTRUCTIONS>",
    "<external_",
    "Warning: Your account was flagged for",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec processes",
];

/// The prefixes of prompts that no person typed, and the origin of each.
const AUTOMATIC: [(&str, MessageOrigin); 2] = [
    ("<heartbeat>", MessageOrigin::Automation),
    ("<codex_delegation>", MessageOrigin::Agent),
];

/// Editors put their context before one of these headings, and the person's text after it.
const REQUEST_HEADINGS: [&str; 2] = ["## My request for Codex:", "## My request:"];

/// The first headings of an editor's context. A person might also type `## My request:`, so that
/// heading counts only if the text starts with one of these.
const EDITOR_SECTIONS: [&str; 11] = [
    "My request:",
    "Applications mentioned by the user",
    "Chrome tabs",
    "Code review guidelines",
    "Context from my IDE setup",
    "Files ",
    "In app browser",
    "Prior conversation with",
    "Referenced ",
    "Review findings",
    "Selected text",
];

/// The `user_message` event of the second generation.
pub(super) fn from_event(event: &Object<'_>) -> Option<Entry> {
    if matches!(
        &*event.str("kind"),
        "environment_context" | "user_instructions"
    ) {
        return None;
    }
    let images = (event.get("images").items()).chain(event.get("local_images").items());
    let images = images.filter_map(Json::str).map(Into::into);
    let text = event.str("message");
    let attachments = images.map(file_attachment).collect();
    entry(Channel::Event, typed(&text), attachments)
}

/// The `UserMessage` item of the third generation.
pub(super) fn from_item(item: &Object<'_>) -> Option<Entry> {
    from_parts(Channel::Item, item.get("content"), |_| None)
}

/// A user-role message as the model saw it. Newer versions label each part.
pub(super) fn from_response(item: &Object<'_>) -> Option<Entry> {
    let labels = item.object("internal_chat_message_metadata_passthrough");
    let mut labels = labels.get("content_item_kinds").items().map(Json::str);
    from_parts(Channel::Response, item.get("content"), |part| {
        let label = labels.next().flatten().filter(|it| it != "unknown")?;
        let is_typed = matches!(&*label, "user.text" | "user.heartbeat") || !part.has("text");
        Some(label.starts_with("user.") && is_typed || label.contains("shell"))
    })
}

/// `is_typed` says whether a part's label marks it as typed, and returns `None` for an unlabelled
/// part.
fn from_parts(
    channel: Channel,
    content: Json<'_>,
    mut is_typed: impl FnMut(&Object<'_>) -> Option<bool>,
) -> Option<Entry> {
    let parts = content.objects().filter(|it| is_typed(it) != Some(false));
    let parts: Vec<_> = parts.collect();
    let texts = parts.iter().filter_map(|part| part.get("text").str());
    let texts: Vec<_> = content.str().into_iter().chain(texts).collect();
    let is_injected = |text: &str| {
        channel == Channel::Response && INJECTED.iter().any(|it| text.trim_start().starts_with(it))
    };
    let texts: Vec<_> = (texts.iter().map(|text| typed(text)))
        .filter(|text| !text.is_empty() && !is_injected(text))
        .collect();
    let attachments = parts.iter().filter_map(block_attachment).collect();
    entry(channel, &texts.join("\n"), attachments)
}

/// Removes the harness's context from a text.
fn typed(text: &str) -> &str {
    let own = without_context(text, &CONTEXT_TAGS);
    let element = own.trim().strip_prefix('<');
    let is_context = match element.and_then(|it| it.split_once('>')) {
        // An image is surrounded by two parts that contain only its opening and closing tags.
        Some((tag, "")) if tag.trim_start_matches('/').split(' ').next() == Some("image") => true,
        Some((tag, _)) => (tag.split(' ').next()).is_some_and(|it| CONTEXT_TAGS.contains(&it)),
        None => false,
    };
    if is_context { "" } else { own }
}

fn entry(channel: Channel, text: &str, attachments: Vec<Attachment>) -> Option<Entry> {
    let start = text.trim_start();
    if start.starts_with("<user_shell_command>") {
        let [command, result] = ["command", "result"].map(|it| between_tags(start, it));
        let (command, result) = (command.unwrap_or(start), result.unwrap_or_default());
        let notice = format!("! {}\n\n{}", command.trim(), result.trim());
        return (channel == Channel::Response).then_some(Entry::Command(notice));
    }
    let automatic = AUTOMATIC.iter().find(|it| start.starts_with(it.0));
    let is_scheduled = start.starts_with("Automation: ") && start.contains("\nAutomation ID: ");
    let mut message = match (automatic, answers(start).or_else(|| spoken(start))) {
        (Some((_, origin)), _) => Message::new(*origin, text),
        _ if is_scheduled => Message::new(MessageOrigin::Automation, text),
        (None, Some(answers)) => Message::user(answers),
        (None, None) => Message::user(request(text)),
    };
    message.attachments = attachments;
    (!message.is_empty()).then_some(Entry::Prompt(channel, message))
}

/// A person's answers to questions that the agent asked asynchronously.
fn answers(text: &str) -> Option<String> {
    const TAG: &str = "send_user_message_question_reply";
    let listed = between_tags(text, TAG).filter(|_| text.find(TAG) == Some(1))?;
    let listed: Vec<serde_json::Value> = serde_json::from_str(listed).ok()?;
    let answers: Option<Vec<_>> = listed.iter().map(|it| it["answer"].as_str()).collect();
    Some(answers?.join("\n"))
}

/// What a person said in a voice conversation.
fn spoken(text: &str) -> Option<String> {
    let words = between_tags(text.strip_prefix("<realtime_delegation>")?, "input")?;
    let words = words.replace("&lt;", "<").replace("&gt;", ">");
    Some(words.replace("&amp;", "&"))
}

/// Strips an editor's context from a prompt. The text must start like such context, so that a
/// prompt can quote the heading. Text with comments on a diff or page is kept whole, because a
/// person wrote them.
fn request(text: &str) -> &str {
    let start = text.trim_start();
    let section = start.trim_start_matches(['#', ' ']);
    let is_editors = [
        start.starts_with(['#', '<']),
        start.starts_with('#') && EDITOR_SECTIONS.iter().any(|it| section.starts_with(it)),
    ];
    let headings = REQUEST_HEADINGS.iter().zip(is_editors).filter(|it| it.1);
    let found = headings.filter_map(|(heading, _)| text.split_once(heading));
    let has_comments = |context: &str| {
        (context.lines()).any(|line| line.starts_with("# ") && line.ends_with(" comments:"))
    };
    match found.min_by_key(|(context, _)| context.len()) {
        Some((context, request)) if !has_comments(context) => request.trim(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_typed_text_has_the_user_origin() {
        let own = "# Plan\nTwo steps\n## My request:\nFix";
        let comments = "# Diff comments:\nToo long\n## My request for Codex:\n";
        let beat = "<heartbeat>Count</heartbeat>";
        let answers = "<send_user_message_question_reply>\n[{\"answer\":\"Tea\"}]";
        let user = |text: &str| Some(Message::user(text));
        for (text, expected) in [
            (
                "# Files mentioned by the user:\n## My request:\nFix",
                user("Fix"),
            ),
            (
                "<environment_context>x</environment_context>\nFix",
                user("Fix"),
            ),
            ("<subagent_notification>Done", None),
            ("<skill>x</skill>\nFix", user("Fix")),
            ("<image name=[Image #1]>", None),
            ("<image src=a> fails", user("<image src=a> fails")),
            ("<INSTRUCTIONS>Fix", user("<INSTRUCTIONS>Fix")),
            (
                "<realtime_delegation><input>A &amp; b</input>",
                user("A & b"),
            ),
            (own, user(own)),
            (comments, user(comments)),
            (answers, user("Tea")),
            (beat, Some(Message::new(MessageOrigin::Automation, beat))),
        ] {
            let event = json!({"message": text}).to_string();
            let message = from_event(&Object::parse(&event).unwrap()).map(|entry| match entry {
                Entry::Prompt(_, message) => message,
                _ => panic!("{text} is no prompt"),
            });
            assert_eq!(message, expected);
        }
    }
}
