//! One handle on the data directory, wired as a process of its own would be.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chatalog::{Chatalog, async_trait};
use chatalog_domain::{
    History, Layer, Problem, ProviderId, SessionUri, Subagent, Timestamp, Turn, TurnId, keys,
};
use chatalog_ports::{
    Candidate, Clock, Discovery, Fingerprint, Ids, Ports, Reading, SourceRecord, Task, Tasks,
    TranscriptReader, TranscriptSource, WatchGuard,
};

use super::injector::{Injector, Machine};
use super::operation::{Name, Transcripts};
use super::ports;
use super::reference::{ChatName, Transcript, Word};

pub(super) struct Handle {
    pub(super) app: Chatalog,
    pub(super) injector: Arc<Injector>,
    pub(super) surroundings: Arc<Surroundings>,
}

/// The ports that are no stores.
#[derive(Default)]
pub(super) struct Surroundings {
    /// Lets the model know a chat's id even if its creation fails.
    pub(super) next_id: Mutex<Option<Word>>,
    pub(super) transcripts: Mutex<Transcripts>,
}

pub(super) fn uri(name: Name) -> SessionUri {
    SessionUri::new(ProviderId::claude(), name.parse().unwrap())
}

pub(super) fn turn(word: Word) -> Turn {
    let mut turn = Turn::exchange(TurnId::new(word.to_string()), word.to_string(), "Done.");
    turn.started_at = Some(Timestamp::from_millis(i64::from(word.0) * 3_600_000));
    turn
}

impl Handle {
    pub(super) fn open(machine: &Arc<Machine>) -> Self {
        let storage = machine.disk.lock().unwrap().open();
        let around = Arc::<Surroundings>::default();
        let mut ports = Ports::new(storage, around.clone());
        ports.sources.push(around.clone());
        let injector = Injector::new(Arc::clone(machine), ports.storage.clone());
        Self {
            app: Chatalog::from_ports(&ports::wrap(ports, &injector)),
            injector,
            surroundings: around,
        }
    }
}

#[async_trait]
impl Clock for Surroundings {
    fn now(&self) -> Timestamp {
        Timestamp::from_millis(1)
    }

    /// Only timeouts sleep, and none is to depend on the machine's load.
    async fn sleep(&self, _: Duration) {
        std::future::pending::<()>().await;
    }
}

impl Ids for Surroundings {
    fn unique(&self) -> String {
        static COUNTER: AtomicU64 = AtomicU64::new(0);
        match self.next_id.lock().unwrap().take() {
            Some(word) => word.to_string(),
            None => COUNTER.fetch_add(1, Ordering::Relaxed).to_string(),
        }
    }
}

impl Tasks for Surroundings {
    fn spawn(&self, task: Task) {
        tokio::spawn(task);
    }
}

#[async_trait]
impl TranscriptSource for Surroundings {
    fn provider(&self) -> ProviderId {
        ProviderId::claude()
    }

    async fn discover(&self, _: Arc<[SourceRecord]>) -> Discovery {
        let candidate = |(name, transcript): (Name, Transcript)| {
            let length = transcript.turns.len() + transcript.subagent_turns.len();
            Candidate {
                bytes: 0,
                id: name.parse().unwrap(),
                path: PathBuf::from(name),
                fingerprint: Fingerprint(length.try_into().unwrap()),
                reader: Box::new(transcript),
            }
        };
        let transcripts = self.transcripts.lock().unwrap().clone();
        Discovery {
            candidates: transcripts.into_iter().map(candidate).collect(),
            ..Discovery::default()
        }
    }

    async fn watch(&self, _: Arc<dyn Fn() + Send + Sync>) -> (WatchGuard, Vec<Problem>) {
        (Box::new(()), Vec::new())
    }
}

#[async_trait]
impl TranscriptReader for Transcript {
    async fn read(&self) -> Result<Reading, Problem> {
        let history = |words: &[Word]| History {
            turns: words.iter().copied().map(turn).collect(),
            last_activity: words.last().and_then(|last| turn(*last).ended_at()),
            ..History::default()
        };
        let mut reading = Reading::default();
        let transcript = &mut reading.transcript;
        (transcript.metadata.set(Layer::Imported, &keys::READ, &true)).unwrap();
        transcript.history = history(&self.turns);
        if !self.subagent_turns.is_empty() {
            transcript.subagents.push(Subagent {
                chat: ChatName::Subagent.to_string().parse().unwrap(),
                backing: None,
                title: None,
                spawn: None,
                history: history(&self.subagent_turns),
            });
        }
        Ok(reading)
    }
}
