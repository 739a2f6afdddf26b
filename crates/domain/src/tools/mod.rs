//! The session tools: what they are called, what they take, and how a conversation is shortened.

mod arguments;
mod context;
mod opened;
mod origin;
mod schema;
#[cfg(test)]
mod tests;
mod tool;
mod values;

pub use arguments::{
    Call, CreateChat, CreateSession, DeleteSession, Filters, GetSessionContext, InvalidArgument,
    ListSessions, SearchSessions, SendMessage,
};
pub use context::{CONTEXT_BYTES, Detail, SessionContext};
pub use opened::{LinkKind, OpenLink};
pub use origin::CallOrigin;
pub use tool::Tool;
pub use values::{FromText, Parsed, parse_reference};
