//! The background task of a long-lived host.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use super::{ReconcileReport, Reconciler};
use crate::store::Store;

/// How often the background task works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Schedule {
    reconcile: Duration,
    verify: Duration,
}

impl Schedule {
    /// Reconciles every 5 seconds, and verifies the next 256 sessions every minute.
    pub fn new() -> Self {
        Self {
            reconcile: Duration::from_secs(5),
            verify: Duration::from_mins(1),
        }
    }

    /// Sets the time between two reconciliations. A reconciliation with nothing to do opens no
    /// session's file.
    pub fn reconcile_every(mut self, interval: Duration) -> Self {
        self.reconcile = interval.max(Duration::from_millis(1));
        self
    }

    /// Sets the time between two batches of verification.
    pub fn verify_every(mut self, interval: Duration) -> Self {
        self.verify = interval;
        self
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::new()
    }
}

impl Reconciler {
    /// Reconciles and verifies all sessions once, and then follows the schedule. It never returns,
    /// and can be dropped at any point. A failure is logged, and the next round retries. The
    /// observer of the `observed` store catches up before each verification.
    pub(crate) async fn maintain(&self, schedule: Schedule, observed: &Store) -> Infallible {
        let log = |error| tracing::warn!(%error, "upkeep failed");
        // A session that failed is skipped until the next verification, to avoid retrying it every
        // few seconds.
        let mut skipped = HashSet::new();
        let mut cursor = None;
        let mut since_verified = None;
        loop {
            let reconciled = self.reconcile_except(&skipped).await;
            skipped.extend(reconciled.map_err(log).unwrap_or_default().failed);
            if since_verified.is_none_or(|waited| waited >= schedule.verify) {
                observed.catch_up_observer().await.unwrap_or_else(log);
            }
            match since_verified {
                None => {
                    let verified = self.verify().await.map_err(log);
                    since_verified = verified.is_ok().then_some(Duration::ZERO);
                }
                Some(waited) if waited >= schedule.verify => {
                    let mut report = ReconcileReport::default();
                    let next = self.verify_batch(cursor.take(), false, &mut report).await;
                    (cursor, since_verified) =
                        (next.map_err(log).ok().flatten(), Some(Duration::ZERO));
                    skipped.clear();
                }
                Some(_) => {}
            }
            self.clock.sleep(schedule.reconcile).await;
            since_verified = since_verified.map(|waited| waited + schedule.reconcile);
        }
    }
}
