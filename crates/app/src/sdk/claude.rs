//! The session store of the Claude Agent SDK.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chatalog_domain::sdk::claude::{self, PROJECT, TranscriptKey};
use chatalog_domain::sdk::{Batch, Entry, Purpose};
use chatalog_domain::{
    Backing, ChatId, ItemValue, Layer, ListQuery, NativeId, Problem, ProviderId, SessionUri,
    StorageId, Timestamp, keys,
};
use chatalog_ports::{ChatEdit, ChatStore, Clock, EntryReader, Ids, LockWait, Ports};
use serde::Serialize;

use super::entry_files::entry_files;
use super::log::Log;
use crate::deletion::Deletion;
use crate::import::Importer;
use crate::listing::Listing;
use crate::sessions::{NewSession, Sessions};
use crate::store::Store;
use crate::{Error, Result};

/// The most sessions whose readers' states are remembered. Any other is next decoded whole.
const READER_STATES: usize = 1000;

/// Keeps the transcripts that the SDK mirrors, each session in the session that an import would make.
pub struct ClaudeStore {
    store: Arc<Store>,
    listing: Arc<Listing>,
    deletion: Arc<Deletion>,
    sessions: Arc<Sessions>,
    importer: Arc<Importer>,
    chat_store: Arc<dyn ChatStore>,
    reader: Option<Arc<dyn EntryReader>>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    reader_states: Mutex<HashMap<StorageId, String>>,
}

/// A session that has a main transcript.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredSession {
    /// The SDK's id.
    pub session_id: NativeId,
    /// When the main transcript last grew, in milliseconds since the epoch.
    pub mtime: i64,
    /// Changes whenever the main transcript grows.
    pub version: String,
    /// The summary that was saved for this version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Entry>,
}

/// A batch that is durable, and not yet decoded.
struct Appended {
    log: Log,
    batches: Vec<Batch>,
    is_source_missing: bool,
}

impl ClaudeStore {
    pub(crate) fn new(
        ports: &Ports,
        store: Arc<Store>,
        listing: Arc<Listing>,
        deletion: Arc<Deletion>,
        sessions: Arc<Sessions>,
        importer: Arc<Importer>,
    ) -> Self {
        Self {
            store,
            listing,
            deletion,
            sessions,
            importer,
            chat_store: ports.storage.chats.clone(),
            reader: ports.entry_reader.clone(),
            clock: ports.clock.clone(),
            ids: ports.ids.clone(),
            reader_states: Mutex::default(),
        }
    }

    /// Stores entries, and then updates the turns. `Ok` means that the entries are durable. The problems
    /// say what did not reach the turns, and the next append tries that again.
    pub async fn append(&self, key: &TranscriptKey, entries: &[Entry]) -> Result<Vec<Problem>> {
        key.check()?;
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let separate = key.separate_session()?;
        let mut appended = None;
        if self.store.find_entry(&separate).await?.is_none()
            && let Some(session) = self.usual_session(key).await?
        {
            appended = self.append_to(&session, key, entries).await?;
        }
        if appended.is_none() {
            appended = self.append_to(&separate, key, entries).await?;
        }
        let appended = appended.ok_or(Error::BackingTaken { session: separate })?;
        Ok(self.decode(appended).await.unwrap_or_else(|it| vec![it]))
    }

    /// The entries of a key, without repeated `uuid`s. `None` if it has none.
    pub async fn load(&self, key: &TranscriptKey) -> Result<Option<Vec<Entry>>> {
        let Some((log, batches)) = self.find(key).await? else {
            return Ok(None);
        };
        let mut entries = Vec::new();
        for batch in batches.iter().filter(|it| has_key(it, key)) {
            entries.extend(log.entries(batch).await?);
        }
        claude::drop_repeats(&mut entries);
        Ok(Some(entries).filter(|it| !it.is_empty()))
    }

    /// The subpaths of a session.
    pub async fn subpaths(&self, key: &TranscriptKey) -> Result<BTreeSet<String>> {
        let batches = self.find(key).await?.into_iter().flat_map(|it| it.1);
        Ok(batches
            .filter_map(|it| TranscriptKey::of(&it)?.subpath)
            .collect())
    }

    /// The sessions of a project, with their summaries in `format` if those are current.
    pub async fn list(&self, project: &str, format: Option<&str>) -> Result<Vec<StoredSession>> {
        let query = ListQuery::new().include_archived().all();
        let query = query.with_value(&PROJECT, &project.to_owned())?;
        let mut sessions = Vec::new();
        for row in self.listing.list(query).await?.sessions {
            if let Some(log) = self.log(&row.session).await? {
                sessions.extend(stored_session(&log.batches().await?, project, format));
            }
        }
        Ok(sessions)
    }

    /// Keeps what an SDK has made of a `version` of the main transcript.
    pub async fn save_summary(
        &self,
        key: &TranscriptKey,
        format: String,
        version: String,
        summary: &Entry,
    ) -> Result<()> {
        let Some((log, _)) = self.find(key).await? else {
            return Ok(());
        };
        let name = format!("claude-summary/{format}");
        let purpose = Purpose::ClaudeSummary {
            format,
            version,
            data: summary.as_str().to_owned(),
        };
        let (_, item) = Batch::encode(name, self.clock.now(), purpose, &[])?;
        Ok(self
            .chat_store
            .write(&log.storage, None, ChatEdit::put(item))
            .await?)
    }

