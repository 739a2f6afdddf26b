//! Joins the formats, which are plain blocking code, to the transcript ports.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{InvalidId, NativeId, Problem, ProviderId, Transcript};
use chatalog_ports::{
    Candidate, Discovery, Fingerprint, Location, Reading, SourceRecord, TranscriptReader,
    TranscriptSource, WatchGuard,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use crate::losses::Losses;
use crate::memo::{self, digest};
use crate::trail::{Log, Trail};
use crate::watch::{Watch, Watched};

/// Raise this when a reader makes something else of the same files. They are then all read again,
/// and the stored turns corrected.
pub(crate) const READER_VERSION: u32 = 5;

/// One agent's files.
pub(crate) trait Format: Send + Sync + 'static {
    type Plan: Plan;

    const PROVIDER: &str;

    /// The folders that [`discover`](Self::discover) looks in.
    fn locations(&self) -> Vec<PathBuf>;

    /// Everything whose change can change a discovery.
    fn watched(&self) -> Vec<Watched> {
        self.locations().into_iter().map(Watched::Tree).collect()
    }

    /// Groups the files into conversations. `known` has the memos of earlier readings.
    fn discover(&self, known: &[SourceRecord], losses: &mut Losses) -> Vec<(String, Self::Plan)>;
}

/// Everything that the reading of one conversation depends on. Its hash is the fingerprint.
pub(crate) trait Plan: Hash + Send + Sync + 'static {
    /// What its reader has to know to start in the middle of the [log](Self::log).
    type State: Default + Serialize + DeserializeOwned;

    fn path(&self) -> &Path;

    /// The file of the main conversation, if that is one that grows.
    fn log(&self) -> Option<Log<'_>>;

    fn read(&self, trail: &mut Trail<Self::State>, losses: &mut Losses) -> Result<Parsed, Problem>;
}

/// A conversation, and what to remember about its files.
#[derive(Default)]
pub(crate) struct Parsed {
    pub(crate) transcript: Transcript,
    pub(crate) memo: String,
    pub(crate) informs_others: bool,
}

pub(crate) struct Source<F> {
    provider: ProviderId,
    format: Arc<F>,
}

struct Reader<P> {
    plan: Arc<P>,
    bookmark: Option<String>,
}

impl<F: Format> Source<F> {
    pub(crate) fn shared(format: F) -> Result<Arc<dyn TranscriptSource>, InvalidId> {
        Ok(Arc::new(Self {
            provider: F::PROVIDER.parse()?,
            format: Arc::new(format),
        }))
    }
}

#[async_trait]
impl<F: Format> TranscriptSource for Source<F> {
    fn provider(&self) -> ProviderId {
        self.provider.clone()
    }

    async fn discover(&self, known: Arc<[SourceRecord]>) -> Discovery {
        let format = Arc::clone(&self.format);
        let task = spawn_blocking(move || discover(&*format, &known));
        task.await.unwrap_or_else(|_| {
            let stopped = |path| Problem::new(path, "the search stopped unexpectedly");
            Discovery {
                problems: self.format.locations().into_iter().map(stopped).collect(),
                ..Discovery::default()
            }
        })
    }

    async fn watch(&self, changed: Arc<dyn Fn() + Send + Sync>) -> (WatchGuard, Vec<Problem>) {
        let wanted = self.format.watched();
        let started = spawn_blocking(move || Watch::start(wanted, changed)).await;
        match started.unwrap_or_else(|stopped| Err(stopped.into())) {
            Ok((watch, problem)) => (Box::new(watch), Vec::from_iter(problem)),
            Err(cause) => {
                let unwatched = |path| Problem::new(path, format!("it is not watched: {cause}"));
                let locations = self.format.locations().into_iter();
                (Box::new(()), locations.map(unwatched).collect())
            }
        }
    }
}

fn discover<F: Format>(format: &F, known: &[SourceRecord]) -> Discovery {
    let (mut losses, mut candidates) = (Losses::default(), Vec::new());
    let bookmarks: HashMap<_, _> = known
        .iter()
        .filter_map(|record| Some((&record.id, memo::split(&record.memo).1?)))
        .collect();
    for (id, plan) in format.discover(known, &mut losses) {
        match NativeId::try_from(id) {
            Ok(id) => candidates.push(Candidate {
                path: plan.path().to_owned(),
                fingerprint: Fingerprint(digest(&(READER_VERSION, &plan)).cast_signed()),
                reader: Box::new(Reader {
                    plan: Arc::new(plan),
                    bookmark: bookmarks.get(&id).map(|it| (*it).to_owned()),
                }),
                id,
            }),
            Err(cause) => losses.unreadable(plan.path(), cause),
        }
    }
    let location = |path: PathBuf| Location {
        exists: path.exists(),
        path,
    };
    Discovery {
        locations: format.locations().into_iter().map(location).collect(),
        candidates,
        problems: losses.into_reading(Parsed::default()).problems,
    }
}

#[async_trait]
impl<P: Plan> TranscriptReader for Reader<P> {
    async fn read(&self) -> Result<Reading, Problem> {
        let plan = Arc::clone(&self.plan);
        let stopped = |_| Problem::new(self.plan.path(), "the reading stopped unexpectedly");
        spawn_blocking(move || read(&*plan))
            .await
            .map_err(stopped)?
    }

    async fn read_tail(&self) -> Option<Reading> {
        let (plan, bookmark) = (Arc::clone(&self.plan), self.bookmark.clone()?);
        let task = spawn_blocking(move || read_tail(&*plan, &bookmark));
        task.await.ok()?
    }
}

pub(crate) fn read(plan: &impl Plan) -> Result<Reading, Problem> {
    let (mut trail, mut losses) = (Trail::default(), Losses::default());
    let mut parsed = plan.read(&mut trail, &mut losses)?;
    parsed.transcript.reader_version = READER_VERSION;
    Ok(losses.into_reading(bookmarked(parsed, trail, plan)))
}

pub(crate) fn read_tail(plan: &impl Plan, bookmark: &str) -> Option<Reading> {
    let (mut trail, mut losses) = (Trail::resume(bookmark, log(plan)?)?, Losses::default());
    let parsed = plan.read(&mut trail, &mut losses).ok()?;
    let stands_alone = trail.stands_alone(&parsed.transcript);
    stands_alone.then(|| losses.into_reading(bookmarked(parsed, trail, plan)))
}

fn bookmarked<P: Plan>(mut parsed: Parsed, trail: Trail<P::State>, plan: &P) -> Parsed {
    if let Some(bookmark) = log(plan).and_then(|log| trail.into_bookmark(log)) {
        parsed.memo = format!("{}\n{bookmark}", parsed.memo);
    }
    parsed
}

fn log(plan: &impl Plan) -> Option<Log<'_>> {
    let (file, context) = plan.log()?;
    Some((file, digest(&(READER_VERSION, context))))
}
