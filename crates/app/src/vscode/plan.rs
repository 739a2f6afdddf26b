//! Deciding, from the catalog and fingerprints alone, which sessions need any work.
//!
//! The import cache has a record for each session, with the profile's fingerprint and the session's
//! revision at their last synchronisation. One more record marks the whole profile as complete.

use std::collections::{HashMap, HashSet};

use chatalog_domain::legacy::ProfileLink;
use chatalog_domain::{ExclusionSource, LedgerEntry, ProviderId, Revision, SessionUri, Timestamp};
use chatalog_ports::legacy::{Survey, SurveyedSession};
use chatalog_ports::{CatalogEntry, Fingerprint, LockWait, SourceRecord};

use super::comparison::Comparison;
use super::sync::{ProfileSync, is_vscode_provider};
use crate::Result;

/// Increase this when a migration starts to read more from a profile, so that migrations run again.
const VERSION: u32 = 1;

const COMPLETION: &str = "complete";

/// Stands for the fingerprint of a session that the profile does not have.
pub(super) const ABSENT: Fingerprint = Fingerprint(0);

pub(super) struct Plan<'a> {
    sync: &'a ProfileSync<'a>,
    records: HashMap<String, SourceRecord>,
    deleted: HashSet<SessionUri>,
    excluded: HashMap<SessionUri, Option<ExclusionSource>>,
}

/// What a URI in the profile needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// The URI is not a session in Chatalog, and should not become one.
    Nothing,
    /// Neither side has changed.
    Unchanged,
    Creation,
    Sync,
    /// The session was deleted in Chatalog, so the profile needs a tombstone.
    Tombstone,
    /// The session was deleted in the profile before it was ever imported.
    Exclusion,
    /// The session was excluded because of a tombstone in the profile, and that tombstone is gone.
    Inclusion,
}

impl ProfileSync<'_> {
    /// The name under which the import cache knows the profile.
    pub(super) fn source(&self) -> Result<ProviderId> {
        Ok(format!("vscode-{}", ProfileLink::mark(&self.name())).parse()?)
    }

    /// Builds the cache record which says that this fingerprint and this row are synchronised.
    /// Restoring anything in the session invalidates the record. Returns `None` if the URI is too
    /// long.
    pub(super) fn sync_record(
        &self,
        fingerprint: Fingerprint,
        entry: &CatalogEntry,
    ) -> Option<SourceRecord> {
        let restored_at = self.restored_at(&entry.envelope.session);
        let restored_at = restored_at.map_or(0, Timestamp::as_millis);
        let revision = entry.revision.0;
        let mirrored = self.since.map(|since| format!(" {since} {revision}"));
        let mirrored = mirrored.unwrap_or_default();
        Some(SourceRecord {
            id: entry.envelope.session.to_string().parse().ok()?,
            fingerprint,
            reader_state: format!("{VERSION} {} {restored_at}{mirrored}", entry.storage),
            is_session: true,
        })
    }

    /// Builds the completion marker. Any change in the profile invalidates it, and so does a
    /// deletion or restoration in Chatalog.
    pub(super) async fn completion(
        &self,
        survey: &Survey,
        is_complete: bool,
    ) -> Result<SourceRecord> {
        let position = self.vscode.tombstones.position().await?.0;
        let (fingerprint, reader_state) = if is_complete {
            (survey.fingerprint, format!("{VERSION} {position}"))
        } else {
            (ABSENT, String::new())
        };
        Ok(SourceRecord {
            id: COMPLETION.parse()?,
            fingerprint,
            reader_state,
            is_session: false,
        })
    }
}

impl<'a> Plan<'a> {
    pub(super) async fn new(sync: &'a ProfileSync<'a>) -> Result<Self> {
        let cache = &sync.vscode.import_cache;
        let records = cache.sources(&sync.source()?).await?;
        let by_id = |it: SourceRecord| (it.id.to_string(), it);
        let records = records.into_iter().map(by_id).collect();
        let (mut deleted, mut excluded) = (HashSet::new(), HashMap::new());
        for standing in sync.vscode.store.standing(None).await? {
            match standing {
                LedgerEntry::DeleteSession { session, .. } => drop(deleted.insert(session)),
                LedgerEntry::Exclude(it) => drop(excluded.insert(it.session, it.source)),
                _ => {}
            }
        }
        Ok(Self {
            sync,
            records,
            deleted,
            excluded,
        })
    }

