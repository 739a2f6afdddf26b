//! Rate limits that all processes share.

use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::Timestamp;

use crate::StoreError;

/// How often something may be done.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    /// What is counted. The name is stored.
    pub name: &'static str,
    /// The most uses within the window.
    pub limit: u32,
    /// How long a use counts.
    pub window: Duration,
}

/// The recent uses of each quota.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Quotas: Send + Sync {
    /// Records one use at `now`. Returns `false`, and records nothing, if the limit is reached.
    async fn reserve(&self, quota: Quota, now: Timestamp) -> Result<bool, StoreError>;

    /// Takes back one use that was recorded at `reserved_at`.
    async fn release(&self, quota: Quota, reserved_at: Timestamp) -> Result<(), StoreError>;
}
