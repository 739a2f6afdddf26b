//! Deciding which conversations an import has to read.

use std::collections::HashMap;
use std::sync::Arc;

use chatalog_domain::{ProviderId, SessionUri};
use chatalog_ports::{SourceRecord, TranscriptSource};

use super::{Import, Job, Outcome};
use crate::Result;

impl Import<'_> {
    /// Finds the conversations of one source that have to be read.
    pub(super) async fn plan(
        &self,
        source: &dyn TranscriptSource,
    ) -> Result<(ProviderId, Vec<Job>)> {
        let provider = source.provider();
        let known: Arc<[SourceRecord]> =
            self.importer.import_cache.sources(&provider).await?.into();
        let discovery = source.discover(Arc::clone(&known)).await;
        let known: HashMap<_, _> = known.iter().map(|record| (&record.id, record)).collect();
        self.note_missing(&provider, &known, &discovery).await?;
        self.tally.searched(&provider, discovery.locations);
        self.tally.problems(discovery.problems);

        let (mut changed, mut joined) = (Vec::new(), Vec::new());
        for candidate in discovery.candidates {
            let record = known.get(&candidate.id);
            match record.filter(|record| record.fingerprint == candidate.fingerprint) {
                Some(record) if record.is_session => {
                    let session = SessionUri::new(provider.clone(), candidate.id);
                    self.tally.outcome(session, Outcome::Unchanged);
                }
                Some(_) => joined.push(candidate.id),
                None => changed.push(candidate),
            }
        }
        let membership = &self.importer.membership;
        if !joined.is_empty() {
            let backed = membership.backed_chats(&provider, joined).await?;
            for chat in backed.into_values() {
                self.tally.outcome(chat.session, Outcome::Unchanged);
            }
        }
        if changed.is_empty() {
            return Ok((provider, Vec::new()));
        }

        let ids: Vec<_> = changed.iter().map(|it| it.id.clone()).collect();
        let tombstones = &self.importer.tombstones;
        let blocked = tombstones.blocked_ids(&provider, ids.clone()).await?;
        changed.retain(|candidate| !blocked.contains(&candidate.id));
        let mut backed = membership.backed_chats(&provider, ids).await?;
        let jobs = changed.into_iter().map(|candidate| Job {
            target: backed.remove(&candidate.id),
            is_stale: known
                .get(&candidate.id)
                .is_some_and(|it| it.fingerprint == SourceRecord::STALE),
            candidate,
        });
        let jobs = jobs
            .filter(|job| job.target.is_some() || !self.known_only)
            .collect();
        Ok((provider, jobs))
    }
}
