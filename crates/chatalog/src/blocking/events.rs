//! The blocking sources of events.

use std::time::Duration;

use super::runtime::block_on;
use crate::{ChatEvent, Result, SessionEvent, SubscriptionEvent};

macro_rules! receiver {
    ($name:ident($inner:ty) -> $event:ty) => {
        wrapper!(
            #[derive(Debug)]
            $name($inner)
        );

        impl $name {
            /// Waits for the next event.
            pub fn recv(&mut self) -> Result<$event> {
                block_on(self.0.next())?
            }

            /// Waits for the next event, and returns `None` if there is none in time. Changes that are
            /// found by polling need a timeout of more than 100 ms.
            pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<$event>> {
                block_on(async { tokio::time::timeout(timeout, self.0.next()).await })?
                    .ok()
                    .transpose()
            }
        }
    };
}

receiver!(Subscription(crate::Subscription) -> ChatEvent);
receiver!(SessionSubscription(crate::SessionSubscription) -> SubscriptionEvent);
receiver!(ChangeFeed(crate::ChangeFeed) -> SessionEvent);

impl ChangeFeed {
    methods! { crate::ChangeFeed:
        fn try_next([&mut]) -> Option<SessionEvent>;
    }
}
