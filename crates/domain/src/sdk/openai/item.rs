//! Reading one item, in the spelling of the Python SDK or of the TypeScript SDK.

use serde_json::Value;

use crate::sdk::Entry;
use crate::{Attachment, Message, ToolCall, ToolCallId, ToolContent};

/// The members that hold a call's arguments, for the different kinds of tool.
const INPUTS: [&str; 6] = [
    "arguments",
    "input",
    "action",
    "operation",
    "code",
    "queries",
];

#[derive(Debug, PartialEq)]
pub(super) enum Item {
    Prompt(Message),
    Answer {
        id: String,
        text: String,
    },
    Reasoning {
        id: String,
        text: String,
    },
    Call(Box<ToolCall>),
    /// A finished call that has only the id, the result and perhaps the name.
    Output(Box<ToolCall>),
    Compaction {
        id: String,
    },
    Notice(String),
}

impl Item {
    pub(super) fn decode(entry: &Entry) -> Self {
        let Some(item) = entry.parse::<Value>() else {
            return Self::Notice("An item that cannot be shown".to_owned());
        };
        let id = member(&item, &["id"]).unwrap_or_default();
        let kind = item["type"].as_str().unwrap_or("message");
        let content = &item["content"];
        match (kind, item["role"].as_str()) {
            ("message", Some("user")) => {
                let mut message = Message::user(text(content));
                message.attachments = parts(content).filter_map(attachment).collect();
                Self::Prompt(message)
            }
            ("message", Some("assistant")) => Self::Answer {
                id,
                text: text(content),
            },
            ("message", role) => Self::Notice(format!(
                "A {} message\n{}",
                role.unwrap_or("further"),
                text(content)
            )),
            ("reasoning", _) => {
                let all = ["summary", "content", "rawContent"].map(|it| text(&item[it]));
                let text = join(all.into_iter());
                Self::Reasoning { id, text }
            }
            ("compaction", _) => Self::Compaction { id },
            _ if kind.ends_with("_output") || kind.ends_with("_result") => {
                Self::Output(finished(call(&item, kind), &item).into())
            }
            _ if kind.ends_with("_call") => {
                let call = call(&item, kind);
                // A tool that the model's host runs has no separate item for its output.
                let is_hosted = member(&item, &["call_id", "callId"]).is_none();
                Self::Call(
                    if is_hosted {
                        finished(call, &item)
                    } else {
                        call
                    }
                    .into(),
                )
            }
            _ => Self::Notice(format!("An item of the type {kind}")),
        }
    }

    /// Compaction can drop a prompt's attachments.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Prompt(one), Self::Prompt(other)) => one.text == other.text,
            _ => self == other,
        }
    }
}

fn call(item: &Value, kind: &str) -> ToolCall {
    let id = member(item, &["call_id", "callId", "id"]).unwrap_or_default();
    let tool = kind.split_once("_call").map_or(kind, |it| it.0);
    let name = member(item, &["name"]).unwrap_or_else(|| tool.to_owned());
    let mut call = ToolCall::running(ToolCallId::new(id), name);
    call.tool_input = member(item, &INPUTS);
    call
}

fn finished(mut call: ToolCall, item: &Value) -> ToolCall {
    let output = [&item["output"], &item["results"], &item["error"]];
    let block = |part: &Value| match attachment(part) {
        Some(Attachment::EmbeddedResource {
            data, content_type, ..
        }) => ToolContent::embedded(content_type, data),
        _ => ToolContent::text(text_of(part).map_or_else(|| part.to_string(), str::to_owned)),
    };
    call.content = output.into_iter().flat_map(parts).map(block).collect();
    let has_failed = matches!(item["status"].as_str(), Some("failed" | "incomplete"));
    call.complete(!has_failed && item["error"].is_null());
    call
}

/// The first of these members that has a value, as text or else as JSON.
fn member(item: &Value, names: &[&str]) -> Option<String> {
    let value = names.iter().map(|it| &item[it]).find(|it| !it.is_null())?;
    Some(
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    )
}

/// Content is one part, or a list of parts.
fn parts(content: &Value) -> impl Iterator<Item = &Value> {
    let list = content
        .as_array()
        .map_or(std::slice::from_ref(content), Vec::as_slice);
    list.iter().filter(|it| !it.is_null())
}

fn text(content: &Value) -> String {
    join(parts(content).filter_map(text_of).map(str::to_owned))
}

fn text_of(part: &Value) -> Option<&str> {
    [part, &part["text"], &part["refusal"], &part["transcript"]]
        .into_iter()
        .find_map(Value::as_str)
}

fn join(texts: impl Iterator<Item = String>) -> String {
    let texts: Vec<_> = texts.filter(|it| !it.is_empty()).collect();
    texts.join("\n\n")
}

fn attachment(part: &Value) -> Option<Attachment> {
    let places = [
        "image_url",
        "image",
        "file_data",
        "file_url",
        "file",
        "file_id",
    ];
    let uri = places.iter().find_map(|it| {
        let place = &part[it];
        [place, &place["url"], &place["id"]]
            .into_iter()
            .find_map(Value::as_str)
    })?;
    let label = part["filename"].as_str().unwrap_or("Attachment");
    let embedded = uri
        .strip_prefix("data:")
        .and_then(|it| it.split_once(";base64,"));
    Some(match embedded {
        Some((content_type, data)) => Attachment::embedded(label, content_type, data),
        None => Attachment::resource(label, uri),
    })
}
