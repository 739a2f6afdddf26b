//! Chatalog's use cases. They depend on the ports, and never on an adapter.
//!
//! Each folder is a service that holds only the ports and the lower services that it uses. From the
//! bottom up: `store`, `listing`, `search`, `usage`, `deletion`, `sessions`, `chats`, `maintenance`, `import`,
//! `merge`, `sdk`, `live`, `handles`, `tools`, `vscode`. [`App`] wires them together.
//!
//! A few large functions return a `BoxFuture`. An `async fn` is compiled again in every crate that
//! awaits it, and makes the future of each caller larger.

#![cfg_attr(not(test), warn(clippy::disallowed_methods, clippy::disallowed_types))]

mod app;
mod chats;
mod deletion;
mod error;
mod handles;
mod import;
mod listing;
mod live;
mod maintenance;
mod merge;
mod outcome;
mod problem;
mod sdk;
mod search;
mod sessions;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod tools;
mod usage;
mod vscode;
mod weak_map;

pub use app::App;
pub use chats::{
    ChatOutline, Conversation, Export, ExportFormat, ExportOptions, NewChat, ReadOptions,
    RewoundTurn, TurnPage, TurnQuery, UnreadableChat,
};
pub use deletion::Deletion;
pub use error::{Error, LegacyError, Result};
pub use handles::{ChatHandle, Handles, Recorded, Recording, Sent, Session};
pub use import::{
    ImportOptions, ImportProgress, ImportReport, Importer, ProfileReport, SearchedFolder,
};
pub use listing::{ChangeFeed, Listing, SessionEvent};
pub use live::{
    ChatEvent, NewSubagent, Prompt, ReviveOptions, Revived, SessionSubscription, Subscription,
    SubscriptionEvent, TranscriptState,
};
pub use maintenance::{
    BackupReport, DoctorReport, Finding, FindingKind, RebuildReport, ReconcileReport, Reconciler,
    Recovery, Schedule,
};
pub use merge::{MergeOptions, MergeReport, Merging};
pub use outcome::{DeleteOutcome, Saved, WriteOutcome};
pub use problem::DataProblem;
pub use sdk::{ClaudeStore, OpenaiStore, StoredSession};
pub use search::{Search, SearchHit, SearchResults};
pub use sessions::{NewSession, SessionUpdate};
pub use tools::{Refusal, ToolError, ToolErrorKind, Tools, Writes};
pub use usage::{Accounting, UsageResults};
pub use vscode::{Legacy, LegacyStatus, Mirror};
