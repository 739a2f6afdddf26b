//! The extension point for sources of sessions other than transcripts.

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{ImportOptions, Tally};
use crate::Result;

/// Adds work before and after an import reads the transcripts.
#[async_trait]
pub(crate) trait ImportHook: Send + Sync {
    /// Runs under the import lock, and must await `transcripts`.
    async fn around(
        &self,
        options: &ImportOptions,
        tally: &Tally<'_>,
        transcripts: BoxFuture<'_, Result<()>>,
    ) -> Result<()>;
}
