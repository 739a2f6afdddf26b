//! Noticing changes to a chat's title, draft and queue, for which there are no actions.

use std::collections::VecDeque;

use chatalog_domain::{Chat, Message, QueuedMessage, TurnId};
use chatalog_ports::TurnScope;

use super::{ChatEvent, FileWatch, Subscriptions};
use crate::Result;
use crate::store::ChatRef;

/// What a subscriber has been told.
#[derive(Default)]
pub(super) struct Details {
    title: String,
    draft: Option<Message>,
    queue: Vec<QueuedMessage>,
    /// The last turn that started. The store can learn of it later than the subscriber.
    started: Option<TurnId>,
    watch: FileWatch,
}

impl Details {
    pub(super) fn note_snapshot(&mut self, chat: &Chat) {
        self.title.clone_from(&chat.title);
        self.queue.clone_from(&chat.queued_messages);
        self.started = chat.all_turns().last().map(|it| it.id.clone());
        self.watch = FileWatch::default();
    }

    pub(super) fn note_start(&mut self, turn: &TurnId) {
        self.queue.retain(|it| it.id != *turn);
        self.started = Some(turn.clone());
    }

    /// Adds an event for each difference between the store and what the subscriber was told.
    pub(super) async fn poll(
        &mut self,
        service: &Subscriptions,
        chat: &ChatRef,
        ready: &mut VecDeque<ChatEvent>,
    ) -> Result<()> {
        let storage = service.store.storage(chat).await?;
        let Some(watch) = service.poll_files(self.watch, &storage).await? else {
            return Ok(());
        };
        let record = service
            .chat_store
            .read(&storage, TurnScope::None)
            .await?
            .record;
        let title = record.title.map(|it| it.to_string()).unwrap_or_default();
        let draft = service.chats.items_in(chat, &storage).await?.pop();
        let mut queue = service.chats.queued(chat, &storage).await?;
        queue.retain(|it| Some(&it.id) != self.started.as_ref());
        service.chats.drop_started(&storage, &mut queue).await?;

        self.watch = watch;
        ready.extend(replace(&mut self.title, title).map(ChatEvent::Title));
        ready.extend(replace(&mut self.draft, draft).map(ChatEvent::Draft));
        ready.extend(replace(&mut self.queue, queue).map(ChatEvent::Queue));
        Ok(())
    }
}

/// Stores and returns `new`, unless it equals `known`.
pub(super) fn replace<T: Clone + PartialEq>(known: &mut T, new: T) -> Option<T> {
    (*known != new).then(|| {
        known.clone_from(&new);
        new
    })
}
