//! Running a subagent of a host's own agent.
//!
//! The subagent has its own recording and lease, so it can outlive its parent's turn. Its task is
//! put in its chat's queue, which lets any process wait for it and cancel it.

use std::sync::Arc;

use chatalog_domain::stream::EventKind;
use chatalog_domain::{
    ChatId, ChatOrigin, ChatRecord, InvalidValue, ItemValue, Message, QueuedMessage, Title,
    ToolCallId, TurnId,
};
use chatalog_ports::{Agent, Approval, ChatEdit, LockWait};
use tokio::sync::oneshot;

use super::{Accepted, Queue, ignore_transient};
use crate::Result;
use crate::store::ChatRef;

/// A subagent to start.
pub struct NewSubagent {
    /// The tool call that starts the subagent.
    pub call: ToolCallId,
    /// The title of the subagent's chat.
    pub title: Option<Title>,
    /// The subagent's task.
    pub message: Message,
}

/// A subagent's message, and the handler of its requests.
type Task = (QueuedMessage, Option<Arc<dyn Approval>>);

impl Queue {
    /// Adds the chat of a subagent. Returns its task, which has the permissions of the parent's `turn`.
    pub(crate) async fn add_subagent(
        &self,
        parent: &ChatRef,
        turn: &TurnId,
        new: NewSubagent,
    ) -> Result<(ChatRef, Task)> {
        let mut queue = self.chats.items::<QueuedMessage>(parent).await?;
        queue.retain(|it| it.id == *turn);
        let ended = InvalidValue::new("a turn that has ended cannot start a subagent");
        let QueuedMessage { approve, hops, .. } = queue.pop().ok_or(ended)?;
        let mut entry = QueuedMessage::new(TurnId::new(self.ids.unique()), new.message, approve);
        entry.hops = hops;

        let session = &parent.session;
        let chat = ChatRef::new(session, &ChatId::subagent(&self.ids.unique().parse()?)?);
        let origin = ChatOrigin::tool(session.chat(&parent.id), new.call);
        let mut record =
            ChatRecord::of_subagent(session.clone(), chat.id.clone(), Some(origin), new.title);
        let mut locked = self.store.lock(session, LockWait::Full).await?;
        record.working_directories = locked.chat(&parent.id).await?.working_directories;
        Box::pin(
            self.store
                .create_chat(locked, record, Vec::new(), Vec::new()),
        )
        .await?;
        Ok((chat, (entry, self.approval_of(parent, turn))))
    }

    /// Starts a subagent's turn, and runs it in the background.
    pub(crate) async fn run_subagent(
        self: &Arc<Self>,
        chat: &ChatRef,
        (entry, approval): Task,
        agent: Box<dyn Agent>,
    ) -> Result<Accepted> {
        let turn = entry.id.clone();
        let mut recording = self.recorder.record(chat).await?;
        recording
            .feed(EventKind::user_message(Some(turn.clone()), entry.message.clone()).into())
            .await?;
        // The turn is stored before its message, so that no runner takes that for a waiting message.
        recording.save().await?;
        self.chats
            .edit(chat, ChatEdit::put(entry.to_item([None, None])?))
            .await?;

        let queue = Arc::clone(self);
        let reservation = self.reserve(chat, &turn, approval);
        let run = async move {
            let _reservation = reservation;
            let outcome = queue
                .run_turn(&mut recording, &mut Some(agent), &entry)
                .await?;
            ignore_transient(recording.feed(EventKind::from(outcome).into()).await)?;
            recording.finish().await.map(drop)
        };
        let (ended, completion) = oneshot::channel();
        self.tasks.spawn(Box::pin(async move {
            if let Err(Err(error)) = ended.send(run.await) {
                tracing::warn!(%error, "a subagent could not be run");
            }
        }));
        Ok(Accepted {
            elsewhere: false,
            turn,
            queued: false,
            completion: Some(completion),
        })
    }
}
