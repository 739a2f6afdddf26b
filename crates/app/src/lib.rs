//! Chatalog's use cases. They depend on the ports, and never on an adapter.
//!
//! Each folder is a service that holds only the ports and the lower services that it uses. From the
//! bottom up: `store`, `listing`, `search`, `deletion`, `sessions`, `chats`, `maintenance`, `import`,
//! `live`, `handles`, `tools`, `vscode`. [`App`] wires them together.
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
mod outcome;
mod problem;
mod search;
mod sessions;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
mod tools;
mod vscode;
mod weak_map;

pub use app::App;
pub use chats::{
    ChatOutline, Conversation, Export, ExportFormat, NewChat, TurnPage, TurnQuery, UnreadableChat,
};
pub use deletion::Deletion;
pub use error::{Error, LegacyError, Result};
pub use handles::{ChatHandle, Handles, Recorded, Recording, Sent, Session};
pub use import::{
    ImportOptions, ImportProgress, ImportReport, Importer, ProfileReport, SearchedFolder,
};
pub use listing::{ChangeFeed, Listing, SessionEvent};
pub use live::{
    ChatEvent, NewSubagent, Prompt, SessionSubscription, Subscription, SubscriptionEvent,
};
pub use maintenance::{
    BackupReport, DoctorReport, Finding, FindingKind, RebuildReport, ReconcileReport, Reconciler,
    Recovery, Schedule,
};
pub use outcome::{DeleteOutcome, Saved, WriteOutcome};
pub use problem::DataProblem;
pub use search::{Search, SearchHit, SearchResults};
pub use sessions::{NewSession, SessionUpdate};
pub use tools::{Refusal, ToolError, ToolErrorKind, Tools, Writes};
pub use vscode::{Legacy, LegacyStatus, Mirror};
