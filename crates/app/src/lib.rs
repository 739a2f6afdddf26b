//! Chatalog's use cases. They know the ports, and no technology behind them.

mod conversation;
mod error;
mod import;
mod listing;
mod lookup;
mod sync;

use chatalog_ports::Ports;

pub use conversation::{Conversation, UnreadableChat};
pub use error::{Error, Result};
pub use import::{ImportOptions, ImportProgress, ImportReport, SearchedFolder};

/// The use cases, over one set of ports. Each module adds its own methods.
#[derive(Clone)]
pub struct App {
    ports: Ports,
}

impl App {
    /// Wires the use cases to their ports.
    pub fn new(ports: Ports) -> Self {
        Self { ports }
    }
}
