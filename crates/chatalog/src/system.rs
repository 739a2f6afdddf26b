//! The real clock and the real source of ids.

use chatalog_domain::{Generation, Timestamp};
use chatalog_ports::{Clock, Ids};

pub(crate) struct System;

impl Clock for System {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(jiff::Timestamp::now().as_millisecond())
    }
}

impl Ids for System {
    fn generation(&self) -> Generation {
        Generation::new(uuid::Uuid::new_v4())
    }
}
