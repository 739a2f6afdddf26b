//! The notifications that this process has received.
//!
//! A payload is the number of a slot. Sessions share slots, so a listener needs no list of its topics.

use chatalog_ports::{Seen, Topic};
use tokio::sync::watch;

use crate::codec::digest;

const SLOTS: usize = 2 + 256;

pub(crate) struct Notifications(watch::Sender<Received>);

struct Received {
    count: u64,
    /// For each slot, the count after its latest notification.
    latest: Vec<u64>,
}

pub(super) fn slot(topic: &Topic) -> usize {
    match topic {
        Topic::List => 0,
        Topic::Queues => 1,
        Topic::Session(session) => 2 + usize::from(digest(&session.to_string())[0]),
    }
}

impl Notifications {
    pub(super) fn new() -> Self {
        Self(watch::Sender::new(Received {
            count: 0,
            latest: vec![0; SLOTS],
        }))
    }

    pub(super) fn receive(&self, payload: &str) {
        self.0.send_modify(|received| {
            received.count += 1;
            if let Some(latest) = payload
                .parse()
                .ok()
                .and_then(|it: usize| received.latest.get_mut(it))
            {
                *latest = received.count;
            }
        });
    }

    /// Wakes every waiter, because a connection has begun to listen or has closed.
    pub(crate) fn wake_all(&self) {
        self.0.send_modify(|received| {
            received.count += 1;
            received.latest.fill(received.count);
        });
    }

    pub(crate) fn seen(&self) -> Seen {
        Seen(self.0.borrow().count)
    }

    pub(crate) async fn wait(&self, topic: &Topic, seen: Seen) {
        let slot = slot(topic);
        self.wait_until(|received| received.latest[slot] > seen.0)
            .await;
    }

    /// Waits until a connection has closed.
    pub(super) async fn closed(&self, is_closed: impl Fn() -> bool) {
        self.wait_until(|_| is_closed()).await;
    }

    async fn wait_until(&self, holds: impl Fn(&Received) -> bool) {
        // This fails only without a sender.
        let _ = self.0.subscribe().wait_for(holds).await;
    }
}
