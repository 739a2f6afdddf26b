//! Which process runs which chat.

use std::pin::Pin;

use async_trait::async_trait;
use chatalog_domain::{StorageId, TurnId};

use crate::StoreError;

/// Exclusive claims on chats. A lease ends when its holder drops it or dies.
///
/// A store on a server also ends it when its holder loses the connection. The lease is then a fence: until
/// it is dropped, every write to its chat through the same [`Storage`](crate::Storage) fails as
/// [`LeaseLost`](crate::StoreErrorKind::LeaseLost).
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Leases: Send + Sync {
    /// Takes a lease without waiting. `None` if it is held, even by this process.
    async fn take(&self, chat: &StorageId, claim: Claim) -> Result<Option<Lease>, StoreError>;

    /// Whether a lease is held. Asking never makes a [`take`](Self::take) fail.
    async fn is_held(&self, chat: &StorageId, claim: Claim) -> Result<bool, StoreError>;

    /// The chats whose holders have released their lease or died since the last call. A power loss may lose some.
    async fn take_ended(&self) -> Result<Vec<StorageId>, StoreError>;
}

/// What a lease on a chat is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    /// Running the chat, or recording it.
    Holder,
    /// Waiting to take over from the holder.
    Standby,
    /// Reserving this queued message, so that the chat's holder does not run it.
    Message(TurnId),
}

/// Holds a lease until it is dropped.
pub type Lease = Box<dyn HeldLease>;

/// A lease that has been taken.
pub trait HeldLease: Send + Sync {
    /// Completes when the store has ended the lease, so that its holder can stop its agent.
    fn lost(&self) -> Pin<Box<dyn Future<Output = StoreError> + Send>> {
        Box::pin(std::future::pending())
    }
}

/// A lease that holds nothing, for tests.
impl HeldLease for () {}
