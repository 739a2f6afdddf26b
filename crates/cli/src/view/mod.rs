//! Results as text for people.

pub(crate) mod conversation;
pub(crate) mod json;
mod layout;
mod markdown;
pub(crate) mod outcome;
pub(crate) mod pager;
pub(crate) mod pipe;
pub(crate) mod progress;
pub(crate) mod reply;
pub(crate) mod table;
pub(crate) mod text;
mod tool_call;
pub(crate) mod usage;
pub(crate) mod vscode;
