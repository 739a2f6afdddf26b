//! The real clock, source of ids and runner of tasks.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use chatalog_domain::Timestamp;
use chatalog_ports::{Clock, Ids, Task, Tasks};

pub(crate) struct System;

#[async_trait]
impl Clock for System {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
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

impl Tasks for System {
    fn spawn(&self, task: Task) {
        tokio::spawn(task);
    }
}

/// How many seconds the system's time zone is ahead of UTC.
pub(crate) fn utc_offset(time: Timestamp) -> i32 {
    let time = jiff::Timestamp::from_millisecond(time.as_millis()).unwrap_or(jiff::Timestamp::MAX);
    jiff::tz::TimeZone::system().to_offset(time).seconds()
}
