//! The server's limits. `docs/server.md` states them.

use std::time::Duration;

/// The largest message from a client. A larger one ends its connection.
pub(crate) const MESSAGE_BYTES: usize = 32 << 20;
/// How much of a client's input can wait to be handled, before the server stops reading it.
pub(crate) const INPUT_BYTES: usize = 64 << 20;
/// How many bytes of notifications can wait for a client, before it is disconnected.
pub(crate) const OUTPUT_BYTES: usize = 64 << 20;
/// How many responses can wait for a client, before the server stops handling its requests.
pub(crate) const RESPONSES: usize = 4;
/// The most connections. As many again can be in their handshake.
pub(crate) const CONNECTIONS: usize = 256;
/// The most subscriptions of one client. It can have as many recordings, and follow as many things.
pub(crate) const SUBSCRIPTIONS: usize = 1000;
/// The most sessions that have had no turn yet. One more discards the oldest.
pub(crate) const UNSAVED_SESSIONS: usize = 1000;
/// The most actions that are kept for clients that reconnect, and the most changes to the list.
pub(crate) const REPLAY_ACTIONS: usize = 1000;
/// The most bytes of those actions.
pub(crate) const REPLAY_BYTES: usize = 8 << 20;
/// How long a client that has left is remembered.
pub(crate) const RECONNECT_TIME: Duration = Duration::from_secs(30);
/// How long a WebSocket handshake can take.
pub(crate) const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// How long to wait for a cancelled turn to end.
pub(crate) const STOP_TIME: Duration = Duration::from_secs(10);
