//! The API for hosts without Tokio. Each call blocks its thread until it is done.
//!
//! ```
//! use chatalog::blocking::{AgentTurn, Chatalog};
//! use chatalog::stream::EventKind;
//! use chatalog::{AgentFailure, NewSession};
//!
//! fn echo(turn: AgentTurn) -> Result<(), AgentFailure> {
//!     Ok(turn.emit(EventKind::TextDelta(turn.prompt().to_owned()))?)
//! }
//!
//! # fn main() -> chatalog::Result<()> {
//! # let scratch = tempfile::tempdir().unwrap();
//! # let data_dir = scratch.path();
//! let store = Chatalog::builder(data_dir).blocking_agent("echo".parse()?, echo).open_blocking()?;
//! let mut sent = store.start_session(NewSession::new("echo".parse()?), "Hello")?;
//! assert_eq!(sent.wait()?.reply(), "Hello");
//! store.close()
//! # }
//! ```
//!
//! The types have the methods of their async namesakes, and convert to and from those. One background
//! thread, shared by the whole process, saves recordings and runs queues. Within a Tokio runtime, a
//! call fails with [`Error::InsideRuntime`](crate::Error::InsideRuntime).

#[macro_use]
mod runtime;

mod agent;
mod events;
mod handles;
mod store;

pub use self::agent::AgentTurn;
pub use self::events::{ChangeFeed, SessionSubscription, Subscription};
pub use self::handles::{ChatHandle, Recorded, Recording, Sent, Session};
pub use self::store::{Chatalog, Export, Legacy, Tools};
