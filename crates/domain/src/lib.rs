//! Chatalog's model. Everything here is pure: no I/O, async, clock or randomness.

#![cfg_attr(not(test), warn(clippy::disallowed_methods, clippy::disallowed_types))]

mod chat;
mod chat_data;
mod colour;
mod deletion;
mod folder;
mod history;
mod ids;
mod journal;
pub mod legacy;
pub mod limits;
mod link;
mod membership;
mod message;
mod metadata;
mod payload;
mod problem;
pub mod provider;
mod query;
mod queue;
mod resume;
mod row;
pub mod search;
mod session;
mod status;
pub mod stream;
mod surrogates;
mod time;
mod title;
mod tool_call;
pub mod tools;
mod transcript;
mod turn;

pub use chat::{Backing, Chat, ChatEntry, ChatInfo, ChatKind, ChatOrigin, ChatRecord, Selection};
pub use chat_data::{
    Annotation, AttachmentInfo, ChangedFile, Changeset, FileEdit, FileEditSummary, Item, ItemKey,
    ItemKind, ItemValue, ReviewedFile,
};
pub use colour::without_colours;
pub use deletion::{DeletedResources, Exclusion, ExclusionSource, LedgerEntry};
pub use folder::FolderUri;
pub use history::{Correction, History, StoredTurn};
pub use ids::{
    ChatId, Generation, InvalidId, NativeId, PartId, ProviderId, Revision, StorageId, ToolCallId,
    TurnId,
};
pub use journal::Journal;
pub use link::{ChatUri, SessionLink, SessionUri};
pub use membership::ChatList;
pub use message::{Attachment, Message, MessageOrigin};
pub use metadata::{
    InvalidValue, Key, Layer, Metadata, MetadataEntry, MetadataValue, Precedence, RejectedValue,
    SessionMetadataKey, keys,
};
pub use payload::{
    Artifact, ArtifactKind, Changes, ChatSummary, CreatedBy, FolderPicker, GitHubState, GitState,
    MultiRoot, PayloadError, PayloadHash, Project, PullRequestState, SealedPayload, SessionPayload,
    SourceControl,
};
pub use problem::Problem;
pub use query::{Cursor, FlagFilters, InvalidCursor, ListFilter, ListQuery, SessionPage};
pub use queue::{Approve, QueuedMessage};
pub use resume::ResumeCommand;
pub use row::{GitHubSummary, RowHealth, SessionRow};
pub use session::{Envelope, Receipt, Registration, SessionRecord};
pub use status::{Activity, Status, StatusName, UnknownStatus};
pub use surrogates::mend_surrogates;
pub use time::{InvalidTimestamp, Timestamp};
pub use title::{Title, TitleSource};
pub use tool_call::{CancelReason, Confirmation, ToolCall, ToolContent, ToolStatus};
pub use transcript::{Spawn, Subagent, Transcript};
pub use turn::{ErrorInfo, ResponsePart, Turn, TurnState, Usage};
