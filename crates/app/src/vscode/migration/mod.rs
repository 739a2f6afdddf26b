//! One pass over a profile. Each session is committed separately, so the pass can stop at any
//! point.

mod backings;

use std::path::Path;

use chatalog_domain::{Problem, SessionUri};
use chatalog_ports::legacy::Survey;
use chatalog_ports::{Fingerprint, RegisterOutcome, SourceRecord};

use super::creation::Candidate;
use super::plan::{ABSENT, Plan, Work};
use super::sync::{Leftover, ProfileSync, SyncTrigger};
use crate::import::{ImportOptions, Outcome, ProfileReport, Tally};
use crate::{Error, Result};

/// A batch is large enough to share the cost of one fsync, and small enough to be listed soon and
/// redone cheaply.
const BATCH_SIZE: usize = 256;

pub(crate) struct Migration<'a> {
    sync: ProfileSync<'a>,
    trigger: SyncTrigger,
    options: &'a ImportOptions,
    tally: &'a Tally<'a>,
    survey: Survey,
    report: ProfileReport,
    /// The records that are not yet written to the import cache.
    sync_records: Vec<SourceRecord>,
    /// The sessions to synchronise again after their transcripts are imported.
    deferred: Vec<SessionUri>,
    /// The conversations that back a chat, and so are not sessions of their own.
    backings: Vec<SessionUri>,
}

impl<'a> Migration<'a> {
    pub(super) async fn begin(
        sync: ProfileSync<'a>,
        trigger: SyncTrigger,
        options: &'a ImportOptions,
        tally: &'a Tally<'a>,
    ) -> Result<Self> {
        let survey = sync.vscode.survey(&sync.profile).await?;
        let report = ProfileReport {
            path: sync.profile.clone(),
            era: survey.era,
            complete: true,
            mirrored: 0,
            deleted: Vec::new(),
            hidden: Vec::new(),
            conflicts: Vec::new(),
            unreferenced: Vec::new(),
        };
        let mut migration = Self {
            backings: survey.backings.clone(),
            sync,
            trigger,
            options,
            tally,
            survey,
            report,
            sync_records: Vec::new(),
            deferred: Vec::new(),
        };
        if let Some(needs) = migration.needs().await? {
            migration.report_problems();
            migration.migrate_all(needs).await?;
            migration.hide_backings().await?;
        }
        Ok(migration)
    }

    pub(super) fn profile(&self) -> &Path {
        &self.sync.profile
    }

    /// Does the work that had to wait for the transcripts. Sets the completion marker if no work
    /// remains.
    pub(crate) async fn finish(mut self) -> Result<ProfileReport> {
        if self.trigger == SyncTrigger::Import {
            self.trigger = SyncTrigger::AfterTranscripts;
            for session in std::mem::take(&mut self.deferred) {
                self.sync_session(&session).await;
            }
        }
        let plan = Plan::new(&self.sync).await?;
        let mut unknown = plan.missing_from_profile(&self.survey).await?;
        unknown.retain(|it| self.is_wanted(it));
        for session in unknown {
            self.sync_session(&session).await;
        }
        self.report.complete &= self.deferred.is_empty();
        let is_complete = self.report.complete;
        let completion = self.sync.completion(&self.survey, is_complete).await?;
        if !Plan::new(&self.sync).await?.has(&completion) {
            self.sync_records.push(completion);
        }
        self.record().await?;
        Ok(self.report)
    }

    /// Returns the work that each session needs, or `None` if the completion marker shows that the
    /// whole profile is up to date.
    async fn needs(&mut self) -> Result<Option<Vec<(SessionUri, Work)>>> {
        let plan = Plan::new(&self.sync).await?;
        let may_trust = self.options.skips_verification && self.sync.since.is_none();
        let is_complete = may_trust && plan.has(&self.sync.completion(&self.survey, true).await?);
        let mut needs = Vec::new();
        for (session, surveyed) in &self.survey.sessions {
            if !self.is_wanted(session) {
                self.report.complete &= is_complete;
            } else if !is_complete {
                needs.push((session.clone(), plan.need(session, *surveyed).await?));
            } else if plan.was_listed(session) {
                self.tally.outcome(session.clone(), Outcome::Unchanged);
            }
        }
        Ok((!is_complete).then_some(needs))
    }

    fn is_wanted(&self, session: &SessionUri) -> bool {
        let providers = &self.options.providers;
        providers.is_empty() || providers.contains(session.provider())
    }

    fn report_problems(&mut self) {
        let era = self.survey.era;
        let cause = format!(
            "its layout (era {era}) is newer than those known in full, so the import may be incomplete"
        );
        let newer = (!era.is_supported()).then(|| Problem::new(self.profile(), cause));
        self.tally
            .problems(self.survey.problems.drain(..).chain(newer));
    }

