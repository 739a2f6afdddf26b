//! A compact view of a chat's turns. The decoders' tests in the `tests` package include it too.

use chatalog_domain::{History, MessageOrigin, ResponsePart, ToolContent, Turn, TurnState};

/// Each turn as `message > part | part`. A message that no person typed has its origin in front,
/// and a turn that is not complete has its state behind.
pub(crate) fn outline(history: &History) -> Vec<String> {
    history.turns.iter().map(turn).collect()
}

/// Input and output tokens of each turn.
pub(crate) fn tokens(history: &History) -> Vec<(u64, u64)> {
    let usage = history
        .turns
        .iter()
        .map(|it| it.usage.clone().unwrap_or_default());
    usage
        .map(|it| (it.input_tokens, it.output_tokens))
        .collect()
}

pub(crate) fn turn(turn: &Turn) -> String {
    let origin = match turn.message.origin {
        MessageOrigin::User => String::new(),
        other => format!("{other:?}: "),
    };
    let state = match turn.state {
        TurnState::Complete => String::new(),
        other => format!(" [{other:?}]"),
    };
    let parts: Vec<_> = turn.response_parts.iter().map(part).collect();
    format!(
        "{origin}{} > {}{state}",
        turn.message.text,
        parts.join(" | ")
    )
}

fn part(part: &ResponsePart) -> String {
    match part {
        ResponsePart::Markdown { content, .. } => content.clone(),
        ResponsePart::Reasoning { content, .. } => format!("~{content}"),
        ResponsePart::Error { error, .. } => format!("!{}", error.message),
        ResponsePart::SystemNotification {
            content,
            origin: Some(origin),
            ..
        } => format!("({origin:?}: {content})"),
        ResponsePart::SystemNotification { content, .. } => {
            format!("({})", content.replace("\n\n", ": "))
        }
        ResponsePart::ToolCall { tool_call, .. } => {
            let output = tool_call.content.iter().map(|content| match content {
                ToolContent::Text { text, .. } => text.as_str(),
                _ => "<data>",
            });
            let failed = if tool_call.has_failed() { "!" } else { "" };
            format!(
                "{}{failed}={}",
                tool_call.tool_name,
                output.collect::<String>()
            )
        }
        other => format!("{other:?}"),
    }
}
