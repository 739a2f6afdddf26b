//! Following the list as it changes.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use chatalog_domain::{SessionRow, SessionUri};
use chatalog_ports::{ChangePosition, RowChange, Topic};
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::Result;
use crate::store::Waiter;

/// A change to the list of sessions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "camelCase")]
#[non_exhaustive]
pub enum SessionEvent {
    /// A session entered the list.
    Added(Box<SessionRow>),
    /// A session's row changed. Archiving is such a change.
    Changed(Box<SessionRow>),
    /// A session was deleted or excluded.
    #[non_exhaustive]
    Removed {
        /// The session.
        session: SessionUri,
    },
    /// The catalog was replaced, so the changes are unknown. List the sessions again.
    Reset,
}

/// The changes to the list since the feed was made, whichever process made them.
///
/// Several changes to one session arrive as one event with its latest state, so a slow reader loses
/// nothing and blocks no writer. Create the feed before listing, and treat both `Added` and
/// `Changed` as "insert or replace".
pub struct ChangeFeed {
    listing: Arc<Listing>,
    position: ChangePosition,
    ready: VecDeque<SessionEvent>,
    waiter: Waiter,
}

impl Listing {
    /// Starts to follow the list.
    pub async fn changes(self: &Arc<Self>) -> Result<ChangeFeed> {
        Ok(ChangeFeed {
            position: self.changes.latest().await?,
            listing: Arc::clone(self),
            ready: VecDeque::new(),
            waiter: Waiter::new(Topic::List),
        })
    }
}

impl ChangeFeed {
    /// Waits for the next event. No event is lost if the future is dropped or returns an error.
    pub async fn next(&mut self) -> Result<SessionEvent> {
        loop {
            match self.try_next().await? {
                Some(event) => return Ok(event),
                None => self.listing.store.wait(&mut self.waiter).await,
            }
        }
    }

    /// Returns the next event if one is ready, without waiting.
    pub async fn try_next(&mut self) -> Result<Option<SessionEvent>> {
        if !self.ready.is_empty() {
            return Ok(self.ready.pop_front());
        }
        let log = &self.listing.changes;
        let Some((changes, end)) = log.since(&self.position).await? else {
            self.position = log.latest().await?;
            return Ok(Some(SessionEvent::Reset));
        };
        let mut events = VecDeque::new();
        let row = |entry| self.listing.row(entry);
        for change in changes {
            events.push_back(match change {
                RowChange::Added(entry) => SessionEvent::Added(row(entry).await.into()),
                RowChange::Changed(entry) => SessionEvent::Changed(row(entry).await.into()),
                RowChange::Removed(session) => SessionEvent::Removed { session },
            });
        }
        (self.ready, self.position) = (events, end);
        Ok(self.ready.pop_front())
    }
}

impl fmt::Debug for ChangeFeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeFeed").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use chatalog_ports::testing::{self, Mocks, failure};

    use super::*;
    use crate::App;

    #[tokio::test]
    async fn it_waits_survives_an_error_and_says_when_the_catalog_was_replaced() {
        let at = |sequence| ChangePosition {
            sequence,
            ..ChangePosition::default()
        };
        let entry = testing::entry(&testing::record("claude:/a", "Title"));
        let session = entry.envelope.session.clone();
        let changes = vec![RowChange::Added(entry), RowChange::Removed(session.clone())];
        let mut answers = VecDeque::from([
            (0, Ok(Some((vec![], at(0))))),
            (0, Err(failure())),
            (0, Ok(Some((changes, at(2))))),
            (2, Ok(None)),
        ]);
        let mut mocks = Mocks::default();
        mocks.changes.expect_latest().returning(move || Ok(at(0)));
        mocks.clock.expect_sleep().once().returning(|_| ());
        mocks.changes.expect_since().returning(move |position| {
            let (expected, answer) = answers.pop_front().unwrap();
            assert_eq!(position.sequence, expected);
            answer
        });

        let mut feed = App::new(&mocks.into_ports())
            .listing
            .changes()
            .await
            .unwrap();
        assert!(feed.next().await.is_err());
        assert!(
            matches!(feed.next().await, Ok(SessionEvent::Added(row)) if row.session == session)
        );
        assert_eq!(
            feed.next().await.unwrap(),
            SessionEvent::Removed { session }
        );
        assert_eq!(feed.next().await.unwrap(), SessionEvent::Reset);
    }
}
