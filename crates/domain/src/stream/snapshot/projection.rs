//! Normalising a log: which fields of each action are kept, and how chats are named.
//!
//! Actions are read as plain JSON, so logs from any host of the protocol can be compared.

use std::collections::HashMap;
use std::fmt::Write as _;

use serde_json::{Map, Value};

use crate::stream::InvalidLine;

/// The fields kept for each action type, besides the type itself and the ids.
const KEPT_FIELDS: [(&str, &[&str]); 7] = [
    (
        "chat/turnStarted",
        &["/message/text", "/message/origin/kind"],
    ),
    ("chat/responsePart", &["/part/kind", "/part/content"]),
    ("chat/delta", &["/content"]),
    ("chat/toolCallStart", &["/toolName"]),
    ("chat/toolCallReady", &["/toolInput", "/confirmed"]),
    ("chat/toolCallConfirmed", &["/approved"]),
    (
        "chat/error",
        &["/part/error/errorType", "/part/error/message"],
    ),
];

/// The action types that are dropped: chunking, reasoning and a host's housekeeping.
const DROPPED_TYPES: [&str; 4] = [
    "chat/reasoning",
    "chat/toolCallDelta",
    "root/sessionSummaryChanged",
    "session/customizationUpdated",
];

/// The shortest run of hexadecimal digits and dashes that counts as a generated id.
const MIN_ID_CHARS: usize = 16;

/// One action, with the deltas that extend it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry {
    /// The chat's run-independent name, such as `chat0/call1` for a subagent.
    pub(super) chat: String,
    /// The normalised action, as JSON.
    pub(super) action: String,
    /// The chat's URI in this run.
    pub(super) channel: String,
    pub(super) line: usize,
}

#[derive(Default)]
struct Channel {
    uri: String,
    actions: Vec<Projected>,
    turns: HashMap<String, usize>,
    calls: HashMap<String, usize>,
    /// The action that published each markdown part, by turn and part id.
    parts: HashMap<(String, String), usize>,
    /// The URI of each subagent that the chat started, with the name of the starting call.
    children: Vec<(String, String)>,
}

struct Projected {
    line: usize,
    kind: String,
    fields: Map<String, Value>,
}

pub(super) fn project(log: &str) -> Result<Vec<Entry>, InvalidLine> {
    let mut channels = Vec::<Channel>::new();
    let mut index = HashMap::new();
    let lines = log.trim_start_matches('\u{feff}').lines().zip(1..);
    for (text, line) in lines.filter(|(text, _)| !text.trim().is_empty()) {
        let invalid = |cause: &str| InvalidLine::new(line, format!("not an action: {cause}"));
        let record: Value = serde_json::from_str(text)
            .map_err(|error| invalid(&format!("its JSON breaks at column {}", error.column())))?;
        let uri = record["channel"].as_str();
        let uri = uri.ok_or_else(|| invalid("it has no `channel`"))?;
        let kind = record["action"]["type"].as_str();
        let kind = kind.ok_or_else(|| invalid("it has no `action` with a `type`"))?;
        if DROPPED_TYPES.contains(&kind) || record["action"]["part"]["kind"] == "reasoning" {
            continue;
        }
        let at = *index.entry(uri.to_owned()).or_insert(channels.len());
        if at == channels.len() {
            let uri = uri.to_owned();
            channels.push(Channel {
                uri,
                ..Channel::default()
            });
        }
        let added = channels[at].add(line, kind, &record["action"]);
        added.map_err(invalid)?;
    }

    let texts: Vec<Vec<_>> = (channels.iter())
        .map(|channel| channel.actions.iter().map(Projected::text).collect())
        .collect();
    let names = names(&channels, &index, &texts);
    let mut entries = Vec::new();
    for ((channel, texts), name) in channels.iter().zip(texts).zip(names) {
        entries.extend(channel.actions.iter().zip(texts).map(|(it, action)| Entry {
            chat: name.clone(),
            action,
            channel: channel.uri.clone(),
            line: it.line,
        }));
    }
    entries.sort_by_key(|entry| entry.line);
    Ok(entries)
}

