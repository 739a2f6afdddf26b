//! The leases and locks that this process believes it holds. A write checks them with the server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chatalog_domain::{SessionUri, StorageId};
use chatalog_ports::{StoreError, StoreErrorKind};

use super::client::Connection;
use crate::codec::Result;

const DISCONNECTED: &str = "the connection to PostgreSQL was lost";

/// The token of each subject and claim.
#[derive(Default)]
pub(crate) struct Fences(Mutex<HashMap<(String, String), i64>>);

/// An entry of [`Fences`], until it is dropped.
pub(crate) struct Fence {
    fences: Arc<Fences>,
    key: (String, String),
    token: i64,
}

impl Fence {
    pub(crate) const HOLDER: &str = "holder";
    pub(crate) const BATCH: &str = "batch";
    /// The lock of a session. Its token is an advisory lock that is held along with it.
    pub(crate) const LOCK: &str = "lock";

    pub(crate) fn remove(&self) {
        let mut tokens = self.fences.tokens();
        if tokens.get(&self.key) == Some(&self.token) {
            tokens.remove(&self.key);
        }
    }
}

impl Fences {
    fn tokens(&self) -> MutexGuard<'_, HashMap<(String, String), i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn token(&self, subject: &str, claim: &str) -> Option<i64> {
        self.tokens()
            .get(&(subject.to_owned(), claim.to_owned()))
            .copied()
    }

    /// Notes a claim that the server has granted with this token.
    pub(crate) fn add(self: &Arc<Self>, subject: &str, claim: &str, token: i64) -> Fence {
        let key = (subject.to_owned(), claim.to_owned());
        self.tokens().insert(key.clone(), token);
        Fence {
            fences: Arc::clone(self),
            key,
            token,
        }
    }

    /// Fails if this process has lost the session's lock while it was writing the session's other chats.
    pub(crate) async fn check_lock(
        &self,
        transaction: &Connection,
        session: &SessionUri,
    ) -> Result<()> {
        match self.token(&session.to_string(), Fence::LOCK) {
            Some(token)
                if !transaction
                    .value::<bool>("SELECT is_connected($1)", &[&token])
                    .await? =>
            {
                Err(disconnected(format!("the lock of {session}")))
            }
            _ => Ok(()),
        }
    }

    /// Fails if this process has lost its lease on the chat.
    pub(crate) async fn check_chat(
        &self,
        transaction: &Connection,
        chat: &StorageId,
    ) -> Result<()> {
        let is_valid = self
            .is_valid(transaction, chat.as_str(), Fence::HOLDER)
            .await?;
        is_valid.then_some(()).ok_or_else(Self::lease_lost)
    }

    pub(crate) fn lease_lost() -> StoreError {
        StoreError::new(StoreErrorKind::LeaseLost, "the chat").because(DISCONNECTED)
    }

    /// Fails if this process has lost the batch of one of these databases, which another may then remove.
    pub(crate) async fn check_batches(
        &self,
        transaction: &Connection,
        databases: &[String],
    ) -> Result<()> {
        let mut batches: Vec<_> = databases
            .iter()
            .filter_map(|it| it.split('/').next())
            .collect();
        batches.dedup();
        for batch in batches {
            if !self.is_valid(transaction, batch, Fence::BATCH).await? {
                return Err(disconnected("a batch of new chats".to_owned()));
            }
        }
        Ok(())
    }

    /// The row's lock keeps the next holder waiting until this transaction has ended.
    async fn is_valid(&self, transaction: &Connection, subject: &str, claim: &str) -> Result<bool> {
        let Some(token) = self.token(subject, claim) else {
            return Ok(true);
        };
        let sql = "SELECT 1 FROM leases WHERE subject = $1 AND claim = $2 AND token = $3
                   AND is_connected(holder) FOR SHARE";
        // The lease may also have been released meanwhile.
        Ok(transaction.exists(sql, &[&subject, &claim, &token]).await?
            || self.token(subject, claim) != Some(token))
    }
}

fn disconnected(what: String) -> StoreError {
    StoreError::new(StoreErrorKind::Unreachable, what).because(DISCONNECTED)
}

impl Drop for Fence {
    fn drop(&mut self) {
        self.remove();
    }
}
