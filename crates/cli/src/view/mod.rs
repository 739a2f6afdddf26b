//! Results as text for people.

pub(crate) mod conversation;
pub(crate) mod json;
pub(crate) mod outcome;
pub(crate) mod pager;
pub(crate) mod pipe;
pub(crate) mod progress;
pub(crate) mod reply;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod vscode;
