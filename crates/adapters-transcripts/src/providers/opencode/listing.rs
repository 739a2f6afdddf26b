//! What discovery knows about a session before its messages are read.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::scan::files::SourceFile;

/// A session's id, and the id of the session that started it.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(super) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parent: Option<String>,
}

/// A session, with a digest that changes whenever the session, a message or a part changes.
pub(super) type ListedSession = (Identity, u64);

/// Where a copy of a conversation is stored.
#[derive(Clone, Hash)]
pub(super) enum Location {
    Files {
        storage: PathBuf,
        identity: Identity,
        file: SourceFile,
    },
    /// Message files whose session file is missing.
    Messages {
        storage: PathBuf,
        first: SourceFile,
    },
    Database(PathBuf),
}
