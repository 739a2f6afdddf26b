//! Saving a recording in the background.
//!
//! Turns are written whole, with the session's row, only when a chat's status changes. In between,
//! actions are appended to a journal, so the work is linear in the length of a reply.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chatalog_domain::stream::{Action, Fact};
use chatalog_domain::{
    Backing, ChatId, ChatKind, ChatRecord, FolderUri, SessionUri, StorageId, Title, TitleSource,
    keys,
};
use chatalog_ports::{ChatEdit, Claim, Lease, LockWait};
use tokio::sync::{mpsc, oneshot};

use super::channel::{Channel, Unsaved};
use super::lock;
use super::recording::Stream;
use super::storing::write_turns;
use crate::{App, ChatHandle, Error, Result, SessionUpdate};

/// The pause between two saves. With the time that a save takes, it stays within 250 ms.
const INTERVAL: Duration = Duration::from_millis(125);
/// No later save makes up for the last one, so that is repeated this often, and so long apart.
pub(super) const LAST_RETRIES: (u32, Duration) = (2, Duration::from_secs(1));

pub(super) enum Request {
    Save(oneshot::Sender<Result<()>>),
    Finish(oneshot::Sender<Result<()>>),
    /// The recording was dropped.
    Dropped,
}

/// The inbox of each saver that may still be at work.
#[derive(Default)]
pub(crate) struct Savers(Mutex<Vec<mpsc::UnboundedSender<Request>>>);

impl Savers {
    pub(super) fn add(&self, saver: mpsc::UnboundedSender<Request>) {
        let mut savers = lock(&self.0);
        savers.retain(|it| !it.is_closed());
        savers.push(saver);
    }
}

impl App {
    /// Waits until every dropped recording has ended, and every other is saved.
    pub async fn save_recordings(&self) -> Result<()> {
        let (savers, mut saved) = (lock(&self.savers.0).clone(), Ok(()));
        for saver in savers {
            let (reply, answer) = oneshot::channel();
            let _ = saver.send(Request::Save(reply));
            // A saver that does not answer has ended, and has reported how.
            saved = saved.and(answer.await.unwrap_or(Ok(())));
        }
        saved
    }
}

pub(super) struct Saver {
    root: ChatHandle,
    stream: Arc<Mutex<Stream>>,
    /// The chats whose last stored turn is the running one.
    running: HashMap<ChatId, Running>,
    /// Why a fact was not stored. That is no reason to stop, so it is told at the end.
    refusal: Option<Error>,
    /// Whether a turn has ended that an attached profile of VS Code has not been told of.
    is_mirror_due: bool,
    _lease: Lease,
}

struct Running {
    storage: StorageId,
    /// A subagent's.
    _lease: Option<Lease>,
}

impl Saver {
    pub(super) fn new(root: ChatHandle, stream: Arc<Mutex<Stream>>, lease: Lease) -> Self {
        Self {
            root,
            stream,
            running: HashMap::new(),
            refusal: None,
            is_mirror_due: false,
            _lease: lease,
        }
    }

