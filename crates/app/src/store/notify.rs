//! Calling the store's observer, if it has one.

use chatalog_domain::SessionUri;
use chatalog_ports::LockWait;

use super::{Locked, Store};
use crate::{Result, WriteOutcome};

impl Store {
    /// Runs a write to a value that the observer's program (VS Code) can also change.
    ///
    /// Writing the value that is already stored changes nothing, so an earlier change in the other
    /// program would override it. The write is therefore repeated if the observer pulls in a
    /// change.
    pub(crate) async fn overwrite<'a, F: Future<Output = Result<WriteOutcome>>>(
        &'a self,
        session: &SessionUri,
        write: impl Fn(Locked<'a>) -> F,
    ) -> Result<WriteOutcome> {
        let lock = || async {
            let locked = self.lock(session, LockWait::Full).await;
            locked.map(Locked::unobserved)
        };
        let outcome = Box::pin(write(lock().await?)).await?;
        match self.after_write(session).await {
            Ok(true) => match Box::pin(write(lock().await?)).await? {
                WriteOutcome::Unchanged => Ok(outcome),
                again => Ok(again.after(self.after_write(session).await)),
            },
            observed => Ok(outcome.after(observed)),
        }
    }

    /// Tells the observer about a write, and returns whether the observer changed the session.
    /// Saving a [`Locked`] session calls this automatically. The caller must not hold a session's
    /// lock.
    pub(crate) async fn after_write(&self, session: &SessionUri) -> Result<bool> {
        let Some(observer) = &self.observer else {
            return Ok(false);
        };
        let result = observer.after_write(session).await;
        result.inspect_err(|error| tracing::warn!(%session, %error, "the mirror is behind"))
    }

    pub(crate) async fn before_read(&self, session: &SessionUri) {
        if let Some(observer) = &self.observer
            && let Err(error) = observer.before_read(session).await
        {
            tracing::warn!(%session, %error, "the mirror could not be read");
        }
    }

    pub(crate) async fn catch_up_observer(&self) -> Result<()> {
        match &self.observer {
            Some(observer) => observer.catch_up().await,
            None => Ok(()),
        }
    }
}
