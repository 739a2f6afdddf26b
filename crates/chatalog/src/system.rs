//! The real clock and the real source of ids.

use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::Timestamp;
use chatalog_ports::{Clock, Ids};

pub(crate) struct System;

#[async_trait]
impl Clock for System {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(jiff::Timestamp::now().as_millisecond())
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

impl Ids for System {
    fn unique(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }
}
