//! Shortening a conversation for a model. The same turns always give the same result.

use serde::{Deserialize, Serialize};

use crate::{ResponsePart, SessionLink, SessionUri, ToolCall, ToolStatus, Turn, TurnState};

/// The most bytes that a [`SessionContext`] has as JSON.
pub const CONTEXT_BYTES: usize = 48_000;

/// The most characters of a tool's name, and of its input.
const TOOL_CHARS: usize = 200;

/// How much of each turn is given.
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

/// The result of `get_session_context`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionContext {
    session: SessionUri,
    open_link: SessionLink,
    detail: Detail,
    transcript: Vec<Entry>,
    has_more_history: bool,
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
    #[serde(skip)]
    is_cut: bool,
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
    /// Compacts consecutive `turns` of a chat, which has `earlier` turns before them.
    ///
    /// The newest turns that fit into [`CONTEXT_BYTES`] are given, and the rest is left to the next
    /// page. Only a turn that is too large by itself is cut to fit.
    pub fn new(chat: SessionLink, detail: Detail, earlier: usize, turns: &[&Turn]) -> Self {
        let mut context = Self {
            session: chat.session().clone(),
            open_link: chat,
            detail,
            transcript: Vec::new(),
            has_more_history: false,
            truncated: false,
        };
        let mut room = CONTEXT_BYTES.saturating_sub(size(&context));
        for (index, turn) in turns.iter().enumerate().rev() {
            let mut entry = Entry::new(earlier + index + 1, turn, detail);
            if context.transcript.is_empty() {
                entry.fit(room - ",".len());
            }
            let Some(left) = room.checked_sub(size(&entry) + ",".len()) else {
                break;
            };
            room = left;
            context.truncated |= entry.is_cut;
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
            Detail::Digest => (300, CONTEXT_BYTES),
            Detail::Full => (1000, CONTEXT_BYTES),
        };
        let mut is_cut = false;
        let mut keep = |text: &str, chars| {
            let kept = shorten(text, chars);
            is_cut |= kept != text.trim();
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
            is_cut,
        }
    }

    /// Gives up the last tool calls, and then the end of the reply.
    fn fit(&mut self, room: usize) {
        let mut excess = size(self).saturating_sub(room);
        self.is_cut |= excess > 0;
        while excess > 0
            && let Some(call) = self.tool_calls.pop()
        {
            excess = excess.saturating_sub(size(&call) + ",".len());
        }
        let mut excess = size(self).saturating_sub(room);
        if excess > 0 {
            excess += '…'.len_utf8();
            while excess > 0
                && let Some(last) = self.assistant.pop()
            {
                excess = excess.saturating_sub(size(&last) - r#""""#.len());
            }
            self.assistant.push('…');
        }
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

fn reply(turn: &Turn) -> String {
    let texts = turn.response_parts.iter().filter_map(|part| match part {
        ResponsePart::Markdown { content, .. } => Some(content.as_str()),
        _ => None,
    });
    texts.collect()
}

fn input(call: &ToolCall) -> &str {
    match call.status {
        ToolStatus::Streaming { .. } => "",
        _ => call.tool_input.as_deref().unwrap_or_default(),
    }
}

/// Trims a text, and cuts it to `limit` Unicode scalar values, of which the last is then `…`.
fn shorten(text: &str, limit: usize) -> String {
    let mut chars = text.trim().chars();
    let mut kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        kept.pop();
        kept.push('…');
    }
    kept
}

fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
