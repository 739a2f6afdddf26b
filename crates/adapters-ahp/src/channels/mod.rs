//! The root, sessions and chats, as clients subscribe to them.
//!
//! A channel holds the state that its subscribers have, and changes it only while it holds its lock. It
//! stays open while a client is subscribed. Locks are taken in the order chat, session, root.

mod channel;
mod chat;
mod registry;
mod root;
mod session;
mod subscriber;

pub(crate) use self::registry::{Channels, SPEC_SESSION};
pub(crate) use self::subscriber::Subscriber;
