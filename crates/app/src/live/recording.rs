//! Feeding an agent's events into a chat.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chatalog_domain::stream::{AgentEvent, EventKind, Fact, Spawned, StreamMachine, Update};
use chatalog_domain::{
    Activity, Backing, Chat, ChatEntry, ChatId, ChatKind, ChatRecord, ProviderId, StorageId,
    Timestamp, TitleSource, Turn, TurnId,
};
use chatalog_ports::{Claim, Lease, StoreError, StoreErrorKind};
use tokio::sync::{mpsc, oneshot};

use super::channel::{Channel, end_of};
use super::lock;
use super::saver::{Request, Saver};
use crate::{App, ChatHandle, NewSession, Result, Session};

/// The age of unsaved output at which feeding waits for the store.
const OVERDUE: Duration = Duration::from_millis(200);

/// Stores what an agent does as it happens, with its subagents as further chats.
///
/// It holds the chat's lease, and saves in the background at least every 250 ms. Dropping it ends
/// the stream like [`finish`](Self::finish), but in the background. If the runtime may end soon
/// after, await `Chatalog::close` first, or whatever is not saved yet is lost.
pub struct Recording {
    chat: ChatHandle,
    stream: Arc<Mutex<Stream>>,
    requests: mpsc::UnboundedSender<Request>,
}

/// A stream that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The chat that has its turns. That is another than it began in, if its session was made for
    /// it and its conversation then turned out to have a chat already.
    pub chat: ChatHandle,
    /// The last updates.
    pub updates: Vec<Update>,
}

/// What a recording shares with its saver.
pub(super) struct Stream {
    session: Session,
    machine: StreamMachine,
    pub(super) channels: HashMap<ChatId, Arc<Channel>>,
    /// The subagents whose chats are still to be added, in order.
    pub(super) spawned: Vec<ChatRecord>,
    /// The facts that are still to be stored, in order.
    pub(super) facts: Vec<Fact>,
    pub(super) unsaved_since: Option<Timestamp>,
    /// Whether the session was made only because the stream had not named its conversation.
    pub(super) is_provisional: bool,
    /// The chat to which such a session's turns move at the end.
    pub(super) home: Option<ChatHandle>,
    /// The updates that the host has not been given.
    pending_updates: Vec<Update>,
}

impl App {
    /// Starts to record a conversation whose stream begins with `opening`, in the chat that it backs
    /// or else in a new session.
    pub async fn record_session(
        &self,
        provider: ProviderId,
        opening: &[AgentEvent],
    ) -> Result<Recording> {
        let mut new = NewSession::new(provider.clone());
        let named = opening.iter().find_map(|event| match &event.kind {
            EventKind::Fact(Fact::Backing(id)) => Some(id.clone()),
            _ => None,
        });
        let is_provisional = named.is_none();
        if let Some(backing) = named.map(|id| Backing { provider, id })
            && !self.is_blocked_ids(&backing).await?
        {
            new = new.id(backing.id.clone());
            if let Some(chat) = self.backed_by(backing).await? {
                return chat.record().await;
            }
        }
        let session = self.register(new).await?.value;
        let recording = session.default_chat().record().await?;
        lock(&recording.stream).is_provisional = is_provisional;
        Ok(recording)
    }

    /// Whether a conversation was deleted or excluded. Its live output is then a session without a
    /// backing, since claiming it would let an import bring the old turns back.
    pub(super) async fn is_blocked_ids(&self, Backing { provider, id }: &Backing) -> Result<bool> {
        Ok(!self
            .ports
            .tombstones
            .blocked_ids(provider, vec![id.clone()])
            .await?
            .is_empty())
    }

    pub(crate) async fn backed_by(
        &self,
        Backing { provider, id }: Backing,
    ) -> Result<Option<ChatHandle>> {
        let backed = self.ports.membership.backed_chats(&provider, vec![id]);
        let backed = backed.await?.into_values().next();
        Ok(backed.map(|it| self.session(it.session).chat(it.chat)))
    }
}

impl ChatHandle {
    /// Starts to record the chat. It fails if another recording or a queued message has the chat.
    pub async fn record(&self) -> Result<Recording> {
        self.record_with(self.take_lease().await?).await
    }

    pub(super) async fn take_lease(&self) -> Result<Lease> {
        let storage = self.storage().await?;
        let lease = self.ports().leases.take(&storage, Claim::Holder).await?;
        lease.ok_or_else(|| self.busy())
    }

    pub(super) async fn record_with(&self, lease: Lease) -> Result<Recording> {
        let (locked, record) = self.lock().await?;
        self.end_abandoned(locked, record.clone()).await?;
        let last = self.last_turn(&record.entry.storage, u32::MAX).await?;

        let (uri, seed) = (self.session.uri.clone(), self.ports().ids.unique());
        let mut stream = Stream {
            session: self.session.clone(),
            machine: StreamMachine::new(uri, self.id.clone(), seed),
            channels: HashMap::new(),
            spawned: Vec::new(),
            facts: Vec::new(),
            unsaved_since: None,
            is_provisional: false,
            home: None,
            pending_updates: Vec::new(),
        };
        stream.open(record, last.map(|it| it.turn).as_ref());
        let (stream, (requests, inbox)) = (Arc::new(Mutex::new(stream)), mpsc::unbounded_channel());
        let saver = Saver::new(self.clone(), Arc::clone(&stream), lease);
        self.session.app.savers.add(requests.clone());
        self.ports().tasks.spawn(Box::pin(saver.run(inbox)));
        Ok(Recording {
            chat: self.clone(),
            stream,
            requests,
        })
    }
}

