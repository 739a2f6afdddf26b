//! Whether one chat of a session is read or archived.

use serde::{Deserialize, Serialize};

use super::{ItemKind, ItemValue};
use crate::Timestamp;

/// A chat's own marks. Lists show only those of the session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChatFlags {
    /// The activity up to this time has been read. Without it, the chat is read if its session is.
    pub read_at: Option<Timestamp>,
    /// Whether the chat is archived.
    pub archived: bool,
}

impl ItemValue for ChatFlags {
    const KIND: ItemKind = ItemKind::Flags;

    fn name(&self) -> String {
        "flags".to_owned()
    }
}
