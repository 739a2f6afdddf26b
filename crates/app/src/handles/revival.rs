//! Continuing a chat whose agent has deleted its transcript.

use super::ChatHandle;
use crate::Result;
use crate::live::{ReviveOptions, Revived, TranscriptState};

impl ChatHandle {
    /// Whether the agent has the chat's transcript now. A row says only what the last import found.
    pub async fn transcript_state(&self) -> Result<TranscriptState> {
        Box::pin(self.session.services.transcripts.state(&self.chat)).await
    }

    /// Writes the chat's kept transcript, with its side files, back where its agent looks for it. No file is
    /// overwritten, and none is written outside the agent's history. After a crash, call it again.
    ///
    /// It fails with [`NoHistory`](chatalog_ports::AgentErrorKind::NoHistory) if the transcript is
    /// [lost](TranscriptState::Lost).
    pub async fn revive(&self, options: ReviveOptions) -> Result<Revived> {
        Box::pin(
            self.session
                .services
                .transcripts
                .revive(&self.chat, options),
        )
        .await
    }
}