    /// Deletes the session, or for a subpath its entries and its subagent's chat.
    pub async fn delete(&self, key: &TranscriptKey) -> Result<()> {
        let Some((log, mut batches)) = self.find(key).await? else {
            return Ok(());
        };
        let Some(subpath) = &key.subpath else {
            return self.deletion.delete_session(&log.session).await.map(drop);
        };
        let chat =
            claude::subagent(subpath).and_then(|it| ChatId::subagent(&it.parse().ok()?).ok());
        if let Some(chat) = chat {
            match self.deletion.delete_chat(&log.session, &chat).await {
                Ok(_) | Err(Error::ChatNotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        batches.retain(|it| has_key(it, key));
        let edit = ChatEdit {
            remove: batches.iter().map(|it| Batch::key(&it.id)).collect(),
            ..ChatEdit::default()
        };
        Ok(self.chat_store.write(&log.storage, None, edit).await?)
    }

    /// The session that imports put the conversation in. `None` if they put it in a further chat.
    async fn usual_session(&self, key: &TranscriptKey) -> Result<Option<SessionUri>> {
        Ok(
            match self.store.backed_by(Backing::of(&key.session())).await? {
                Some(chat) => chat.id.is_default().then_some(chat.session),
                None => Some(key.session()),
            },
        )
    }

    async fn find(&self, key: &TranscriptKey) -> Result<Option<(Log, Vec<Batch>)>> {
        key.check()?;
        let usual = self.usual_session(key).await?;
        for session in std::iter::once(key.separate_session()?).chain(usual) {
            if let Some(log) = self.log(&session).await? {
                let batches = log.batches().await?;
                if owner(&batches).is_some_and(|it| it.is_same_session(key)) {
                    return Ok(Some((log, batches)));
                }
            }
        }
        Ok(None)
    }

    async fn log(&self, session: &SessionUri) -> Result<Option<Log>> {
        Log::find(&self.store, &self.chat_store, session).await
    }

    /// Returns `None` if the session is not free for this key.
    async fn append_to(
        &self,
        session: &SessionUri,
        key: &TranscriptKey,
        entries: &[Entry],
    ) -> Result<Option<Appended>> {
        if self.log(session).await?.is_none() {
            let start = claude::first_time(entries)
                .into_iter()
                .fold(self.clock.now(), Timestamp::min);
            let new = NewSession::new(ProviderId::claude()).times(start, start);
            let new = if *session == key.session() {
                new.id(session.id().clone())
            } else {
                new.own_id(session.id().clone())
            };
            match Box::pin(self.sessions.register(new)).await {
                Err(Error::BackingTaken { .. }) => return Ok(None),
                other => drop(other?),
            }
        }

        let mut locked = self.store.lock(session, LockWait::Full).await?;
        let log = Log::new(&self.chat_store, session, &locked.entry.storage);
        let mut batches = log.batches().await?;
        if owner(&batches).is_some_and(|it| !it.is_same_session(key)) {
            return Ok(None);
        }
        let (batch, item) = Batch::encode(
            self.ids.unique(),
            self.clock.now(),
            key.purpose(entries),
            entries,
        )?;
        batches.push(batch);
        let metadata = &mut locked.record.metadata;
        let is_source_missing = metadata.get(&keys::SOURCE_MISSING) == Some(true);
        if metadata.get(&PROJECT).as_ref() == Some(&key.project_key) {
            locked.save_items(ChatEdit::put(item)).await?;
        } else {
            metadata.set(Layer::Stored, &PROJECT, &key.project_key)?;
            let chat = locked.record.default_chat.clone();
            Box::pin(locked.save_chat(chat, ChatEdit::put(item))).await?;
        }
        Ok(Some(Appended {
            log,
            batches,
            is_source_missing,
        }))
    }

    async fn decode(&self, appended: Appended) -> Result<Vec<Problem>, Problem> {
        let Log {
            session, storage, ..
        } = &appended.log;
        let reader = self.reader.as_ref().ok_or_else(|| {
            let cause = "this build cannot read the transcripts of Claude Code";
            Problem::new(session.to_string(), cause)
        })?;
        let state = self.reader_states().remove(storage).unwrap_or_default();
        let reader = reader.reader(entry_files(&appended.log, appended.batches), &state);
        let decoded = self
            .importer
            .decode(
                &ProviderId::claude(),
                session,
                &*reader,
                appended.is_source_missing,
            )
            .await?;
        let mut states = self.reader_states();
        if states.len() >= READER_STATES {
            states.clear();
        }
        states.extend(decoded.reader_state.map(|it| (storage.clone(), it)));
        Ok(decoded.problems)
    }

    fn reader_states(&self) -> MutexGuard<'_, HashMap<StorageId, String>> {
        self.reader_states
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// A session belongs to the project that first appended to it.
fn owner(batches: &[Batch]) -> Option<TranscriptKey> {
    batches.iter().find_map(TranscriptKey::of)
}

fn has_key(batch: &Batch, key: &TranscriptKey) -> bool {
    TranscriptKey::of(batch).as_ref() == Some(key)
}

fn stored_session(batches: &[Batch], project: &str, wanted: Option<&str>) -> Option<StoredSession> {
    let mut key = owner(batches).filter(|it| it.project_key == project)?;
    key.subpath = None;
    let last = batches.iter().rfind(|it| has_key(it, &key))?;
    let summary = batches.iter().find_map(|it| match &it.purpose {
        Purpose::ClaudeSummary {
            format,
            version,
            data,
        } if Some(format.as_str()) == wanted && *version == last.id => {
            serde_json::from_str(data).ok()
        }
        _ => None,
    });
    Some(StoredSession {
        session_id: key.session_id,
        mtime: last.at.as_millis(),
        version: last.id.clone(),
        summary,
    })
}