    pub(super) fn has(&self, record: &SourceRecord) -> bool {
        self.records.get(record.id.as_str()) == Some(record)
    }

    /// Whether a session of the profile was listed in Chatalog after the last migration.
    pub(super) fn was_listed(&self, session: &SessionUri) -> bool {
        self.records.contains_key(&session.to_string())
            && !self.deleted.contains(session)
            && !self.excluded.contains_key(session)
    }

    pub(super) async fn need(
        &self,
        session: &SessionUri,
        surveyed: SurveyedSession,
    ) -> Result<Work> {
        let sync = self.sync;
        if self.deleted.contains(session) {
            return Ok(match sync.since {
                Some(_) if !surveyed.is_deleted => Work::Tombstone,
                _ => Work::Nothing,
            });
        }
        match self.excluded.get(session) {
            Some(Some(source)) if !surveyed.is_deleted && *source == sync.deleted_in_profile() => {
                return Ok(Work::Inclusion);
            }
            Some(_) => return Ok(Work::Nothing),
            None => {}
        }
        Ok(match sync.vscode.store.find_entry(session).await? {
            None if surveyed.is_deleted && sync.restored_at(session).is_none() => Work::Exclusion,
            None => Work::Creation,
            Some(entry) if self.is_synchronised(surveyed.fingerprint, &entry) => Work::Unchanged,
            Some(_) => Work::Sync,
        })
    }

    /// Finds the sessions that the profile lacks, and that may have to be mirrored into it.
    pub(super) async fn missing_from_profile(&self, survey: &Survey) -> Result<Vec<SessionUri>> {
        let Some(since) = self.sync.since else {
            return Ok(Vec::new());
        };
        let is_candidate = |entry: &CatalogEntry| {
            let envelope = &entry.envelope;
            let is_untouched =
                envelope.external && envelope.started_at < since && entry.revision == Revision(0);
            is_vscode_provider(envelope.session.provider())
                && !is_untouched
                && !survey.sessions.contains_key(&envelope.session)
                && !self.is_synchronised(ABSENT, entry)
        };
        let mut found = Vec::new();
        let mut after = None;
        loop {
            let scanned = self.sync.vscode.store.scan(&mut after).await?;
            let listed = scanned.into_iter().filter(|it| !it.excluded);
            let entries = listed.map(|it| it.entry);
            found.extend(entries.filter(is_candidate).map(|it| it.envelope.session));
            if after.is_none() {
                return Ok(found);
            }
        }
    }

    /// The sessions on which a migration would change either side, or that cannot be compared.
    pub(super) async fn pending(&self, survey: &Survey) -> Result<Vec<SessionUri>> {
        let mut needs = Vec::new();
        for (session, surveyed) in &survey.sessions {
            needs.push((session.clone(), self.need(session, *surveyed).await?));
        }
        let missing = self.missing_from_profile(survey).await?;
        needs.extend(missing.into_iter().map(|it| (it, Work::Sync)));
        let mut pending = Vec::new();
        for (session, need) in needs {
            let is_pending = match need {
                Work::Nothing | Work::Unchanged | Work::Exclusion => Ok(false),
                Work::Tombstone | Work::Inclusion => Ok(true),
                Work::Creation => self.sync.would_create(&session).await,
                Work::Sync => Comparison::new(self.sync, &session, LockWait::Full)
                    .await
                    .map(|it| it.is_pending()),
            };
            pending.extend(is_pending.unwrap_or(true).then_some(session));
        }
        Ok(pending)
    }

    fn is_synchronised(&self, fingerprint: Fingerprint, entry: &CatalogEntry) -> bool {
        let record = self.sync.sync_record(fingerprint, entry);
        !entry.dirty && record.is_some_and(|it| self.has(&it))
    }
}
