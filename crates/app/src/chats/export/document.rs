//! What an export needs of a format.

use std::fmt;

use chatalog_domain::{Chat, ResponsePart, Turn};

use crate::chats::Conversation;

/// Appends the sections of a document to `out`. The methods are called in the document's order.
///
/// The conversation has only the outlines of its turns, a chat has no turns, and a turn may lack parts.
pub(super) trait Document: Send + Sync {
    fn start(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result;

    fn start_chat(&mut self, out: &mut String, chat: &Chat) -> fmt::Result;

    /// `number` counts from 1.
    fn start_turn(&mut self, out: &mut String, turn: &Turn, number: u32) -> fmt::Result;

    fn part(&mut self, out: &mut String, part: &ResponsePart) -> fmt::Result;

    fn end_turn(&mut self, out: &mut String, turn: &Turn) -> fmt::Result;

    fn end_chat(&mut self, out: &mut String, chat: &Chat) -> fmt::Result;

    fn end(&mut self, out: &mut String, conversation: &Conversation) -> fmt::Result;

    /// Whether a subagent's chat follows the part that started it, instead of the earlier chats.
    fn nests_subagents(&self) -> bool {
        false
    }
}
