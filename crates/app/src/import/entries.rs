//! Updating a session from a transcript that is in the store, and not among an agent's files.

use chatalog_domain::{ChatId, Problem, ProviderId, SessionUri};
use chatalog_ports::{BackedChat, TranscriptReader};

use super::Importer;
use super::refresh::tail_or_whole;

/// The result of storing a transcript's turns.
#[derive(Default)]
pub(crate) struct Decoded {
    /// The state for the next reading, or `None` if that must start from the beginning.
    pub(crate) reader_state: Option<String>,
    pub(crate) problems: Vec<Problem>,
}

impl Importer {
    /// Merges the transcript into the session's default chat and its subagents. The transcript says
    /// nothing about the agent's own files, so the caller passes on whether those are missing.
    pub(crate) async fn decode(
        &self,
        provider: &ProviderId,
        session: &SessionUri,
        reader: &dyn TranscriptReader,
        is_source_missing: bool,
    ) -> Result<Decoded, Problem> {
        let problem = |cause: String| Problem::new(session.to_string(), cause);
        let target = BackedChat {
            session: session.clone(),
            chat: ChatId::default_chat(),
        };
        let mut tail = reader.read_tail().await;
        loop {
            let (mut reading, extent) = tail_or_whole(tail.take(), reader).await?;
            reading.is_source_missing = is_source_missing;
            let refreshed = Box::pin(self.refresh(provider, &target, &mut reading, extent)).await;
            let Some(refreshed) = refreshed.map_err(|it| problem(it.with_cause()))? else {
                continue;
            };
            if refreshed.is_deferred {
                return Err(problem(
                    "its turns wait, because the chat is running".into(),
                ));
            }
            let is_complete = !reading.incomplete && refreshed.failures.is_empty();
            let failures = refreshed.failures.iter().map(|it| problem(it.with_cause()));
            reading.problems.extend(failures);
            return Ok(Decoded {
                reader_state: is_complete.then_some(reading.reader_state),
                problems: reading.problems,
            });
        }
    }
}
