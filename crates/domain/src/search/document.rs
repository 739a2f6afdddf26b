//! The indexed text of a chat. Tool output and reasoning are not indexed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Term;
use super::words::{BOUNDARY, index_tokens};
use super::work::Work;
use crate::handoff::edits::PATCH_LINES;
use crate::{
    ChatId, ChatRecord, MessageOrigin, ResponsePart, StoredTurn, Title, TitleSource, ToolCall,
    Turn, TurnId, TurnOffset, without_colours,
};

/// A trade-off: small documents are cheap to rewrite for a new turn, while large documents mean
/// fewer hits for a common word.
const TURNS_PER_DOCUMENT: usize = 16;

/// A document ends once it covers this much of its chat, tool output included, because all that is
/// read again when the document changes.
const BYTES_PER_DOCUMENT: usize = 128 << 10;

/// The names of the tool arguments that hold a command or a path.
const INDEXED_ARGUMENTS: [&str; 11] = [
    "command",
    "commands",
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

/// The unit that an index stores and ranks: a chat's titles, or a range of its turns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// The chat.
    pub chat: ChatId,
    /// Where the document starts in the chat, or `None` for the titles.
    pub start: Option<TurnOffset>,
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
    /// Tokens to index as they are, for the files that a call edited and the commits that it made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
}

impl Passage {
    /// Whether an index must find the passage by this term.
    pub fn has(&self, term: &Term) -> bool {
        term.is_in(&self.text) || term.is_among(&self.keys)
    }
}

/// The text to give an index that only splits at ASCII punctuation and folds ASCII case.
///
/// The index also calls this to find the words to remove, so changing the tokens requires
/// rebuilding the index.
pub fn indexable(passages: &[Passage]) -> String {
    let keys = passages
        .iter()
        .flat_map(|it| &it.keys)
        .map(|it| it.as_str().into());
    let texts = passages.iter().map(|it| index_tokens(&it.text));
    texts.chain(keys).collect::<Vec<_>>().join(BOUNDARY)
}

/// Divides a chat's turns into documents. Starting at any document gives the same later documents.
#[derive(Debug)]
pub struct DocumentBuilder {
    open: Document,
    /// The turns and bytes that the open document covers.
    turns: usize,
    bytes: usize,
    finished: Vec<Document>,
}

impl Document {
    /// The document with a chat's titles. For the default chat, pass the session's `title` too.
    pub fn of_titles(chat: &ChatRecord, title: Option<&Title>) -> Option<Self> {
        let mut titles: Vec<_> = title.into_iter().chain(&chat.title).collect();
        titles.dedup();
        // A title derived from a prompt would only duplicate that prompt's match.
        let is_derived = chat.title_source == TitleSource::Auto && chat.title_basis.is_some();
        let automatic = chat.title.as_ref().filter(|_| is_derived);
        titles.retain(|title| Some(*title) != automatic);
        let passage = |title: &&Title| Passage {
            turn: None,
            text: title.to_string(),
            keys: Vec::new(),
        };
        (!titles.is_empty()).then(|| Self {
            chat: chat.entry.id.clone(),
            start: None,
            passages: titles.iter().map(passage).collect(),
        })
    }

    /// The documents of all of a chat's turns.
    pub fn of_turns(chat: &ChatId, turns: &[StoredTurn]) -> Vec<Self> {
        let mut builder = DocumentBuilder::new(chat.clone(), TurnOffset::default());
        builder.add(TurnOffset::default(), turns);
        builder.finish()
    }

    /// The length of the text, in bytes.
    pub fn size(&self) -> usize {
        self.passages.iter().map(|it| it.text.len()).sum()
    }
}

impl DocumentBuilder {
    /// A builder whose first document starts at `start`.
    pub fn new(chat: ChatId, start: TurnOffset) -> Self {
        let (start, passages) = (Some(start), Vec::new());
        Self {
            open: Document {
                chat,
                start,
                passages,
            },
            turns: 0,
            bytes: 0,
            finished: Vec::new(),
        }
    }

    /// Adds the next turns, which lack the parts before `start`. A rewound turn is ignored.
    pub fn add(&mut self, start: TurnOffset, turns: &[StoredTurn]) {
        for StoredTurn { position, turn, .. } in turns {
            if let Some(position) = *position {
                self.add_turn(start.max(TurnOffset::of_turn(position)), turn);
            }
        }
    }

    fn add_turn(&mut self, start: TurnOffset, turn: &Turn) {
        let TurnOffset {
            position,
            part: first,
        } = start;
        if first == 0 {
            if self.turns >= TURNS_PER_DOCUMENT || self.bytes >= BYTES_PER_DOCUMENT {
                self.start_document(start);
            }
            self.turns += 1;
            self.bytes += turn.message.size();
            if turn.message.origin != MessageOrigin::SystemNotification {
                self.add_text(turn, position, &turn.message.text, Vec::new());
            }
        }
        for (part, index) in turn.response_parts.iter().zip(first..) {
            if index > 0 && self.bytes >= BYTES_PER_DOCUMENT {
                self.start_document(TurnOffset {
                    position,
                    part: index,
                });
            }
            self.bytes += part.size();
            match part {
                ResponsePart::Markdown { content, .. }
                | ResponsePart::SystemNotification {
                    content,
                    origin: Some(_),
                    ..
                } => self.add_text(turn, position, content, Vec::new()),
                ResponsePart::ToolCall { tool_call } => {
                    let mut text = commands_and_paths(tool_call);
                    let Work { keys, hashes } = Work::of(tool_call, &text);
                    if !hashes.is_empty() {
                        text = format!("{text} → {}", hashes.join(" "));
                    }
                    self.add_text(turn, position, &text, keys);
                }
                _ => {}
            }
        }
    }

    /// Takes the documents that no later turn can join. Also returns where the next one starts.
    pub fn take_finished(&mut self) -> (Vec<Document>, TurnOffset) {
        (
            std::mem::take(&mut self.finished),
            self.open.start.unwrap_or_default(),
        )
    }

    /// Takes the remaining documents.
    pub fn finish(&mut self) -> Vec<Document> {
        self.start_document(TurnOffset::default());
        std::mem::take(&mut self.finished)
    }

    fn start_document(&mut self, start: TurnOffset) {
        if !self.open.passages.is_empty() {
            self.finished.push(Document {
                chat: self.open.chat.clone(),
                start: self.open.start,
                passages: std::mem::take(&mut self.open.passages),
            });
        }
        (self.open.start, self.turns, self.bytes) = (Some(start), 0, 0);
    }

    fn add_text(&mut self, turn: &Turn, position: u32, text: &str, keys: Vec<String>) {
        if !text.is_empty() || !keys.is_empty() {
            self.open.passages.push(Passage {
                turn: Some((turn.id.clone(), position)),
                // Otherwise the final letter of a colour code would become the start of the next word.
                text: without_colours(text).into_owned(),
                keys,
            });
        }
    }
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
            texts.extend(PATCH_LINES.iter().find_map(|it| line.strip_prefix(it)));
        }
    }
    if texts.is_empty() && call.invocation_message != call.display_name {
        return call.invocation_message.clone();
    }
    texts.join(" ")
}
