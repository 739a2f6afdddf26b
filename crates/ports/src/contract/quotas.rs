//! Rate limits.

use std::time::Duration;

use chatalog_domain::Timestamp;

use crate::{Quota, Storage};

pub async fn a_quota_counts_the_uses_within_its_window(stores: &Storage) {
    let quota = |name| Quota {
        name,
        limit: 2,
        window: Duration::from_millis(100),
    };
    let reserve = async |name, millis| {
        let now = Timestamp::from_millis(millis);
        stores.quotas.reserve(quota(name), now).await.unwrap()
    };
    assert!(reserve("a", 1000).await && reserve("a", 1000).await);
    assert!(!reserve("a", 1099).await && reserve("b", 1099).await);

    let first = Timestamp::from_millis(1000);
    stores.quotas.release(quota("a"), first).await.unwrap();
    assert!(reserve("a", 1099).await && !reserve("a", 1099).await);
    assert!(reserve("a", 1100).await && !reserve("a", 1100).await);
    assert!(reserve("a", 1).await, "the clock was set back");
}
