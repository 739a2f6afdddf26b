//! The `data` of Copilot's events, which is the same in its transcripts and in its live output.

use chatalog_domain::{Message, MessageOrigin, ToolContent, Usage};

use crate::json::Object;
use crate::session::{block_attachment, tool_output};

/// The message of a `user.message`, unless it is a skill's text that the harness injected.
pub(crate) fn message(data: &Object<'_>) -> Option<Message> {
    let (source, text) = (data.str("source"), data.str("content"));
    if source.starts_with("skill-") || text.trim_start().starts_with("<skill-context") {
        return None;
    }
    let origin = match &*source {
        _ if data.flag("isAutopilotContinuation") => MessageOrigin::Automation,
        "" | "user" => MessageOrigin::User,
        source if source.starts_with("agent-") => MessageOrigin::Agent,
        _ => MessageOrigin::Automation,
    };
    let (mut message, attachments) = (
        Message::new(origin, text),
        data.get("attachments").objects(),
    );
    message.attachments = attachments.filter_map(|it| block_attachment(&it)).collect();
    Some(message)
}

/// The message of a `system.notification`, without its tags.
pub(crate) fn notification(data: &Object<'_>) -> Message {
    let content = data.str("content");
    let text = content.trim().trim_start_matches("<system_notification>");
    let text = text.trim_end_matches("</system_notification>").trim();
    Message::new(MessageOrigin::SystemNotification, text)
}

/// The output of a `tool.execution_complete`, with its error, and whether the call succeeded.
pub(crate) fn tool_result(data: &Object<'_>) -> (Vec<ToolContent>, bool) {
    let error = Some(data.object("error").get("message")).filter(|it| !it.is_null());
    let outputs = [
        data.object("result").get("content"),
        error.unwrap_or(data.get("error")),
    ];
    let content = outputs.into_iter().flat_map(tool_output).collect();
    (content, data.bool("success") != Some(false))
}

pub(crate) fn usage(counts: &Object<'_>) -> Usage {
    let mut usage = Usage::default();
    usage.input_tokens = counts.count("inputTokens");
    usage.output_tokens = counts.count("outputTokens");
    usage.cache_read_tokens = counts.count("cacheReadTokens");
    usage.cache_write_tokens = counts.count("cacheWriteTokens");
    usage.model = counts.text("model");
    usage
}
