//! The `chatalog/*` methods that forward the library's own events, as `chatalog/event` notifications.

use std::collections::HashMap;
use std::sync::Arc;

use chatalog_domain::TurnId;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Result, require};
use crate::limits;
use crate::outbox::Outbox;
use crate::services::Services;
use crate::wire::rpc::{Reply, notification, reply};

/// How many turns a chat's snapshot has, unless the client says.
const SNAPSHOT_TURNS: u32 = 50;

/// What one connection follows, by the ids that the client chose.
pub(super) struct Followers {
    outbox: Arc<Outbox>,
    tasks: HashMap<u64, AbortOnDropHandle<()>>,
}

#[derive(Deserialize)]
pub(super) struct Follower {
    id: u64,
}

#[derive(Deserialize)]
pub(super) struct FollowChat {
    id: u64,
    channel: String,
    last: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FollowTurn {
    id: u64,
    channel: String,
    turn_id: TurnId,
}

struct Sender {
    id: u64,
    outbox: Arc<Outbox>,
}

impl Followers {
    pub(super) fn new(outbox: Arc<Outbox>) -> Self {
        Self {
            outbox,
            tasks: HashMap::new(),
        }
    }

    pub(super) async fn list(&mut self, services: &Services, params: Follower) -> Reply {
        let mut feed = services.app.listing.changes().await?;
        self.start(params.id, |sender| async move {
            loop {
                sender.send(&feed.next().await?).await;
            }
        })
    }

    pub(super) async fn chat(&mut self, services: &Services, params: FollowChat) -> Reply {
        let chat = services.chat(&params.channel).await?;
        let mut events = chat
            .subscribe_to_last(params.last.unwrap_or(SNAPSHOT_TURNS))
            .await?;
        self.start(params.id, |sender| async move {
            loop {
                sender.send(&events.next().await?).await;
            }
        })
    }

    /// Sends the turn once it has ended. A plain request would hold up the connection until then.
    pub(super) async fn turn(&mut self, services: &Services, params: FollowTurn) -> Reply {
        let chat = services.chat(&params.channel).await?;
        self.start(params.id, |sender| async move {
            sender.send(&chat.wait_for(&params.turn_id).await?).await;
            Ok(())
        })
    }

    pub(super) fn stop(&mut self, params: &Follower) -> Reply {
        self.tasks.remove(&params.id);
        reply(&())
    }

    fn start<F>(&mut self, id: u64, follow: impl FnOnce(Sender) -> F) -> Reply
    where
        F: Future<Output = Result> + Send + 'static,
    {
        self.tasks.retain(|_, task| !task.is_finished());
        require(!self.tasks.contains_key(&id), "the id is in use")?;
        require(
            self.tasks.len() < limits::SUBSCRIPTIONS,
            "a client follows at most 1,000 things",
        )?;
        let outbox = Arc::clone(&self.outbox);
        let following = follow(Sender {
            id,
            outbox: Arc::clone(&outbox),
        });
        let task = tokio::spawn(async move {
            if let Err(error) = following.await {
                outbox.notify(notification(
                    "chatalog/event",
                    &json!({"id": id, "error": error}),
                ));
            }
        });
        self.tasks.insert(id, AbortOnDropHandle::new(task));
        reply(&())
    }
}

impl Sender {
    async fn send(&self, event: &(impl Serialize + Sync)) {
        let params = json!({"id": self.id, "event": event});
        self.outbox.notify(notification("chatalog/event", &params));
        // Many events can be ready at once, and the connection must get its turn to write them.
        tokio::task::yield_now().await;
    }
}
