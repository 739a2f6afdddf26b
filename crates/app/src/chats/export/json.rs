//! A conversation's JSON, section by section.

use std::collections::HashMap;
use std::fmt::{self, Write as _};

use chatalog_domain::{Chat, ResponsePart, Turn, TurnState};
use serde::Serialize;
use serde_json::value::RawValue;

use super::document::Document;
use crate::chats::Conversation;

#[derive(Default)]
pub(super) struct Json {
    /// What precedes the next item of the open array.
    separator: &'static str,
    /// What closes each open object, innermost last.
    ends: Vec<String>,
}

impl Json {
    /// Writes `value` up to the inside of its empty array with this name.
    fn open(&mut self, out: &mut String, value: &impl Serialize, array: &str) -> fmt::Result {
        let whole = json(value)?;
        // A text search could find the name within a host's `_meta`.
        let members: HashMap<&str, &RawValue> =
            serde_json::from_str(&whole).map_err(|_| fmt::Error)?;
        let array = members.get(array).ok_or(fmt::Error)?.get();
        let (start, end) = whole.split_at(array.as_ptr().addr() - whole.as_ptr().addr() + 1);
        self.ends.push(end.to_owned());
        write!(out, "{}{start}", std::mem::take(&mut self.separator))
    }

    fn close(&mut self, out: &mut String) -> fmt::Result {
        self.separator = ",";
        out.write_str(&self.ends.pop().ok_or(fmt::Error)?)
    }
}

impl Document for Json {
    fn start(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result {
        let mut without_chats = conversation.clone();
        without_chats.chats.clear();
        self.open(out, &without_chats, "chats")
    }

    fn start_chat(&mut self, out: &mut String, chat: &Chat) -> fmt::Result {
        self.open(out, chat, "turns")
    }

    fn start_turn(&mut self, out: &mut String, turn: &Turn, _: u32) -> fmt::Result {
        if turn.state == TurnState::InProgress {
            // The running turn comes after the array of turns, so that array ends early.
            self.ends.last_mut().ok_or(fmt::Error)?.remove(0);
            self.separator = r#"],"activeTurn":"#;
        }
        self.open(out, &turn.without_first_parts(usize::MAX), "responseParts")
    }

    fn part(&mut self, out: &mut String, part: &ResponsePart) -> fmt::Result {
        let separator = std::mem::replace(&mut self.separator, ",");
        write!(out, "{separator}{}", json(part)?)
    }

    fn end_turn(&mut self, out: &mut String, _: &Turn) -> fmt::Result {
        self.close(out)
    }

    fn end_chat(&mut self, out: &mut String, _: &Chat) -> fmt::Result {
        self.close(out)
    }

    fn end(&mut self, out: &mut String, _: &Conversation) -> fmt::Result {
        self.close(out)
    }
}

fn json(value: &impl Serialize) -> Result<String, fmt::Error> {
    serde_json::to_string(value).map_err(|_| fmt::Error)
}
