//! The session tools for agents: their names, arguments, and size-limited results.

mod arguments;
mod context;
mod open_link;
mod origin;
mod schema;
mod size;
#[cfg(test)]
mod tests;
mod tool;
mod values;

pub use arguments::{
    Call, CreateChat, CreateSession, DeleteSession, Filters, GetSessionContext, InvalidArgument,
    ListSessions, SearchSessions, SendMessage,
};
pub use context::{ContextWindow, Detail, SessionContext};
pub use open_link::{LinkKind, OpenLink};
pub use origin::CallOrigin;
pub use size::{RESULT_BYTES, RowPage, fit_row, shorten};
pub use tool::Tool;
pub use values::{FromText, Parsed, SessionReference};
