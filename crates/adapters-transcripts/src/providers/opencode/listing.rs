//! What is known of a session before its messages are read.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::scan::files::SourceFile;

/// Which session something is, and which one started it.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(super) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parent: Option<String>,
}

/// A session, with a digest that changes whenever it or one of its messages or parts does.
pub(super) type Listed = (Identity, u64);

/// Where a copy of a conversation is kept.
#[derive(Clone, Hash)]
pub(super) enum Place {
    Files {
        storage: PathBuf,
        identity: Identity,
        file: SourceFile,
    },
    /// The files of its messages, without one of its own.
    Messages {
        storage: PathBuf,
        first: SourceFile,
    },
    Database(PathBuf),
}