    async fn migrate_all(&mut self, needs: Vec<(SessionUri, Work)>) -> Result<()> {
        let vscode = self.sync.vscode;
        let profiles = &vscode.profiles;
        let mut entries = Vec::new();
        let mut new = Vec::new();
        let mut known = Vec::new();
        for (session, need) in needs {
            match need {
                Work::Nothing => {}
                Work::Unchanged => self.tally.outcome(session, Outcome::Unchanged),
                Work::Creation => new.push(session),
                Work::Sync => known.push(session),
                Work::Exclusion => entries.push(
                    self.sync
                        .exclusion(&session, self.sync.deleted_in_profile()),
                ),
                Work::Tombstone => match profiles.write_tombstone(self.profile(), &session).await {
                    Ok(()) => {
                        self.report.mirrored += 1;
                        self.report.deleted.push(session);
                    }
                    Err(error) => self.report_skipped(&session, &error.into()),
                },
                Work::Inclusion => {
                    self.sync.include(&session).await?;
                    match vscode.store.find_entry(&session).await? {
                        Some(_) => known.push(session),
                        None => new.push(session),
                    }
                }
            }
        }
        vscode.store.log_entries(entries).await?;
        self.tally.expect(new.len() + known.len());
        for session in known {
            self.sync_session(&session).await;
            self.tally.job_done();
        }
        for batch in new.chunks(BATCH_SIZE) {
            self.create(batch).await?;
            self.record().await?;
        }
        Ok(())
    }

    async fn create(&mut self, sessions: &[SessionUri]) -> Result<()> {
        let vscode = self.sync.vscode;
        let batch = vscode.store.begin_batch().await?;
        let mut staged = Vec::new();
        for session in sessions {
            match self.sync.stage(session, &*batch).await {
                Ok(Candidate::Session(new)) => staged.push(new),
                Ok(Candidate::Backing) => self.backings.push(session.clone()),
                Ok(Candidate::Unused) => {}
                Err(error) => self.report_skipped(session, &error),
            }
            self.tally.job_done();
        }
        if staged.is_empty() {
            return Ok(batch.settle(Vec::new()).await?);
        }
        batch.publish().await?;
        let entries = staged.iter().map(|it| it.entry.clone()).collect();
        let outcomes = vscode.catalog.register(entries).await?;
        vscode.store.settle(&*batch).await?;

        for (new, outcome) in staged.into_iter().zip(outcomes) {
            let session = new.entry.first.envelope.session;
            match outcome {
                RegisterOutcome::Registered => self.tally.outcome(session.clone(), Outcome::Added),
                RegisterOutcome::Exists => {}
                // The conversation was imported as a session of its own, and then deleted in
                // Chatalog.
                RegisterOutcome::Deleted => continue,
                RegisterOutcome::BackingTaken => {
                    self.report_skipped(&session.clone(), &Error::BackingTaken { session });
                    continue;
                }
            }
            if new.is_whole && outcome == RegisterOutcome::Registered {
                self.tally.problems(new.problems);
                let entry = vscode.store.find_entry(&session).await?;
                let entry = entry.filter(|it| it.revision == new.entry.first.revision);
                let sync_record =
                    entry.and_then(|it| self.sync.sync_record(self.fingerprint(&session), &it));
                self.sync_records.extend(sync_record);
            } else {
                self.sync_session(&session).await;
            }
        }
        Ok(())
    }

    async fn sync_session(&mut self, session: &SessionUri) {
        let mut done = match Box::pin(self.sync.run(session, self.trigger)).await {
            Ok(done) => done,
            Err(error) if error.is_missing_session() => return,
            Err(error) => return self.report_skipped(session, &error),
        };
        self.report.mirrored += usize::from(done.is_mirrored);
        self.report.conflicts.append(&mut done.conflicts);
        self.tally.problems(done.problems);
        let Some(entry) = done.entry else {
            return self.report.hidden.push(session.clone());
        };
        if self.survey.sessions.contains_key(session) {
            let outcome = if done.is_updated {
                Outcome::Updated
            } else {
                Outcome::Unchanged
            };
            self.tally.outcome(session.clone(), outcome);
        }
        match done.leftover {
            Some(Leftover::LocalTurns) => self.deferred.push(session.clone()),
            Some(Leftover::UnreadFiles) => self.report.complete = false,
            // The session is not recorded as synchronised until an import has reported its
            // conflicts.
            Some(Leftover::Conflicts) => {}
            None => self
                .sync_records
                .extend(self.sync.sync_record(self.fingerprint(session), &entry)),
        }
    }

    fn fingerprint(&self, session: &SessionUri) -> Fingerprint {
        let surveyed = self.survey.sessions.get(session);
        surveyed.map_or(ABSENT, |it| it.fingerprint)
    }

    fn report_skipped(&mut self, what: &impl std::fmt::Display, error: &Error) {
        let cause = format!("{what} is left for another try: {}", error.with_cause());
        self.tally.problems([Problem::new(self.profile(), cause)]);
        self.report.complete = false;
    }

    async fn record(&mut self) -> Result<()> {
        if !self.sync_records.is_empty() {
            let records = std::mem::take(&mut self.sync_records);
            let cache = &self.sync.vscode.import_cache;
            cache.record(&self.sync.source()?, records.into()).await?;
        }
        Ok(())
    }
}
