//! Changing the messages that wait in a queue.

use chatalog_domain::{ItemValue, Message, QueuedMessage, TurnId, ensure};
use chatalog_ports::ChatEdit;

use super::Queue;
use crate::Result;
use crate::store::ChatRef;

impl Queue {
    /// Replaces a waiting message, or removes it. Returns whether it was waiting.
    pub(crate) async fn replace(
        &self,
        chat: &ChatRef,
        turn: &TurnId,
        message: Option<Message>,
    ) -> Result<bool> {
        ensure(
            message.as_ref().is_none_or(|it| !it.is_empty()),
            "a message cannot be blank",
        )?;
        self.edit_waiting(chat, |waiting| {
            let Some(mut entry) = waiting.into_iter().find(|it| it.id == *turn) else {
                return Ok(None);
            };
            let Some(message) = message else {
                return Ok(Some(ChatEdit::remove(QueuedMessage::key(turn.as_str()))));
            };
            entry.message = message;
            Ok(Some(ChatEdit::put(entry.to_item([None, None])?)))
        })
        .await
    }

    /// Puts the named messages first, in that order.
    pub(crate) async fn reorder(&self, chat: &ChatRef, order: &[TurnId]) -> Result<()> {
        let reordered = self.edit_waiting(chat, |mut waiting| {
            waiting.sort_by_key(|entry| {
                order
                    .iter()
                    .position(|it| *it == entry.id)
                    .unwrap_or(usize::MAX)
            });
            let put: Result<Vec<_>, _> =
                waiting.iter().map(|it| it.to_item([None, None])).collect();
            let remove = waiting
                .iter()
                .map(|it| QueuedMessage::key(it.id.as_str()))
                .collect();
            Ok(Some(ChatEdit {
                remove,
                put: put?,
                ..ChatEdit::default()
            }))
        });
        reordered.await.map(drop)
    }

    /// Holds the session's lock, so that no turn is stored between reading and writing the queue.
    async fn edit_waiting(
        &self,
        chat: &ChatRef,
        edit: impl FnOnce(Vec<QueuedMessage>) -> Result<Option<ChatEdit>>,
    ) -> Result<bool> {
        let (locked, record) = self.store.lock_chat(chat).await?;
        let mut waiting = self.chats.queued(chat, &record.entry.storage).await?;
        self.chats
            .drop_started(&record.entry.storage, &mut waiting)
            .await?;
        let Some(edit) = edit(waiting)? else {
            return Ok(false);
        };
        Box::pin(locked.unobserved().save_chat(record, edit))
            .await
            .and(Ok(true))
    }
}