impl Recording {
    /// The chat of the root agent.
    pub fn chat(&self) -> &ChatHandle {
        &self.chat
    }

    /// Takes an event, and returns the updates since the last call. They need no further action.
    ///
    /// It waits for a save only if the store has fallen behind, or if a subagent has started, whose
    /// chat then exists. An error says that saving fails; the event is taken all the same,
    /// and saving is tried again.
    pub async fn feed(&mut self, event: impl Into<AgentEvent>) -> Result<Vec<Update>> {
        let mut event = event.into();
        let alias = self
            .take_used_id(&mut event)
            .await
            .map(EventKind::TurnNamed);
        let now = self.chat.ports().clock.now();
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

    /// The number to give in [`EventKind::SubagentListed`], taken before the list is read.
    pub fn revision(&self) -> u64 {
        lock(&self.stream).machine.revision()
    }

    /// Makes everything that was fed durable.
    pub async fn save(&self) -> Result<()> {
        self.ask(Request::Save).await
    }

    /// Ends the stream, saves it and frees the chat. A turn that is still running ends as an error.
    pub async fn finish(self) -> Result<Recorded> {
        self.ask(Request::Finish).await?;
        let (updates, home) = (self.pending_updates(), lock(&self.stream).home.clone());
        Ok(Recorded {
            chat: home.unwrap_or_else(|| self.chat.clone()),
            updates,
        })
    }

    /// Takes a new turn's id out of its event if the chat has a turn with that id. The turn then runs
    /// under a generated id, and only its end tells whether it repeats the stored turn.
    async fn take_used_id(&self, event: &mut AgentEvent) -> Option<TurnId> {
        let (None, EventKind::UserMessage { turn, .. } | EventKind::TurnRequested { turn, .. }) =
            (&event.agent, &mut event.kind)
        else {
            return None;
        };
        let id = turn.as_ref()?;
        let position = async { self.chat.position(&self.chat.storage().await?, id).await };
        // If the store fails, the save that ends the turn still keeps the two apart.
        position.await.ok().and_then(|_| turn.take())
    }

    fn pending_updates(&self) -> Vec<Update> {
        std::mem::take(&mut lock(&self.stream).pending_updates)
    }

    /// The saver does all the writing, so a caller that gives up cannot leave a write half known.
    async fn ask(&self, request: fn(oneshot::Sender<Result<()>>) -> Request) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let _ = self.requests.send(request(reply));
        let stopped = StoreError::new(StoreErrorKind::Unavailable, self.chat.link());
        answer.await.map_err(|cause| stopped.because(cause))?
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // After `finish` there is no saver to tell.
        let _ = self.requests.send(Request::Dropped);
    }
}

impl Stream {
    /// Takes one step of the machine, and carries out its updates in memory.
    pub(super) fn advance(
        &mut self,
        now: Timestamp,
        step: impl FnOnce(&mut StreamMachine) -> Vec<Update>,
    ) {
        for update in step(&mut self.machine) {
            self.unsaved_since.get_or_insert(now);
            match &update {
                Update::Action { chat, action, .. } => {
                    if let Some(Err(error)) = self.channels.get(chat).map(|it| it.apply(action)) {
                        tracing::warn!(%chat, %error, "an action did not fit its chat");
                        continue;
                    }
                }
                Update::TurnNamed { chat, alias, .. } => {
                    (self.channels.get(chat)).inspect(|it| it.name_turn(alias.clone()));
                }
                Update::LateToolOutput {
                    chat,
                    call,
                    content,
                    ..
                } => {
                    (self.channels.get(chat)).inspect(|it| it.replace_tool_output(call, content));
                }
                Update::Spawned(spawned) => self.spawn(spawned.clone()),
                Update::Fact(fact) => self.facts.push(fact.clone()),
                _ => {}
            }
            self.pending_updates.push(update);
        }
    }

    fn spawn(
        &mut self,
        Spawned {
            chat,
            origin,
            title,
            ..
        }: Spawned,
    ) {
        // It gets its database when it is added, and its time from its first turn.
        let mut entry = ChatEntry::new(chat, ChatKind::Subagent, StorageId::new(""));
        entry.origin = origin;
        let mut record = ChatRecord::new(self.session.uri.clone(), entry, Timestamp::default());
        if title.is_some() {
            (record.title, record.title_source) = (title, TitleSource::Agent);
        }
        self.spawned.push(record.clone());
        self.open(record, None);
    }

    fn open(&mut self, mut record: ChatRecord, last: Option<&Turn>) {
        record.activity = Activity::after(last);
        let chat = Chat::at(record.modified_at, record, Vec::new());
        let channel = self.session.app.channels.of(chat.resource.clone());
        self.channels.insert(chat.id.clone(), Arc::clone(&channel));
        channel.open(chat, end_of(last));
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({})", self.chat.link())
    }
}