/// Names each chat. A subagent is named after its parent and the call that started it. Other chats
/// are numbered in order of their content, because their order of appearance is a race.
fn names(
    channels: &[Channel],
    index: &HashMap<String, usize>,
    texts: &[Vec<String>],
) -> Vec<String> {
    let children = |at: usize| {
        let links = channels[at].children.iter();
        links.filter_map(|(uri, call)| Some((*index.get(uri)?, call)))
    };
    let mut is_child = vec![false; channels.len()];
    for (child, _) in (0..channels.len()).flat_map(children) {
        is_child[child] = true;
    }
    let mut order: Vec<_> = (0..channels.len()).collect();
    order.sort_by_key(|at| (is_child[*at], &texts[*at]));

    let mut names = vec![String::new(); channels.len()];
    let mut roots = 0;
    for root in order {
        let mut unnamed = vec![(root, format!("chat{roots}"))];
        roots += usize::from(names[root].is_empty());
        while let Some((at, name)) = unnamed.pop() {
            if names[at].is_empty() {
                unnamed.extend(children(at).map(|(child, call)| (child, format!("{name}/{call}"))));
                names[at] = name;
            }
        }
    }
    names
}

impl Channel {
    fn add(&mut self, line: usize, kind: &str, action: &Value) -> Result<(), &'static str> {
        let id = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let turn = id(&action["turnId"]);
        if kind == "chat/delta" {
            let delta = action["content"].as_str();
            let delta = delta.ok_or("its delta has no `content`")?;
            if let Some(at) = self.parts.get(&(turn.clone(), id(&action["partId"])))
                && let Some(Value::String(text)) = self.actions[*at].fields.get_mut("content")
            {
                text.push_str(delta);
                return Ok(());
            }
        } else if kind == "chat/responsePart" && action["part"]["kind"] == "markdown" {
            let key = (turn.clone(), id(&action["part"]["id"]));
            self.parts.insert(key, self.actions.len());
        }

        let mut fields = Map::new();
        if !turn.is_empty() {
            fields.insert("turn".into(), number(&mut self.turns, turn).into());
        }
        if let Some(call) = action["toolCallId"].as_str() {
            let call = number(&mut self.calls, call.to_owned());
            fields.insert("call".into(), call.into());
            self.add_children(call, action);
        }
        let kept = KEPT_FIELDS.iter().filter(|(name, _)| *name == kind);
        for pointer in kept.flat_map(|(_, pointers)| *pointers) {
            let name = pointer.rsplit('/').next().unwrap_or_default();
            let value = action.pointer(pointer);
            fields.extend(value.map(|it| (name.to_owned(), it.clone())));
        }
        if let Some(result) = action.get("result") {
            let texts = blocks(&result["content"]).filter_map(|block| block["text"].as_str());
            fields.insert("success".into(), result["success"].clone());
            fields.insert("output".into(), texts.collect::<String>().into());
        }
        let kind = kind.to_owned();
        self.actions.push(Projected { line, kind, fields });
        Ok(())
    }

    fn add_children(&mut self, call: usize, action: &Value) {
        let content = blocks(&action["content"]).chain(blocks(&action["result"]["content"]));
        let links = content.filter(|block| block["type"] == "subagent");
        let uris = links.filter_map(|link| link["resource"].as_str());
        for (nth, uri) in uris.enumerate() {
            let name = match nth {
                0 => format!("call{call}"),
                _ => format!("call{call}.{nth}"),
            };
            self.children.push((uri.to_owned(), name));
        }
    }
}

impl Projected {
    /// The action as JSON, with its type first.
    fn text(&self) -> String {
        let mut fields: Vec<_> = self.fields.iter().collect();
        fields.sort_by_key(|(name, _)| *name);
        let mut json = format!("{{\"type\":{}", Value::from(self.kind.as_str()));
        for (name, value) in fields {
            let value = match (name.as_str(), value) {
                ("toolInput" | "output", Value::String(text)) => without_ids(text).into(),
                (_, Value::String(text)) => text.replace("\r\n", "\n").into(),
                _ => value.clone(),
            };
            // Writing to a string cannot fail.
            let _ = write!(json, ",\"{name}\":{value}");
        }
        json + "}"
    }
}

fn blocks(content: &Value) -> impl Iterator<Item = &Value> {
    content.as_array().into_iter().flatten()
}

fn number(known: &mut HashMap<String, usize>, id: String) -> usize {
    let next = known.len();
    *known.entry(id).or_insert(next)
}

/// Replaces generated ids with a placeholder. Tool inputs and outputs contain agent ids, which
/// differ in every run.
fn without_ids(text: &str) -> String {
    let is_id_char = |c: char| c.is_ascii_hexdigit() || c == '-';
    let mut plain = String::with_capacity(text.len());
    let text = text.replace("\r\n", "\n");
    for piece in text.split_inclusive(|c| !is_id_char(c)) {
        let run = piece.trim_end_matches(|c| !is_id_char(c));
        let is_id = run.len() >= MIN_ID_CHARS
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic());
        plain.push_str(if is_id { "${id}" } else { run });
        plain.push_str(&piece[run.len()..]);
    }
    plain
}
