//! The size limits of stored data.

/// The size of one transcript record, tool output, attachment or edited file, in bytes.
pub const RECORD_BYTES: usize = 64 << 20;
/// The length of a title, a branch or another short name, in characters.
pub const NAME_CHARS: u64 = 1024;
/// The length of a URI, in characters.
pub const URI_CHARS: u64 = 4096;
/// The length of an id, in bytes.
pub const ID_BYTES: usize = 512;
/// The size of one metadata value, in bytes.
pub const METADATA_VALUE_BYTES: usize = 1 << 20;
/// The size of an encoded list payload, in bytes.
pub const PAYLOAD_BYTES: usize = 4 << 20;
/// The number of peer chats in a session.
pub const PEER_CHATS: u64 = 1000;
/// The number of messages in a chat's queue.
pub const QUEUED_MESSAGES: u64 = 1000;
/// The number of working directories of a session.
pub const WORKING_DIRECTORIES: u64 = 1000;
/// The number of artifacts in a list payload. The session's database keeps all artifacts.
pub const LISTED_ARTIFACTS: u64 = 100;
/// The number of pull requests, or of issues, linked to a session.
pub const PULL_REQUESTS: u64 = 10;
/// The nesting of a JSON value that a host stores.
pub const JSON_DEPTH: usize = 64;
/// The number of a host's own keys that are set on a session.
pub const HOST_KEYS: usize = 64;
/// The size of the value of a host's own key, in bytes of JSON.
pub const HOST_VALUE_BYTES: usize = 4 << 10;

/// The most tokens of one kind that count for a turn's model. More can only be a wrong number.
pub const TURN_TOKENS: u64 = 1 << 36;
/// The number of models in a list payload.
pub const LISTED_MODELS: usize = 32;
/// The length of a tag, in characters.
pub const TAG_CHARS: usize = 64;
/// The number of a session's tags.
pub const TAGS: usize = 64;

/// The number of a session's links to the sessions that took over its work.
pub const HANDOFFS: usize = 100;

/// The most bytes in the brief of a handoff.
pub const BRIEF_BYTES: usize = 32_000;
