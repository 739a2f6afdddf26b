//! Chatalog's model. Everything here is pure: no I/O, async, clock or randomness.

#![cfg_attr(not(test), warn(clippy::disallowed_methods, clippy::disallowed_types))]

mod chat;
mod deletion;
mod error;
pub mod handoff;
mod history;
mod ids;
mod json;
pub mod legacy;
pub mod limits;
mod listing;
mod metadata;
mod payload;
pub mod provider;
pub mod reading;
pub mod sdk;
pub mod search;
pub mod secrets;
mod session;
pub mod stream;
mod text;
mod time;
pub mod tools;
pub mod usage;

pub use chat::activity::Activity;
pub use chat::changes::{TurnChanges, TurnOffset};
pub use chat::items::{
    Annotation, AttachmentInfo, ChangedFile, Changeset, ChatFlags, FileEdit, FileEditSummary,
    FileInfo, Item, ItemKey, ItemKind, ItemValue, KeptFile, KeptVersion, LogBatch, LogRecord,
    ReviewedFile,
};
pub use chat::message::{Attachment, Message, MessageOrigin};
pub use chat::meta::Meta;
pub use chat::queue::{Approve, QueuedMessage};
pub use chat::tool_call::{CancelReason, Confirmation, ToolCall, ToolContent, ToolStatus};
pub use chat::turn::{ErrorInfo, ResponsePart, Turn, TurnState};
pub use chat::usage::{Tokens, Usage};
pub use chat::{Backing, Chat, ChatEntry, ChatInfo, ChatKind, ChatOrigin, ChatRecord, Selection};
pub use deletion::{DeletedResources, Exclusion, ExclusionSource, LedgerEntry};
pub use error::{InvalidValue, ensure};
pub use history::problem::Problem;
pub use history::transcript::{Spawn, Subagent, SubagentLinks, Transcript};
pub use history::windows::{TurnEntry, Window};
pub use history::{Correction, Difference, History, Spilled, StoredTurn, TurnSummary};
pub use ids::folder::FolderUri;
pub use ids::link::{ChatUri, SessionLink, SessionUri};
pub use ids::{
    ChatId, Generation, InvalidId, NativeId, PartId, ProviderId, Revision, StorageId, ToolCallId,
    TurnId,
};
pub use listing::filter::{FlagFilters, ListFilter, NameFilters, WorkFilters};
pub use listing::query::{Cursor, InvalidCursor, ListQuery, SessionPage};
pub use listing::row::{GitHubSummary, RowHealth, SessionRow};
pub use listing::status::{Status, StatusName, UnknownStatus};
pub use metadata::MergedValues;
pub use metadata::{
    HostValues, Key, Layer, Metadata, MetadataEntry, MetadataValue, Precedence, RejectedValue,
    SessionMetadataKey, Tag, keys,
};
pub use payload::{
    Artifact, ArtifactKind, Changes, ChatSummary, CreatedBy, FolderPicker, GitHubState, GitState,
    MultiRoot, PayloadError, PayloadHash, Project, PullRequestState, SealedPayload, SessionPayload,
    SourceControl,
};
pub use provider::resume::ResumeCommand;
pub use session::chat_list::ChatList;
pub use session::totals::{ChatTotals, SessionTotals, Totals};
pub use session::{Envelope, Receipt, Registration, SessionRecord};
pub use stream::journal::Journal;
pub use text::colour::without_colours;
pub use text::surrogates::mend_surrogates;
pub use text::terminal::{is_terminal_control, printable};
pub use text::title::{Title, TitleBasis, TitleSource};
pub use time::{InvalidTimestamp, Timestamp};
