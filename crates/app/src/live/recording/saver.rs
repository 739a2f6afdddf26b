//! Saving a recording in the background.
//!
//! Turns are written whole, with the session's row, only when a chat's status changes. In between,
//! actions are appended to a journal, so the work is linear in the length of a reply.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chatalog_domain::stream::{Action, Fact};
use chatalog_domain::{
    Backing, ChatId, ChatKind, ChatRecord, FolderUri, StorageId, Title, TitleSource, keys,
};
use chatalog_ports::{ChatEdit, Lease, LockWait};
use tokio::sync::{mpsc, oneshot};

use super::stream::Stream;
use super::{Recorder, Request};
use crate::live::channel::{Channel, Unsaved};
use crate::live::lock;
use crate::sessions::SessionUpdate;
use crate::store::ChatRef;
use crate::{Error, Result};

/// The pause between two saves. Including the save itself, output is stored within 250 ms.
const INTERVAL: Duration = Duration::from_millis(125);
/// The number of retries of the final save, and the pause between them.
pub(crate) const LAST_RETRIES: (u32, Duration) = (2, Duration::from_secs(1));

pub(super) struct Saver {
    recorder: Arc<Recorder>,
    root: ChatRef,
    stream: Arc<Mutex<Stream>>,
    /// The chats whose last stored turn is the running one.
    running: HashMap<ChatId, Running>,
    /// The first error from storing a fact. It does not stop the recording, and is reported at the
    /// end.
    fact_error: Option<Error>,
    _lease: Lease,
}

struct Running {
    storage: StorageId,
    /// The lease of a subagent's chat.
    _lease: Option<Lease>,
}

impl Saver {
    pub(super) fn new(
        recorder: Arc<Recorder>,
        root: ChatRef,
        stream: Arc<Mutex<Stream>>,
        lease: Lease,
    ) -> Self {
        Self {
            recorder,
            root,
            stream,
            running: HashMap::new(),
            fact_error: None,
            _lease: lease,
        }
    }

