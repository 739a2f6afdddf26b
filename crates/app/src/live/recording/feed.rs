//! Starting a recording, and feeding it events.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chatalog_domain::stream::{AgentEvent, EventKind, Fact, Update};
use chatalog_domain::{Backing, ChatId, FileEdit, InvalidValue, ProviderId, ToolCallId, TurnId};
use chatalog_ports::{Lease, StoreError, StoreErrorKind};
use tokio::sync::{mpsc, oneshot};

use super::saver::Saver;
use super::stream::Stream;
use super::{Recorder, Request};
use crate::chats::Subagents;
use crate::live::lock;
use crate::sessions::NewSession;
use crate::store::ChatRef;
use crate::{Result, WriteOutcome};

/// Feeding waits for a save once the unsaved output is this old.
const OVERDUE: Duration = Duration::from_millis(200);

/// The input of a recording. Dropping it ends the recording in the background.
pub(crate) struct Feed {
    recorder: Arc<Recorder>,
    chat: ChatRef,
    stream: Arc<Mutex<Stream>>,
    requests: mpsc::UnboundedSender<Request>,
}

impl Recorder {
    /// Starts to record a conversation whose stream begins with `opening`. It uses the chat that
    /// the conversation backs, or else a new session.
    pub(crate) async fn record_session(
        self: &Arc<Self>,
        provider: ProviderId,
        opening: &[AgentEvent],
    ) -> Result<Feed> {
        let provider = provider.canonical();
        let mut new = NewSession::new(provider.clone());
        let named = opening.iter().find_map(|event| match &event.kind {
            EventKind::Fact(Fact::Backing(id)) => Some(id.clone()),
            _ => None,
        });
        let is_provisional = named.is_none();
        // A deleted conversation gets a session without a backing. Otherwise an import would bring
        // its old turns back.
        if let Some(backing) = named.map(|id| Backing { provider, id })
            && !self.store.is_blocked(&backing).await?
        {
            new = new.id(backing.id.clone());
            if let Some(chat) = self.store.backed_by(backing).await? {
                return self.record(&chat).await;
            }
        }
        let session = self.sessions.register(new).await?.value;
        let chat = ChatRef::new(&session, &ChatId::default_chat());
        let feed = self.record(&chat).await?;
        lock(&feed.stream).is_provisional = is_provisional;
        Ok(feed)
    }

    pub(crate) async fn record(self: &Arc<Self>, chat: &ChatRef) -> Result<Feed> {
        let storage = self.store.storage(chat).await?;
        let lease = self.store.take_lease(&storage).await?;
        self.record_with(chat, lease.ok_or_else(|| chat.busy())?)
            .await
    }

    /// Starts to record a chat whose lease the caller has taken.
    pub(crate) async fn record_with(
        self: &Arc<Self>,
        chat: &ChatRef,
        lease: Lease,
    ) -> Result<Feed> {
        let (locked, record) = self.store.lock_chat(chat).await?;
        self.store.end_abandoned(locked, record.clone()).await?;
        let last = self.store.last_turn(&record.entry.storage).await?;

        let mut stream = Stream::new(chat, self.ids.unique(), Arc::clone(&self.channels));
        stream.open(record, last.map(|it| it.turn).as_ref());
        let stream = Arc::new(Mutex::new(stream));
        let (requests, inbox) = mpsc::unbounded_channel();
        let saver = Saver::new(Arc::clone(self), chat.clone(), Arc::clone(&stream), lease);
        self.add_saver(requests.clone());
        self.tasks.spawn(Box::pin(saver.run(inbox)));
        Ok(Feed {
            recorder: Arc::clone(self),
            chat: chat.clone(),
            stream,
            requests,
        })
    }
}

impl Feed {
    pub(crate) fn chat(&self) -> &ChatRef {
        &self.chat
    }

