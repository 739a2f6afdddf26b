//! Following a session with all its chats.
//!
//! One task polls the session's row. Each followed chat has a task of its own, so that a slow read of
//! one chat holds up no other.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Weak};

use chatalog_domain::{ChatId, ChatInfo, Revision, SessionRow, SessionUri};
use chatalog_ports::{CatalogEntry, Fingerprint};
use tokio::sync::mpsc;

use super::details::replace;
use super::{ChatEvent, Subscription, SubscriptionEvent, Subscriptions};
use crate::Result;
use crate::store::{ChatRef, POLL_INTERVAL, Waiter};

/// The most turns in a snapshot.
const SNAPSHOT_TURNS: u32 = 50;
/// How many events can wait. Past that, each chat falls behind like a slow [`Subscription`].
const WAITING_EVENTS: usize = 64;

type Events = mpsc::Sender<Result<SubscriptionEvent>>;

/// A session's row and list of chats, and the events of those chats.
///
/// The default chat and the peers are always followed, and a subagent while it runs or when it
/// changes. Each time, a chat's events begin with a snapshot of its last 50 turns. They are those of
/// a [`Subscription`].
pub struct SessionSubscription {
    session: SessionUri,
    events: mpsc::Receiver<Result<SubscriptionEvent>>,
}

/// The task that polls the session.
struct Poller {
    service: Arc<Subscriptions>,
    session: SessionUri,
    events: Events,
    /// The session's revision and the number of followed chats, at the last poll.
    seen: Option<(Revision, usize)>,
    row: Option<Box<SessionRow>>,
    chats: Vec<ChatInfo>,
    followers: HashMap<ChatId, Follower>,
}

struct Follower {
    /// The chat's files when its task last started.
    files: Fingerprint,
    task: Weak<()>,
}

impl Subscriptions {
    pub(crate) async fn subscribe_to_session(
        self: &Arc<Self>,
        session: &SessionUri,
    ) -> Result<SessionSubscription> {
        let (sender, events) = mpsc::channel(WAITING_EVENTS);
        let mut poller = Poller {
            service: Arc::clone(self),
            session: session.clone(),
            events: sender,
            seen: None,
            row: None,
            chats: Vec::new(),
            followers: HashMap::new(),
        };
        Box::pin(poller.poll()).await?;
        self.tasks.spawn(Box::pin(poller.run()));
        Ok(SessionSubscription {
            session: session.clone(),
            events,
        })
    }

    /// Passes on a chat's events until the chat is gone, the subscriber has left, or a subagent is idle.
    async fn forward(&self, chat: ChatId, mut subscription: Subscription, events: Events) {
        loop {
            let event = tokio::select! {
                () = events.closed() => return,
                event = subscription.next() => event,
            };
            let is_idle = match &event {
                Ok(ChatEvent::Snapshot(chat)) => chat.active_turn.is_none(),
                Ok(ChatEvent::Action(action)) => action.ends_turn(),
                Ok(_) => false,
                Err(error) if error.is_missing_chat() => return,
                Err(_) => {
                    self.clock.sleep(POLL_INTERVAL).await;
                    false
                }
            };
            let event = event.map(|event| SubscriptionEvent::Chat {
                chat: chat.clone(),
                event,
            });
            if events.send(event).await.is_err() || is_idle && chat.is_subagent() {
                return;
            }
        }
    }
}

impl SessionSubscription {
    /// Waits for the next event. No event is lost if the future is dropped or returns an error.
    pub async fn next(&mut self) -> Result<SubscriptionEvent> {
        let event = self
            .events
            .recv()
            .await
            .unwrap_or(Ok(SubscriptionEvent::Removed));
        if let Ok(SubscriptionEvent::Removed) = event {
            // A closed channel stops the chats' tasks, and repeats this event.
            self.events = mpsc::channel(1).1;
        }
        event
    }
}

impl Poller {
    async fn run(mut self) {
        let mut waiter = Waiter::of_session(&self.session);
        while !self.events.is_closed() {
            self.service.store.wait(&mut waiter).await;
            match self.poll().await {
                Ok(()) => {}
                Err(error) if error.is_missing_session() => {
                    return self.send(Ok(SubscriptionEvent::Removed)).await;
                }
                Err(error) => self.send(Err(error)).await,
            }
        }
    }

    async fn poll(&mut self) -> Result<()> {
        let Subscriptions {
            store,
            listing,
            chats,
            ..
        } = &*self.service;
        let entry = store.entry(&self.session).await?;
        let followed = self.followers.values().filter(|it| it.is_running()).count();
        if self.seen == Some((entry.revision, followed)) && !entry.dirty {
            return Ok(());
        }
        let row = Box::new(listing.row(entry.clone()).await);
        let chats = chats.list(&self.session).await?;
        if let Some(row) = replace(&mut self.row, Some(row)).flatten() {
            self.send(Ok(SubscriptionEvent::Row(row))).await;
        }
        if let Some(chats) = replace(&mut self.chats, chats) {
            self.send(Ok(SubscriptionEvent::Chats(chats))).await;
        }
        let started = self.follow_chats(&entry).await?;
        self.seen = Some((entry.revision, followed + started));
        Ok(())
    }

    /// Starts a task for each chat that needs one, and returns their number.
    async fn follow_chats(&mut self, entry: &CatalogEntry) -> Result<usize> {
        let service = Arc::clone(&self.service);
        let list = service.store.chat_list(&self.session).await?;
        let storage = |chat: &ChatInfo| {
            vec![
                list.get(&chat.id)
                    .map_or(&entry.storage, |it| &it.storage)
                    .clone(),
            ]
        };
        let all_files = service
            .session_store
            .fingerprints(self.chats.iter().map(storage).collect())
            .await?;
        let running = entry.cached().unwrap_or_default().running_chats();

        let mut started = 0;
        for (ChatInfo { id, .. }, files) in self.chats.iter().zip(all_files) {
            let is_due = match self.followers.get(id) {
                Some(follower) if follower.is_running() => continue,
                Some(follower) => follower.files != files,
                None => self.seen.is_some() || !id.is_subagent() || running.contains(id),
            };
            let alive = Arc::new(());
            self.followers.insert(
                id.clone(),
                Follower {
                    files,
                    task: Arc::downgrade(&alive),
                },
            );
            if is_due {
                let subscription = service.start(&ChatRef::new(&self.session, id), SNAPSHOT_TURNS);
                let (forwarder, id, events) =
                    (Arc::clone(&service), id.clone(), self.events.clone());
                service.tasks.spawn(Box::pin(async move {
                    forwarder.forward(id, subscription, events).await;
                    drop(alive);
                }));
                started += 1;
            }
        }
        Ok(started)
    }

    async fn send(&self, event: Result<SubscriptionEvent>) {
        // If the subscriber has left, the next poll is the last.
        let _ = self.events.send(event).await;
    }
}

impl Follower {
    fn is_running(&self) -> bool {
        self.task.strong_count() > 0
    }
}

impl fmt::Debug for SessionSubscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SessionSubscription({})", self.session)
    }
}