    pub(super) async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let clock = Arc::clone(&self.recorder.clock);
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
            reply_or_log(reply, self.save().await);
        };
        let now = clock.now();
        lock(&self.stream).advance(now, |machine| machine.finish(now));
        let saved = self.save_last().await;
        let facts_stored = self.fact_error.take().map_or(Ok(()), Err);
        let recorder = Arc::clone(&self.recorder);
        let session = self.root.session.clone();
        let target = lock(&self.stream).merge_target.clone();
        drop(self);
        let moved = match (saved, target) {
            (Ok(()), Some(target)) => {
                Box::pin(recorder.chats.merge_provisional(&target, &session)).await
            }
            (saved, _) => saved,
        };
        let waiting = || match requests.try_recv() {
            Ok(Request::Save(reply)) => Some(reply),
            _ => None,
        };
        reply_or_log(finished.or_else(waiting), moved.and(facts_stored));
    }

    async fn save_last(&mut self) -> Result<()> {
        let (retries, pause) = LAST_RETRIES;
        for _ in 0..retries {
            match self.save().await {
                Err(error) if error.is_transient() => self.recorder.clock.sleep(pause).await,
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
                saved => saved.inspect_err(|_| channel.require_full_save())?,
            }
        }
        for fact in facts {
            match self.store_fact(fact).await {
                Err(error @ Error::Store(_)) => return Err(error),
                stored => self.fact_error = self.fact_error.take().or(stored.err()),
            }
            lock(&self.stream).facts.remove(0);
        }
        Ok(())
    }

    async fn add_subagent(&self, record: ChatRecord) -> Result<()> {
        let store = &self.recorder.store;
        let session = &self.root.session;
        let locked = store.lock(session, LockWait::Full).await?;
        let id = &record.entry.id;
        if locked.record.chats.get(id).is_none()
            && !store.deleted_chats(session).await?.contains(id)
        {
            Box::pin(store.create_chat(locked, record, Vec::new(), Vec::new())).await?;
        }
        Ok(())
    }

    async fn save_chat(&mut self, id: &ChatId, channel: &Channel) -> Result<()> {
        let (ended, running) = match channel.unsaved() {
            None => return Ok(()),
            Some(Unsaved::Journal(actions)) => return self.append_journal(id, actions).await,
            Some(Unsaved::Turns { ended, running }) => (ended, running),
        };
        let store = &self.recorder.store;
        let count = ended.len();
        let chat = ChatRef::new(&self.root.session, id);
        let (mut locked, record) = store.lock_chat(&chat).await?;
        if count == 0 || record.entry.kind == ChatKind::Subagent {
            locked = locked.unobserved();
        }
        let storage = record.entry.storage.clone();
        if self.running.get(id).is_none_or(|it| it.storage != storage) {
            // This is `None` for the root chat, whose lease is held already.
            let lease = store.take_lease(&storage).await?;
            let running = Running {
                storage,
                _lease: lease,
            };
            self.running.insert(id.clone(), running);
        }
        let written = store.write_turns(locked, record, ended, running).await?;
        channel.saved(count);
        if !written.is_running {
            self.running.remove(id);
        }
        if written.is_rewritten {
            channel.rewritten();
        }
        Ok(())
    }

    async fn append_journal(&self, chat: &ChatId, journal: Vec<Action>) -> Result<()> {
        if let Some(Running { storage, .. }) = self.running.get(chat) {
            let edit = ChatEdit {
                journal,
                ..ChatEdit::default()
            };
            self.recorder.chat_store.write(storage, None, edit).await?;
        }
        Ok(())
    }

    async fn store_fact(&self, fact: Fact) -> Result<()> {
        let session = &self.root.session;
        let update = SessionUpdate::new();
        let update = match fact {
            Fact::Backing(id) => {
                let provider = session.provider().clone();
                return self.set_backing(Backing { provider, id }).await;
            }
            Fact::Title(title) if !self.root.id.is_default() => {
                return self.set_peer_title(title).await;
            }
            _ if !self.root.id.is_default() => return Ok(()),
            Fact::WorkingDirectory(folder) => update.observe(
                &keys::WORKING_DIRECTORIES,
                &vec![FolderUri::parse(&folder)?],
            ),
            Fact::Title(title) => (update.observe(&keys::TITLE, &title))
                .observe(&keys::TITLE_SOURCE, &TitleSource::Agent),
            _ => return Ok(()),
        };
        self.recorder.sessions.update(session, &update).await?;
        Ok(())
    }

    async fn set_peer_title(&self, title: Title) -> Result<()> {
        let (locked, mut chat) = self.recorder.store.lock_chat(&self.root).await?;
        if chat.title_source != TitleSource::User {
            (chat.title, chat.title_source) = (Some(title), TitleSource::Agent);
            Box::pin(locked.save_chat(chat, ChatEdit::default())).await?;
        }
        Ok(())
    }

    async fn set_backing(&self, backing: Backing) -> Result<()> {
        let other = self.recorder.store.backed_by(backing.clone()).await?;
        if other.as_ref() == Some(&self.root) || self.recorder.store.is_blocked(&backing).await? {
            return Ok(());
        }
        if other.is_some() && lock(&self.stream).is_provisional {
            lock(&self.stream).merge_target = other;
            return Ok(());
        }
        Box::pin(self.recorder.chats.set_backing(&self.root, backing)).await?;
        // Another session was merged into this one, so the stored turns have changed.
        if other.is_some() {
            for channel in lock(&self.stream).channels.values() {
                channel.require_full_save();
                channel.rewritten();
            }
        }
        Ok(())
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        (lock(&self.stream).channels.values()).for_each(|channel| channel.close());
    }
}

fn reply_or_log(reply: Option<oneshot::Sender<Result<()>>>, saved: Result<()>) {
    let unreported = match reply {
        Some(reply) => reply.send(saved).err(),
        None => Some(saved),
    };
    if let Some(Err(error)) = unreported {
        tracing::warn!(%error, "a recording could not be saved");
    }
}
