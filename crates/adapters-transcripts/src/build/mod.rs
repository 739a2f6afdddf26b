//! The provider-independent code that builds a session from records.

pub(crate) mod answers;
mod changes;
mod chat;
mod content;
pub(crate) mod events;
mod facts;
mod markup;
mod subagents;
mod tree;
mod vocabulary;

pub(crate) use changes::{ChangeCounter, LineCounts, patched_file};
pub(crate) use chat::{ChatBuilder, Checkpoint, TurnRef, add_usage};
pub(crate) use content::{block_attachment, file_attachment, tool_output};
pub(crate) use facts::Facts;
pub(crate) use markup::{between_tags, trim_start, without_context};
pub(crate) use subagents::{ChildChat, has_unclaimed_call, root_of};
pub(crate) use vocabulary::ToolVocabulary;

/// The text of the notice that marks where an agent compacted its context.
pub(crate) fn compaction_notice(summary: &str) -> String {
    let notice = format!("Conversation compacted\n\n{}", summary.trim());
    notice.trim_end().to_owned()
}