    pub(super) async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let clock = Arc::clone(&self.root.ports().clock);
        let finished = loop {
            let reply = tokio::select! {
                biased;
                request = requests.recv() => match request {
                    Some(Request::Save(reply)) => Some(reply),
                    Some(Request::Finish(reply)) => break Some(reply),
                    Some(Request::Dropped) | None => break None,
                },
                () = clock.sleep(INTERVAL) => None,
            };
            let now = clock.now();
            lock(&self.stream).advance(now, |machine| machine.tick(now));
            tell(reply, self.save().await);
        };
        let now = clock.now();
        lock(&self.stream).advance(now, |machine| machine.finish(now));
        let saved = self.save_last().await;
        let refused = self.refusal.take().map_or(Ok(()), Err);
        let (session, home) = (
            self.root.session.uri.clone(),
            lock(&self.stream).home.clone(),
        );
        drop(self);
        let moved = match (saved, home) {
            (Ok(()), Some(home)) => Box::pin(home.merge_provisional(&session)).await,
            (saved, _) => saved,
        };
        let waiting = || match requests.try_recv() {
            Ok(Request::Save(reply)) => Some(reply),
            _ => None,
        };
        tell(finished.or_else(waiting), moved.and(refused));
    }

    async fn save_last(&mut self) -> Result<()> {
        let (retries, pause) = LAST_RETRIES;
        for _ in 0..retries {
            match self.save().await {
                Err(error) if error.is_transient() => self.root.ports().clock.sleep(pause).await,
                saved => return saved,
            }
        }
        self.save().await
    }

    async fn save(&mut self) -> Result<()> {
        let Some(since) = lock(&self.stream).unsaved_since.take() else {
            return Ok(());
        };
        let saved = self.save_all().await;
        if saved.is_err() {
            lock(&self.stream).unsaved_since = Some(since);
        }
        saved
    }

    async fn save_all(&mut self) -> Result<()> {
        let (spawned, channels, facts) = {
            let stream = lock(&self.stream);
            (
                stream.spawned.clone(),
                stream.channels.clone(),
                stream.facts.clone(),
            )
        };
        for record in spawned {
            self.add_subagent(record).await?;
            lock(&self.stream).spawned.remove(0);
        }
        for (chat, channel) in &channels {
            match self.save_chat(chat, channel).await {
                // A person has removed this subagent's chat.
                Err(Error::ChatNotFound { .. }) if *chat != self.root.id => {
                    lock(&self.stream).channels.remove(chat);
                    self.running.remove(chat);
                    channel.close();
                }
                saved => saved.inspect_err(|_| channel.distrust())?,
            }
        }
        for fact in facts {
            match self.store(fact).await {
                Err(error @ Error::Store(_)) => return Err(error),
                stored => self.refusal = self.refusal.take().or(stored.err()),
            }
            lock(&self.stream).facts.remove(0);
        }
        if std::mem::take(&mut self.is_mirror_due) {
            self.root.mirror_turns().await;
        }
        Ok(())
    }

    async fn add_subagent(&self, record: ChatRecord) -> Result<()> {
        let (session, id) = (&self.root.session, &record.entry.id);
        let locked = session.app.lock(&session.uri, LockWait::Full).await?;
        let deleted = self.root.ports().tombstones.deleted_chats(&session.uri);
        if locked.record.chats.get(id).is_none() && !deleted.await?.contains(id) {
            Box::pin(session.add_stored(locked, record, Vec::new())).await?;
        }
        Ok(())
    }

    async fn save_chat(&mut self, id: &ChatId, channel: &Channel) -> Result<()> {
        let (ended, running) = match channel.unsaved() {
            None => return Ok(()),
            Some(Unsaved::Journal(actions)) => return self.extend(id, actions).await,
            Some(Unsaved::Turns { ended, running }) => (ended, running),
        };
        let (chat, count) = (self.root.session.chat(id.clone()), ended.len());
        let (locked, record) = chat.lock().await?;
        let (storage, kind) = (record.entry.storage.clone(), record.entry.kind);
        if self.running.get(id).is_none_or(|it| it.storage != storage) {
            // The root's is held already.
            let lease = chat.ports().leases.take(&storage, Claim::Holder).await?;
            self.running.insert(
                id.clone(),
                Running {
                    storage,
                    _lease: lease,
                },
            );
        }
        let written = write_turns(chat.ports(), locked, record, ended, running).await?;
        channel.saved(count);
        if !written.is_running {
            self.running.remove(id);
        }
        if written.is_rewritten {
            channel.rewritten();
        }
        self.is_mirror_due |= count > 0 && kind != ChatKind::Subagent;
        Ok(())
    }

    async fn extend(&self, chat: &ChatId, journal: Vec<Action>) -> Result<()> {
        if let Some(Running { storage, .. }) = self.running.get(chat) {
            let edit = ChatEdit {
                journal,
                ..ChatEdit::default()
            };
            self.root.ports().chats.write(storage, None, edit).await?;
        }
        Ok(())
    }

    async fn store(&self, fact: Fact) -> Result<()> {
        let (session, update) = (&self.root.session, SessionUpdate::new());
        let update = match fact {
            Fact::Backing(id) => {
                let provider = session.uri.provider().clone();
                return self.back_with(Backing { provider, id }).await;
            }
            Fact::Title(title) if !self.root.id.is_default() => return self.name_peer(title).await,
            _ if !self.root.id.is_default() => return Ok(()),
            Fact::WorkingDirectory(folder) => update.observe(
                &keys::WORKING_DIRECTORIES,
                &vec![FolderUri::parse(&folder)?],
            ),
            Fact::Title(title) => (update.observe(&keys::TITLE, &title))
                .observe(&keys::TITLE_SOURCE, &TitleSource::Agent),
            _ => return Ok(()),
        };
        session.update(update).await.map(drop)
    }

    async fn name_peer(&self, title: Title) -> Result<()> {
        let (locked, mut chat) = self.root.lock().await?;
        if chat.title_source != TitleSource::User {
            (chat.title, chat.title_source) = (Some(title), TitleSource::Agent);
            Box::pin(locked.save_chat(chat, ChatEdit::default())).await?;
        }
        Ok(())
    }

    async fn back_with(&self, backing: Backing) -> Result<()> {
        let other = self.root.session.app.backed_by(backing.clone()).await?;
        if other
            .as_ref()
            .is_some_and(|it| it.link() == self.root.link())
            || self.root.session.app.is_blocked_ids(&backing).await?
        {
            return Ok(());
        }
        if other.is_some() && lock(&self.stream).is_provisional {
            lock(&self.stream).home = other;
            return Ok(());
        }
        Box::pin(self.root.set_backing(backing)).await?;
        // The chats have taken in those of the session that had this backing.
        if other.is_some() {
            for channel in lock(&self.stream).channels.values() {
                channel.distrust();
                channel.rewritten();
            }
        }
        Ok(())
    }
}

impl ChatHandle {
    /// Takes the turns of a provisional session, and removes that.
    async fn merge_provisional(&self, provisional: &SessionUri) -> Result<()> {
        let _lease = self.take_lease().await?;
        let (locked, chat) = self.lock().await?;
        self.end_abandoned(locked, chat).await?;
        Box::pin(self.merge_session(provisional)).await?;
        self.mirror_turns().await;
        Ok(())
    }

    /// The turns stand even if this fails, and the next import or synchronisation tries again.
    async fn mirror_turns(&self) {
        if let Err(error) = self.session.app.mirror(&self.session.uri).await {
            tracing::warn!(chat = %self.link(), %error, "the attached profile is behind");
        }
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        (lock(&self.stream).channels.values()).for_each(|channel| channel.close());
    }
}

/// Lets a turn go on after a save that failed for now. The next one writes what it held.
pub(super) fn ignore_transient<T>(saved: Result<T>) -> Result<()> {
    match saved {
        Err(error) if error.is_transient() => {
            tracing::warn!(%error, "a recording could not be saved yet");
            Ok(())
        }
        saved => saved.map(drop),
    }
}

fn tell(reply: Option<oneshot::Sender<Result<()>>>, saved: Result<()>) {
    let untold = match reply {
        Some(reply) => reply.send(saved).err(),
        None => Some(saved),
    };
    if let Some(Err(error)) = untold {
        tracing::warn!(%error, "a recording could not be saved");
    }
}
