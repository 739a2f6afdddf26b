//! Chatalog is the session store for coding agents.
//!
//! One central SQLite catalog lists every session at once, and each conversation lives in a
//! database of its own. There is no daemon: any number of processes can use one data directory.
//!
//! ```
//! use chatalog::{Chatalog, ListQuery};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> chatalog::Result<()> {
//! # let scratch = tempfile::tempdir().unwrap();
//! # let data_dir = scratch.path();
//! let store = Chatalog::open(data_dir).await?;
//! for row in store.list(ListQuery::new().unread().limit(10)).await?.sessions {
//!     let conversation = store.conversation(&row.open_link).await?;
//!     println!("{} has {} turns", row.session, conversation.chats[0].turns.len());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Calls need a Tokio runtime, of either flavour. The library prints nothing, and reads no
//! environment variable unless asked to.
//!
//! # Features
//!
//! - `transcripts` (default): imports the history of Claude Code, Codex and Copilot CLI.

mod builder;
mod store;
mod system;

pub use builder::Builder;
#[cfg(feature = "transcripts")]
pub use chatalog_adapters_transcripts::AgentFolders;
pub use chatalog_app::{
    Conversation, Error, ImportOptions, ImportProgress, ImportReport, Result, SearchedFolder,
    UnreadableChat,
};
pub use chatalog_domain::{
    Activity, Attachment, CancelReason, Changes, Chat, ChatId, ChatKind, ChatOrigin, ChatUri,
    Confirmation, Cursor, ErrorInfo, FolderUri, GitHubSummary, GitState, InvalidCursor, InvalidId,
    InvalidTimestamp, InvalidValue, ListFilter, ListQuery, Message, MessageOrigin, NativeId,
    PartId, PayloadError, Problem, ProviderId, ResponsePart, RowHealth, SessionLink, SessionPage,
    SessionRow, SessionUri, Status, StatusName, Timestamp, Title, TitleSource, ToolCall,
    ToolCallId, ToolContent, ToolStatus, Turn, TurnId, TurnState, UnknownStatus, Usage, limits,
};
pub use chatalog_ports::{StoreError, StoreErrorKind};
pub use store::Chatalog;