    pub(crate) async fn feed(&mut self, mut event: AgentEvent) -> Result<Vec<Update>> {
        let used_id = self.take_used_id(&mut event).await;
        let alias = used_id.map(EventKind::TurnNamed);
        let now = self.recorder.clock.now();
        let is_due = {
            let mut stream = lock(&self.stream);
            for event in [event].into_iter().chain(alias.map(AgentEvent::new)) {
                stream.advance(now, |machine| machine.feed(event, now));
            }
            let is_overdue = (stream.unsaved_since).is_some_and(|it| now.since(it) >= OVERDUE);
            is_overdue || !stream.spawned.is_empty()
        };
        if is_due {
            self.save().await?;
        }
        Ok(self.pending_updates())
    }

    pub(crate) fn revision(&self) -> u64 {
        lock(&self.stream).machine.revision()
    }

    /// An edit without contents by a call of a running turn, and that turn's chat.
    pub(crate) fn new_edit(&self, call: &ToolCallId, path: &str) -> Result<(ChatRef, FileEdit)> {
        let found = lock(&self.stream).machine.locate(call);
        let (chat, turn, call) = found.ok_or(InvalidValue::new("no running turn has this call"))?;
        Ok((
            ChatRef::new(&self.chat.session, &chat),
            FileEdit::new(turn, call, path),
        ))
    }

    pub(crate) async fn truncate(
        &mut self,
        keep: Option<&TurnId>,
        subagents: Subagents,
    ) -> Result<WriteOutcome> {
        let Recorder {
            store,
            chats,
            clock,
            ..
        } = &*self.recorder;
        self.save().await?;
        let storage = store.storage(&self.chat).await?;
        if let Some(turn) = keep {
            chats.position(&self.chat, &storage, turn).await?;
        }
        let now = clock.now();
        if lock(&self.stream).machine.is_root_running() {
            lock(&self.stream).advance(now, |machine| machine.feed(EventKind::Cancelled, now));
            self.save().await?;
        }
        // The saver cannot interfere: nothing of this chat is unsaved, and nothing can be fed.
        let erased = Box::pin(chats.truncate_leased(&self.chat, keep, subagents)).await?;
        let mut stream = lock(&self.stream);
        stream.machine.forget(&erased.value);
        stream
            .channels
            .get(&self.chat.id)
            .inspect(|it| it.rewritten());
        Ok(erased.outcome)
    }

    pub(crate) async fn save(&self) -> Result<()> {
        self.ask(Request::Save).await
    }

    /// Ends the stream. Returns the chat that has its turns, and the last updates.
    pub(crate) async fn finish(self) -> Result<(ChatRef, Vec<Update>)> {
        self.ask(Request::Finish).await?;
        let target = lock(&self.stream).merge_target.clone();
        let chat = target.unwrap_or_else(|| self.chat.clone());
        Ok((chat, self.pending_updates()))
    }

    /// Removes a new turn's id from its event if the chat already has a turn with that id. The turn
    /// then runs under a generated id, because whether it repeats the stored turn is known only
    /// when it ends.
    async fn take_used_id(&self, event: &mut AgentEvent) -> Option<TurnId> {
        let (None, EventKind::UserMessage { turn, .. } | EventKind::TurnRequested { turn, .. }) =
            (&event.agent, &mut event.kind)
        else {
            return None;
        };
        let id = turn.as_ref()?;

        // A failed lookup is ignored, because the save that ends the turn still keeps the two turns
        // apart.
        let chat_store = &self.recorder.chat_store;
        let storage = self.recorder.store.storage(&self.chat).await.ok()?;
        chat_store.position(&storage, id).await.ok()??;
        turn.take()
    }

    fn pending_updates(&self) -> Vec<Update> {
        std::mem::take(&mut lock(&self.stream).pending_updates)
    }

    /// Sends a request to the saver, and waits for the reply. The saver does all the writing, so
    /// dropping the caller's future cannot interrupt a write.
    async fn ask(&self, request: fn(oneshot::Sender<Result<()>>) -> Request) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(request(reply));
        let stopped = StoreError::new(StoreErrorKind::Unavailable, self.chat.link());
        answer.await.map_err(|cause| stopped.because(cause))?
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        // The send fails after `finish`, because the saver has already stopped.
        let _ = self.requests.send(Request::Dropped);
    }
}
