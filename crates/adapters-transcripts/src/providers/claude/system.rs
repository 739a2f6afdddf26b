//! The `system` and `attachment` records, which the harness writes.

use chatalog_domain::{Message, MessageOrigin, TurnState};

use super::input::{self, Input};
use crate::build::ChatBuilder;
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

/// The subtypes that only report the harness's state. Hook records of old versions have an empty
/// subtype.
const STATUS: [&str; 10] = [
    "",
    "api_error",
    "bridge_status",
    "compact_boundary",
    "error",
    "informational",
    "microcompact_boundary",
    "scheduled_task_fire",
    "stop_hook_summary",
    "turn_duration",
];

/// Reads a `system` record. A record of an unknown subtype becomes a notice.
pub(super) fn system(record: &Object<'_>, chat: &mut ChatBuilder) -> Verdict {
    let subtype = record.str("subtype");
    let received = chat.received();
    if subtype == "turn_duration" && chat.is_running() {
        chat.end(TurnState::Complete);
    }
    if STATUS.contains(&&*subtype) {
        return Verdict::LeftOut(Rule::Status);
    }
    if subtype == "local_command" {
        for input in input::classify(record, record.get("content"), &[]) {
            if let Input::Command(Message { text, .. })
            | Input::Prompt(Message { text, .. })
            | Input::LocalOutput(text) = input
            {
                chat.command_output(&text);
            }
        }
        return chat.verdict_since(received).or_left_out(Rule::Status);
    }
    if let Some(content) = record.first_text(&["content", "summary"]) {
        chat.notice(content);
    }
    chat.verdict_since(received)
}

/// The messages in an attachment: a message queued during a turn, or messages from teammates.
pub(super) fn attached_messages(attachment: &Object<'_>) -> Vec<Input> {
    match &*attachment.str("type") {
        "queued_command" => {
            let prompt = attachment.get("prompt");
            let inputs = input::classify(attachment, prompt, &prompt.objects().collect::<Vec<_>>());
            let is_notification = attachment.str("commandMode") == "task-notification";
            let relabel = |input| match input {
                Input::Prompt(message) if is_notification => {
                    Input::Automatic(MessageOrigin::SystemNotification, message.text)
                }
                input => input,
            };
            inputs.into_iter().map(relabel).collect()
        }
        "teammate_mailbox" => {
            let mail = attachment.get("messages").objects();
            let texts = mail.filter_map(|message| message.text("text"));
            (texts.map(|text| Input::Automatic(MessageOrigin::Agent, text))).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether an attachment is context for the model. Most releases add a new type of context, so
/// every attachment counts as context unless its type or members suggest a message.
pub(super) fn is_context(attachment: &Object<'_>) -> bool {
    let kind = attachment.str("type");
    let members = ["prompt", "message", "messages", "origin"];
    let is_message = kind == "queued_command"
        || kind.starts_with("user_")
        || members.iter().any(|name| attachment.has(name));
    kind.contains("hook") || !is_message
}
