//! Chatalog's model. Everything here is pure: no I/O, async, clock or randomness.

mod chat;
mod folder;
mod history;
mod ids;
pub mod limits;
mod link;
mod message;
mod metadata;
mod payload;
mod query;
mod row;
mod session;
mod status;
mod time;
mod title;
mod tool_call;
mod transcript;
mod turn;

pub use chat::{Backing, Chat, ChatEntry, ChatKind, ChatList, ChatOrigin, ChatRecord};
pub use folder::FolderUri;
pub use history::{History, StoredTurn};
pub use ids::{
    ChatId, Generation, InvalidId, NativeId, PartId, ProviderId, Revision, StorageId, ToolCallId,
    TurnId,
};
pub use link::{ChatUri, SessionLink, SessionUri};
pub use message::{Attachment, Message, MessageOrigin};
pub use metadata::{
    InvalidValue, Key, Layer, Metadata, MetadataValue, Precedence, RejectedValue,
    SessionMetadataKey, keys,
};
pub use payload::{
    Changes, ChatSummary, GitHubState, GitState, PayloadError, PayloadHash, SealedPayload,
    SessionPayload,
};
pub use query::{Cursor, InvalidCursor, ListFilter, ListQuery, SessionPage};
pub use row::{GitHubSummary, RowHealth, SessionRow};
pub use session::{Envelope, Receipt, Registration, SessionRecord};
pub use status::{Activity, Status, StatusName, UnknownStatus};
pub use time::{InvalidTimestamp, Timestamp};
pub use title::{Title, TitleSource};
pub use tool_call::{CancelReason, Confirmation, ToolCall, ToolContent, ToolStatus};
pub use transcript::{Problem, Spawn, Subagent, Transcript};
pub use turn::{ErrorInfo, ResponsePart, Turn, TurnState, Usage};
