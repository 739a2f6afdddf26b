//! Serves the store over the Agent Host Protocol.
//!
//! From the outside in: `server` accepts clients over a `websocket` or a pair of streams. A `connection`
//! passes each message to `methods`. Those open `channels`, which remember what clients were told
//! of a session or a chat, and publish each difference from the store through the `hub`.

mod channels;
mod connection;
mod error;
mod hub;
mod limits;
mod methods;
mod outbox;
mod server;
mod services;
mod turns;
mod websocket;
mod wire;

pub use error::AhpError;
pub use server::{AhpListener, AhpServer};
