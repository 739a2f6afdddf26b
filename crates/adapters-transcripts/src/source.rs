//! Joins the formats, which are plain blocking code, to the transcript ports.

use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{InvalidId, NativeId, Problem, ProviderId, Transcript};
use chatalog_ports::{
    Candidate, Discovery, Fingerprint, Location, Reading, SourceRecord, TranscriptReader,
    TranscriptSource,
};
use tokio::task::spawn_blocking;

use crate::files::digest;
use crate::losses::Losses;

/// Raise this when a reader learns more from the same files, so that they are all read again.
const READER_VERSION: u32 = 2;

/// One agent's files.
pub(crate) trait Format: Send + Sync + 'static {
    type Plan: Plan;

    const PROVIDER: &str;

    /// The folders that [`discover`](Self::discover) looks in.
    fn locations(&self) -> Vec<PathBuf>;

    /// Groups the files into conversations. `known` has the memos of earlier readings.
    fn discover(&self, known: &[SourceRecord], losses: &mut Losses) -> Vec<(String, Self::Plan)>;
}

/// Everything that the reading of one conversation depends on. Its hash is the fingerprint.
pub(crate) trait Plan: Hash + Send + Sync + 'static {
    fn path(&self) -> &Path;

    fn read(&self, losses: &mut Losses) -> Result<Parsed, Problem>;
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

struct Reader<P>(Arc<P>);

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
}

fn discover<F: Format>(format: &F, known: &[SourceRecord]) -> Discovery {
    let (mut losses, mut candidates) = (Losses::default(), Vec::new());
    for (id, plan) in format.discover(known, &mut losses) {
        match NativeId::try_from(id) {
            Ok(id) => candidates.push(Candidate {
                id,
                path: plan.path().to_owned(),
                fingerprint: Fingerprint(digest(&(READER_VERSION, &plan)).cast_signed()),
                reader: Box::new(Reader(Arc::new(plan))),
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
        let plan = Arc::clone(&self.0);
        let stopped = |_| Problem::new(self.0.path(), "the reading stopped unexpectedly");
        spawn_blocking(move || read(&*plan))
            .await
            .map_err(stopped)?
    }
}

pub(crate) fn read(plan: &impl Plan) -> Result<Reading, Problem> {
    let mut losses = Losses::default();
    let parsed = plan.read(&mut losses)?;
    Ok(losses.into_reading(parsed))
}
