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
//! Calls need a Tokio runtime of either flavour, with its timer enabled, or else use [`blocking`].
//! Any async call can be dropped at any point, which is no worse than a crash. The library prints
//! nothing, and reads no environment variable unless asked to. `examples/host.rs` is a host with its
//! own [`Agent`].
//!
//! # Stability
//!
//! What these pages show keeps working in every later version. The `chatalog-*` crates behind this
//! one are no part of that promise, and neither are hidden items, the wording of messages, `Debug`
//! output, the numbers and order of variants, or implementations of traits from crates other than
//! `std` and `serde`. Those of `serde` are for JSON.
//!
//! Types that can grow are `#[non_exhaustive]`, and so is every variant with named fields. Make
//! them with their constructors, and match them with `_` and `..`. [`Agent`], [`Provider`] and
//! [`Approval`] only gain methods that have defaults.
//!
//! # Features
//!
//! - `acp` (default): runs agents for [`ChatHandle::send`], which needs the runtime's I/O enabled.
//! - `ahp` (default): [serves](Chatalog::ahp_server) the store over the Agent Host Protocol.
//! - `legacy` (default): migrates from VS Code's Agent Host, and mirrors into it. Without it,
//!   no profile is ever attached, and naming one is [`LegacyError::Disabled`](legacy::LegacyError::Disabled).
//! - `mcp` (default): serves the [session tools](Chatalog::tools) over the Model Context Protocol.
//! - `postgres`: keeps the sessions in a [database](Builder::database) that machines share.
//! - `testing`: the module `testing`, with a store in memory for a host's tests.
//! - `transcripts` (default): imports the history of the [built-in providers](ProviderId::built_in).

#[cfg(feature = "acp")]
mod agents;
pub mod blocking;
mod builder;
mod config;
mod database;
mod git;
mod host_agent;
#[cfg(feature = "acp")]
mod platform;
mod provider;
mod store;
mod system;
#[cfg(feature = "testing")]
pub mod testing;
mod upkeep;
#[cfg(feature = "acp")]
mod workers;

/// Live output: the events that a [`Recording`] takes, the actions that a [`Subscription`] gives,
/// and the comparison of action logs.
pub mod stream {
    #[cfg(feature = "transcripts")]
    pub use chatalog_adapters_transcripts::live::Decoder;
    pub use chatalog_domain::stream::{
        Action, ActionLog, ActionRecord, AgentEvent, Difference, DifferingAction, ErrorPart,
        EventKind, Fact, InvalidAction, InvalidLine, Order, Outcome, Permission, Spawned,
        SubagentStart, ToolRequest, ToolResult, Update,
    };
}

/// The bounds on what Chatalog stores. A later version may raise them.
pub mod limits {
    pub use chatalog_domain::limits::{
        HOST_KEYS, HOST_VALUE_BYTES, ID_BYTES, JSON_DEPTH, METADATA_VALUE_BYTES, NAME_CHARS,
        PEER_CHATS, PULL_REQUESTS, QUEUED_MESSAGES, RECORD_BYTES, URI_CHARS, WORKING_DIRECTORIES,
    };
}

/// Migrating from VS Code's Agent Host, and mirroring into it.
pub mod legacy {
    #[cfg(feature = "legacy")]
    pub use chatalog_adapters_vscode::VsCodeFolders;
    pub use chatalog_app::{Legacy, LegacyError, LegacyStatus, Mirror, ProfileReport};
    pub use chatalog_domain::legacy::{Conflict, ConflictField, Era};
}

/// For implementing [`Agent`], [`Provider`] and [`Approval`].
pub use async_trait::async_trait;
pub use builder::Builder;
#[cfg(feature = "acp")]
pub use chatalog_adapters_acp::{AgentCommand, ToolServer};
#[cfg(feature = "ahp")]
pub use chatalog_adapters_ahp::{AhpError, AhpListener, AhpServer};
#[cfg(feature = "mcp")]
pub use chatalog_adapters_mcp::{McpError, serve_mcp};
#[cfg(feature = "transcripts")]
pub use chatalog_adapters_transcripts::AgentFolders;
pub use chatalog_app::{
    BackupReport, ChangeFeed, ChatEvent, ChatHandle, Conversation, DataProblem, DeleteOutcome,
    DoctorReport, Error, Export, ExportFormat, ExportOptions, Finding, FindingKind, ImportOptions,
    ImportProgress, ImportReport, MergeOptions, MergeReport, NewChat, NewSession, Prompt,
    ReadOptions, RebuildReport, ReconcileReport, Recorded, Recording, Refusal, Result,
    ReviveOptions, Revived, RewoundTurn, Saved, Schedule, SearchHit, SearchResults, SearchedFolder,
    Sent, Session, SessionEvent, SessionSubscription, SessionUpdate, Subscription,
    SubscriptionEvent, ToolError, ToolErrorKind, Tools, TranscriptState, TurnPage, TurnQuery,
    UnreadableChat, UsageResults, WriteOutcome, Writes,
};
pub use chatalog_domain::reading::{DiffLine, DiffLineKind, FileDiff, TurnRange};
pub use chatalog_domain::search::{SearchMatch, SearchQuery, Snippet};
pub use chatalog_domain::tools::{InvalidArgument, LinkKind, OpenLink, Tool};
pub use chatalog_domain::usage::{UsageGrouping, UsageQuery, UsageReport, UsageRow, UsageTotal};
pub use chatalog_domain::{
    Activity, Annotation, Approve, Artifact, ArtifactKind, Attachment, AttachmentInfo, Backing,
    CancelReason, ChangedFile, Changes, Changeset, Chat, ChatId, ChatInfo, ChatKind, ChatOrigin,
    ChatSummary, ChatUri, Confirmation, CreatedBy, Cursor, ErrorInfo, Exclusion, FileEdit,
    FileEditSummary, FolderPicker, FolderUri, GitHubState, GitHubSummary, GitState, HostValues,
    InvalidCursor, InvalidId, InvalidTimestamp, InvalidValue, Key, Layer, ListQuery, LogRecord,
    Message, MessageOrigin, Meta, MetadataEntry, MetadataValue, MultiRoot, NativeId, PartId,
    Precedence, Problem, Project, ProviderId, PullRequestState, QueuedMessage, Registration,
    ResponsePart, ResumeCommand, ReviewedFile, RowHealth, Selection, SessionLink,
    SessionMetadataKey, SessionPage, SessionRow, SessionUri, SourceControl, Status, StatusName,
    Tag, Timestamp, Title, TitleSource, Tokens, ToolCall, ToolCallId, ToolContent, ToolStatus,
    Turn, TurnId, TurnState, UnknownStatus, Usage, is_terminal_control, keys, printable,
    without_colours,
};
pub use chatalog_ports::{
    AgentError, AgentErrorKind, Approval, ApprovalRequest, StoreError, StoreErrorKind,
};
pub use config::{Config, ConfigError};
pub use host_agent::{Agent, AgentFailure, AgentTurn, TurnError};
pub use provider::{
    Provider, ProviderConversation, ProviderEntry, ProviderError, ProviderSubagent,
};
pub use store::Chatalog;
pub use upkeep::Upkeep;
