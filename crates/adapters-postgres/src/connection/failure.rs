//! Sorts the driver's errors into the ports' kinds, and retries those that another writer caused.

use std::error::Error as _;
use std::time::{Duration, Instant};

use chatalog_ports::{StoreError, StoreErrorKind};
use tokio_postgres::error::{DbError, SqlState};

use crate::codec::{Result, random};

/// As long as any healthy writer may need.
const FULL_WAIT: Duration = Duration::from_secs(15);

pub(super) fn store_error(place: &str, error: &tokio_postgres::Error) -> StoreError {
    // The server's detail can quote a row, so only its message is kept.
    let (kind, cause) = match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => (kind_of(refusal), refusal.message().to_owned()),
        (None, Some(cause)) => (StoreErrorKind::Unreachable, format!("{error}: {cause}")),
        (None, None) => (StoreErrorKind::Unreachable, error.to_string()),
    };
    StoreError::new(kind, place).because(cause)
}

fn kind_of(error: &DbError) -> StoreErrorKind {
    let code = error.code();
    // Two writers have claimed one session or conversation, which the loser sees when it tries again.
    let is_race = *code == SqlState::UNIQUE_VIOLATION
        && matches!(error.table(), Some("sessions" | "chat_backings"));
    if is_race
        || [
            SqlState::LOCK_NOT_AVAILABLE,
            SqlState::T_R_DEADLOCK_DETECTED,
        ]
        .contains(code)
    {
        StoreErrorKind::Busy
    } else if [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT].contains(code) {
        StoreErrorKind::Foreign
    } else {
        // Not even the server's reports of corruption count as damage: a repair must not act on them.
        StoreErrorKind::Unreachable
    }
}

/// Runs a transaction again while it is busy. A pooled connection waits only briefly for a lock, so
/// that waiters cannot take all the connections that the lock's holder needs.
pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + FULL_WAIT;
    loop {
        match attempt().await {
            Err(error) if error.kind() == StoreErrorKind::Busy && Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(random().unsigned_abs() % 50)).await;
            }
            result => return result,
        }
    }
}
