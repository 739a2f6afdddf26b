//! Chatalog's use cases. They know the ports, and no technology behind them.

#![cfg_attr(not(test), warn(clippy::disallowed_methods, clippy::disallowed_types))]

mod chat;
mod conversation;
mod deletion;
mod error;
mod exclusion;
mod feed;
mod import;
mod ledger;
#[cfg_attr(not(feature = "legacy"), path = "legacy/disabled.rs")]
mod legacy;
mod listing;
mod live;
mod lookup;
mod markdown;
mod problem;
mod search;
mod session;
mod tools;
mod upkeep;
mod weak_map;
mod write;

use std::sync::Arc;

use chatalog_ports::Ports;

pub use chat::{ChatHandle, NewChat, TurnPage, TurnQuery};
pub use conversation::{Conversation, UnreadableChat};
pub use deletion::DeleteOutcome;
pub use error::{Error, Result};
pub use feed::{ChangeFeed, SessionEvent};
pub use import::{ImportOptions, ImportProgress, ImportReport, SearchedFolder};
#[cfg(feature = "legacy")]
pub use legacy::{Legacy, LegacyError, LegacyStatus, Mirror, ProfileReport};
pub use live::{ChatEvent, Prompt, Recorded, Recording, Sent, Subscription};
pub use problem::DataProblem;
pub use search::{SearchHit, SearchResults};
pub use session::{NewSession, Session, SessionUpdate};
pub use tools::{Refusal, ToolError, ToolErrorKind, Tools, Writes};
pub use upkeep::{
    BackupReport, DoctorReport, Finding, FindingKind, RebuildReport, ReconcileReport, Schedule,
};
pub use write::{Saved, WriteOutcome};

/// The use cases, over one set of ports. Each module adds its own methods.
#[derive(Clone)]
pub struct App {
    ports: Arc<Ports>,
    queues: Arc<write::Queues>,
    #[cfg(feature = "legacy")]
    legacy: Option<Arc<dyn chatalog_ports::legacy::LegacyStore>>,
    channels: Arc<live::Channels>,
    savers: Arc<live::Savers>,
    cores: fn() -> usize,
}

impl App {
    /// Wires the use cases to their ports.
    pub fn new(ports: Ports) -> Self {
        Self {
            ports: Arc::new(ports),
            queues: Arc::default(),
            #[cfg(feature = "legacy")]
            legacy: None,
            channels: Arc::default(),
            savers: Arc::default(),
            cores: || 1,
        }
    }

    /// Says how to count the cores, which takes too long to do at every start.
    #[must_use]
    pub fn with_cores(self, cores: fn() -> usize) -> Self {
        Self { cores, ..self }
    }
}
