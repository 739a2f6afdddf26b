//! The `data` of Copilot's events, which is the same in its transcripts and in its live output.

use chatalog_domain::{Message, MessageOrigin, ToolContent, Usage};

use crate::build::{between_tags, block_attachment, tool_output, without_context};
use crate::json::Object;

/// The tags that the harness, or an editor that hosts it, adds around a prompt.
const CONTEXT_TAGS: [&str; 8] = [
    "attachments",
    "current_datetime",
    "ide_selection",
    "reminder",
    "sql_tables",
    "system_reminder",
    "system-reminder",
    "tagged_files",
];

/// The message of a `user.message`, unless it is a skill's text that the harness injected.
pub(super) fn message(data: &Object<'_>) -> Option<Message> {
    // `transformedContent` is the text sent to the model. Some versions record the prompt only
    // there.
    let texts = ["content", "transformedContent"].map(|name| data.str(name));
    let text = texts.iter().find(|it| !it.trim().is_empty());
    let text = text.map_or("", |it| typed(it));
    let source = data.str("source");
    if source.starts_with("skill-") || text.trim_start().starts_with("<skill-context") {
        return None;
    }
    let origin = match &*source {
        _ if data.flag("isAutopilotContinuation") => MessageOrigin::Automation,
        "" if text.starts_with("<system_notification>") => MessageOrigin::SystemNotification,
        "" | "user" => MessageOrigin::User,
        source if source.starts_with("agent-") => MessageOrigin::Agent,
        _ => MessageOrigin::Automation,
    };
    let mut message = Message::new(origin, text);
    let attachments = data.get("attachments").objects();
    message.attachments = attachments.filter_map(|it| block_attachment(&it)).collect();
    Some(message)
}

/// Extracts the typed prompt. VS Code appends its context, and then repeats the prompt in a tag.
fn typed(text: &str) -> &str {
    let request = between_tags(text, "userRequest").map(str::trim);
    let is_last = text.trim_end().ends_with("</userRequest>");
    (request.filter(|_| is_last)).unwrap_or_else(|| without_context(text, &CONTEXT_TAGS))
}

/// The message of a `system.notification`, without its tags.
pub(super) fn notification(data: &Object<'_>) -> Message {
    let content = data.str("content");
    let text = content.trim().trim_start_matches("<system_notification>");
    let text = text.trim_end_matches("</system_notification>").trim();
    match &*data.object("kind").str("type") {
        "new_inbox_message" => Message::new(MessageOrigin::Agent, text),
        _ => Message::new(MessageOrigin::SystemNotification, text),
    }
}

/// The output of a `tool.execution_complete`, with its error, and whether the call succeeded.
pub(super) fn tool_result(data: &Object<'_>) -> (Vec<ToolContent>, bool) {
    let error = Some(data.object("error").get("message")).filter(|it| !it.is_null());
    let outputs = [
        data.object("result").get("content"),
        error.unwrap_or(data.get("error")),
    ];
    let content = outputs.into_iter().flat_map(tool_output).collect();
    (content, data.bool("success") != Some(false))
}

/// The call that started the subagent of an event. A lifecycle event has it in another member.
pub(super) fn spawning_call(data: &Object<'_>, is_lifecycle: bool) -> Option<String> {
    data.text(if is_lifecycle {
        "toolCallId"
    } else {
        "parentToolCallId"
    })
}

pub(super) fn usage(counts: &Object<'_>) -> Usage {
    let mut usage = Usage::default();
    usage.input_tokens = counts.count("inputTokens");
    usage.output_tokens = counts.count("outputTokens");
    usage.cache_read_tokens = counts.count("cacheReadTokens");
    usage.cache_write_tokens = counts.count("cacheWriteTokens");
    usage.model = counts.text("model");
    usage
}
