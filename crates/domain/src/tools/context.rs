//! Shortening a conversation for a model. The same turns always give the same result.

use serde::{Deserialize, Serialize};

use super::size::{shorten, size};
use crate::{ResponsePart, SessionLink, SessionUri, ToolCall, ToolStatus, Turn, TurnState};

/// The maximum length of a tool's name, and of its input, in characters.
const TOOL_CHARS: usize = 200;

/// How much of each turn to return.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "String")]
pub enum Detail {
    /// The start of the prompt and of the reply.
    #[default]
    Summary,
    /// The whole reply, and the names of the tools called.
    Digest,
    /// The tools' inputs too, and more of the prompt.
    Full,
}

/// Consecutive turns of a chat.
#[derive(Debug, Clone, Default)]
pub struct ContextWindow<'a> {
    /// The turns, oldest first.
    pub turns: Vec<&'a Turn>,
    /// How many turns precede them.
    pub earlier: usize,
    /// The number of turns that follow, or 0 if the caller need not be told.
    pub later: usize,
    /// Whether the requested turn was not found, in which case `turns` are the latest turns.
    pub turn_not_found: bool,
    /// If set, only the last turn's reply is returned, starting at this character.
    pub offset: Option<usize>,
}

/// The result of `get_session_context`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionContext {
    session: SessionUri,
    open_link: SessionLink,
    detail: Detail,
    transcript: Vec<Entry>,
    has_more_history: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    later_turns: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    turn_not_found: bool,
    truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    turn: usize,
    state: TurnState,
    #[serde(skip_serializing_if = "String::is_empty")]
    user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    assistant: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<CallEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    #[serde(skip)]
    is_truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
enum CallEntry {
    Name(String),
    WithInput {
        name: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        input: String,
    },
}

impl SessionContext {
    /// The newest turns of `window` that fit into `max_bytes`. Older turns are left for the next
    /// page. A turn is truncated only if it exceeds the limit by itself.
    pub fn new(
        chat: SessionLink,
        detail: Detail,
        window: &ContextWindow,
        max_bytes: usize,
    ) -> Self {
        let mut context = Self {
            session: chat.session().clone(),
            open_link: chat,
            detail,
            transcript: Vec::new(),
            has_more_history: false,
            later_turns: Some(window.later).filter(|later| *later > 0),
            turn_not_found: window.turn_not_found,
            truncated: false,
        };
        let mut budget = max_bytes.saturating_sub(size(&context));
        for (index, turn) in window.turns.iter().enumerate().rev() {
            let number = window.earlier + index + 1;
            let mut entry = match window.offset {
                Some(offset) => Entry::reply_from(number, turn, offset),
                None => Entry::new(number, turn, detail),
            };
            if context.transcript.is_empty() {
                entry.fit(budget, window.offset.unwrap_or(0));
            } else if size(&entry) > budget {
                break;
            }
            budget = budget.saturating_sub(size(&entry) + ",".len());
            context.truncated |= entry.is_truncated;
            context.transcript.insert(0, entry);
        }
        context.has_more_history = context.transcript.first().is_some_and(|it| it.turn > 1);
        context
    }
}

impl Entry {
    fn new(number: usize, turn: &Turn, detail: Detail) -> Self {
        let (prompt_chars, reply_chars) = match detail {
            Detail::Summary => (160, 140),
            Detail::Digest => (300, usize::MAX),
            Detail::Full => (1000, usize::MAX),
        };
        let mut is_truncated = false;
        let mut keep = |text: &str, chars| {
            let kept = shorten(text, chars);
            is_truncated |= kept != text.trim();
            kept
        };
        let call_entry = |call: &ToolCall| match detail {
            Detail::Summary => None,
            Detail::Digest => Some(CallEntry::Name(keep(&call.tool_name, TOOL_CHARS))),
            Detail::Full => Some(CallEntry::WithInput {
                name: keep(&call.tool_name, TOOL_CHARS),
                input: keep(input(call), TOOL_CHARS),
            }),
        };
        Self {
            turn: number,
            state: turn.state,
            tool_calls: turn.tool_calls().filter_map(call_entry).collect(),
            user: keep(&turn.message.text, prompt_chars),
            assistant: keep(&reply(turn), reply_chars),
            next_offset: None,
            is_truncated,
        }
    }

    fn reply_from(number: usize, turn: &Turn, offset: usize) -> Self {
        Self {
            turn: number,
            state: turn.state,
            user: String::new(),
            assistant: reply(turn).chars().skip(offset).collect(),
            tool_calls: Vec::new(),
            next_offset: None,
            is_truncated: false,
        }
    }

    /// Shrinks the entry to `budget` bytes by dropping the last tool calls, and then truncating the
    /// reply. `offset` is the position of this entry's text within the full reply.
    fn fit(&mut self, budget: usize, offset: usize) {
        let mut excess = size(self).saturating_sub(budget);
        self.is_truncated |= excess > 0;
        while excess > 0
            && let Some(call) = self.tool_calls.pop()
        {
            excess = excess.saturating_sub(size(&call) + ",".len());
        }
        if size(self) <= budget {
            return;
        }
        let whole = std::mem::replace(&mut self.assistant, "…".to_owned());
        self.next_offset = Some(offset + whole.len());
        let mut left = budget.saturating_sub(size(self));
        let fits = |character: &char| {
            let rest = left.checked_sub(size(character) - r#""""#.len());
            rest.inspect(|rest| left = *rest).is_some()
        };
        let kept: String = whole.chars().take_while(fits).collect();
        self.next_offset = Some(offset + kept.chars().count());
        self.assistant = kept + "…";
    }
}

impl TryFrom<String> for Detail {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match &*name {
            "summary" => Ok(Self::Summary),
            "digest" => Ok(Self::Digest),
            "full" => Ok(Self::Full),
            _ => Err("it is one of summary, digest and full"),
        }
    }
}

/// The texts of a reply, each as a paragraph.
fn reply(turn: &Turn) -> String {
    let texts = turn.response_parts.iter().filter_map(|part| match part {
        ResponsePart::Markdown { content, .. } => Some(content.trim()),
        _ => None,
    });
    let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    texts.join("\n\n")
}

fn input(call: &ToolCall) -> &str {
    match call.status {
        ToolStatus::Streaming { .. } => "",
        _ => call.tool_input.as_deref().unwrap_or_default(),
    }
}
