//! The layers in which values are stored, and which layer wins.

use serde::{Deserialize, Serialize};

/// Where a metadata value came from. Layers are stored separately, so none overwrites another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Layer {
    /// Read from the agent's own files. The weakest layer.
    Imported,
    /// Migrated from the host that stored the session before.
    Migrated,
    /// Observed while the session ran.
    Live,
    /// Set by a person or a host.
    Stored,
}

/// Which value wins when a key is both set and observed in a running session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Precedence {
    /// The stored value wins, because somebody chose it.
    Stored,
    /// The observed value wins, because the key describes changing state.
    Live,
}

impl Precedence {
    pub(super) const LAYERS: usize = 4;

    pub(super) fn weakest_first(self) -> [Layer; Self::LAYERS] {
        match self {
            Self::Stored => [Layer::Imported, Layer::Migrated, Layer::Live, Layer::Stored],
            Self::Live => [Layer::Imported, Layer::Migrated, Layer::Stored, Layer::Live],
        }
    }
}
