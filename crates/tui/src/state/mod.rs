//! What the picker shows, and how keys and replies change it. Nothing here does I/O.

mod keys;
mod overlay;
mod pager;
mod picker;
mod sessions;

pub(crate) use keys::{HELP, LIST_HINTS, READER_HINTS};
pub(crate) use overlay::{Menu, Overlay, Question};
pub(crate) use pager::Pager;
pub(crate) use picker::{Effect, Notice, State};
pub(crate) use sessions::Sessions;
