//! Transcripts in plain text, in which `user:` and `assistant:` start the messages.

use chatalog_domain::TurnState;
use serde_json::{Map, Value};

use super::messages::Messages;

const CALL: &str = "[Tool call] ";
const RESULT: &str = "[Tool result]";

/// Adds the messages of `text`, and returns the arguments of its calls as JSON.
pub(super) fn read(text: &str, messages: &mut Messages) -> Vec<String> {
    let mut inputs = Vec::new();
    let mut is_assistant = false;
    for section in sections(text) {
        let Some((head, rest)) = section.split_first() else {
            continue;
        };
        let (head, body) = (head.trim_end(), rest.join("\n"));
        if head == "user:" {
            is_assistant = false;
            messages.user(&body, Vec::new());
        } else if head == "assistant:" {
            is_assistant = true;
            messages.text(&body);
            messages.chat.end(TurnState::Complete);
        } else if let Some(name) = head.strip_prefix(CALL).filter(|_| is_assistant) {
            let input = arguments(rest);
            messages.call_without_result(name, Some(input.clone()));
            inputs.push(input);
        } else if is_assistant {
            // A result has only its tool's name, so any text after it is the reply's.
            messages.text(&body);
        }
    }
    inputs
}

/// Splits the text into the lines of each message, call and result. A query can quote such lines.
fn sections(text: &str) -> Vec<Vec<&str>> {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    let (mut is_in_query, mut is_user, mut follows_blank) = (false, false, true);
    for line in text.lines() {
        let marker = line.trim_end();
        let is_role = follows_blank && matches!(marker, "user:" | "assistant:");
        let is_tool = !is_user && (line.starts_with(CALL) || line.starts_with(RESULT));
        if (is_role || is_tool) && !is_in_query {
            is_user = marker == "user:";
            sections.push(Vec::new());
        }
        is_in_query |= is_user && line.starts_with("<user_query>");
        is_in_query &= !marker.ends_with("</user_query>");
        follows_blank = marker.is_empty();
        if let Some(section) = sections.last_mut() {
            section.push(line);
        }
    }
    sections
}

/// Parses lines like `  name: value`. A value's further lines are not indented, so they can look like
/// arguments. After such a value, only the second half of a replacement counts as one.
fn arguments(lines: &[&str]) -> String {
    let mut all: Vec<(&str, String)> = Vec::new();
    for line in lines {
        let is_long = all.last().is_some_and(|(_, value)| value.contains('\n'));
        let is_name = |name: &str| {
            let is_word = name
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
            is_word && (!is_long || name == "new_string")
        };
        let argument = line.strip_prefix("  ").and_then(|it| it.split_once(": "));
        match (argument.filter(|it| is_name(it.0)), all.last_mut()) {
            (Some((name, value)), _) => all.push((name, value.to_owned())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => all.push(("input", (*line).to_owned())),
        }
    }
    let members = all
        .iter()
        .map(|(name, value)| ((*name).to_owned(), value.trim_end().into()));
    Value::Object(members.collect::<Map<_, _>>()).to_string()
}
