//! The indexed text of a chat. Tool output and reasoning are not indexed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    ChatId, ChatRecord, MessageOrigin, ResponsePart, StorageId, StoredTurn, Title, ToolCall,
    TurnId, without_colours,
};

/// A trade-off: small documents are cheap to rewrite for a new turn, while large documents mean
/// fewer hits for a common word.
const TURNS_PER_DOCUMENT: usize = 16;

/// The names of the tool arguments that hold a command or a path.
const INDEXED_ARGUMENTS: [&str; 10] = [
    "command",
    "cmd",
    "path",
    "paths",
    "file_path",
    "filePath",
    "absolute_path",
    "dir_path",
    "notebook_path",
    "url",
];

/// The lines of a patch that name a file.
const PATCH_HEADINGS: [&str; 4] = [
    "*** Add File: ",
    "*** Update File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// The unit that an index stores and ranks: a chat's titles, or a range of its turns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// The chat.
    pub chat: ChatId,
    /// The chat's database. The document is removed when that database is deleted.
    pub storage: StorageId,
    /// The document's number within the chat. The titles are number 0.
    pub part: u32,
    /// The text.
    pub passages: Vec<Passage>,
}

/// A title, prompt, reply, command or path. A phrase never matches across two passages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    /// The passage's turn and that turn's position, or `None` for a title.
    pub turn: Option<(TurnId, u32)>,
    /// The text.
    pub text: String,
}

impl Document {
    /// The documents of a chat. For the default chat, pass the session's `title` too.
    pub fn of_chat(chat: &ChatRecord, turns: &[StoredTurn], title: Option<&Title>) -> Vec<Self> {
        let mut titles: Vec<_> = title.into_iter().chain(&chat.title).collect();
        titles.dedup();
        // A title derived from a prompt would only duplicate that prompt's match.
        let automatic = StoredTurn::automatic_title(turns);
        titles.retain(|title| Some(*title) != automatic.as_ref());
        let titles = titles.into_iter().map(|it| Passage {
            turn: None,
            text: it.to_string(),
        });

        let runs = turns
            .chunks(TURNS_PER_DOCUMENT)
            .map(|run| run.iter().flat_map(passages).collect());
        let parts = [titles.collect::<Vec<_>>()]
            .into_iter()
            .chain(runs)
            .zip(0..);
        let document = |(passages, part)| Self {
            chat: chat.entry.id.clone(),
            storage: chat.entry.storage.clone(),
            part,
            passages,
        };
        parts
            .filter(|(passages, _)| !passages.is_empty())
            .map(document)
            .collect()
    }
}

fn passages(StoredTurn { position, turn, .. }: &StoredTurn) -> Vec<Passage> {
    let Some(position) = *position else {
        return Vec::new();
    };
    let is_prompt = turn.message.origin != MessageOrigin::SystemNotification;
    let mut texts = Vec::from_iter(is_prompt.then(|| turn.message.text.clone()));
    for part in &turn.response_parts {
        match part {
            ResponsePart::Markdown { content, .. }
            | ResponsePart::SystemNotification {
                content,
                origin: Some(_),
            } => texts.push(content.clone()),
            ResponsePart::ToolCall { tool_call } => texts.push(commands_and_paths(tool_call)),
            _ => {}
        }
    }
    let passage = |text: String| Passage {
        turn: Some((turn.id.clone(), position)),
        // Otherwise the final letter of a colour code would become the start of the next word.
        text: match without_colours(&text) {
            Cow::Owned(plain) => plain,
            Cow::Borrowed(_) => text,
        },
    };
    texts
        .into_iter()
        .filter(|text| !text.is_empty())
        .map(passage)
        .collect()
}

/// Prefers the call's arguments, because its one-line description may be truncated.
fn commands_and_paths(call: &ToolCall) -> String {
    let input = call.tool_input.as_deref().unwrap_or_default();
    let arguments: Value = serde_json::from_str(input).unwrap_or_default();
    let values = INDEXED_ARGUMENTS.iter().map(|name| &arguments[name]);
    let values = values.flat_map(|it| {
        it.as_array()
            .map_or(std::slice::from_ref(it), Vec::as_slice)
    });
    let mut texts: Vec<_> = values.filter_map(Value::as_str).collect();

    let changed = arguments["changes"].as_object().into_iter();
    texts.extend(changed.flat_map(|files| files.keys().map(String::as_str)));

    let patch = arguments["input"]
        .as_str()
        .or(arguments["patchText"].as_str())
        .unwrap_or(input);
    if patch.starts_with("*** Begin Patch") {
        for line in patch.lines() {
            texts.extend(PATCH_HEADINGS.iter().find_map(|it| line.strip_prefix(it)));
        }
    }
    if texts.is_empty() && call.invocation_message != call.display_name {
        return call.invocation_message.clone();
    }
    texts.join(" ")
}
