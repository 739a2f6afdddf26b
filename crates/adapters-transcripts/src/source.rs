//! Adapts the formats, which are blocking code, to the async transcript ports.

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
use chatalog_sqlite_support::run_blocking;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::build::events::LineDecoder;
use crate::digest::digest;
use crate::incremental::reader_state;
use crate::incremental::{IncrementalRead, Log};
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::watch::{SharedWatcher, Watched};

/// One provider's on-disk layout.
pub(crate) trait Format: Send + Sync + 'static {
    type Files: SourceFiles;

    /// The id in the provider's descriptor.
    const PROVIDER: &str;

    /// Computes the provider's folders, without accessing the file system.
    fn locate(environment: &Environment) -> Self;

    /// A decoder for the JSON lines that the agent prints while it runs, if it prints any.
    fn decoder() -> Option<Box<dyn LineDecoder>> {
        None
    }

    /// The folders that [`discover`](Self::discover) looks in.
    fn locations(&self) -> Vec<PathBuf>;

    /// The files and folders whose changes can affect discovery.
    fn watched(&self) -> Vec<Watched> {
        self.locations().into_iter().map(Watched::Tree).collect()
    }

    /// Groups the files into conversations. `known` has the reader states saved by earlier imports.
    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)>;
}

/// All the inputs for reading one conversation. The hash of this value is the fingerprint.
pub(crate) trait SourceFiles: Hash + Send + Sync + 'static {
    /// The state that the reader needs to resume in the middle of the [log](Self::log).
    type State: Default + Serialize + DeserializeOwned;

    /// Increment this when the reader produces a different result from the same files. The next
    /// import then reads them all again and corrects the stored turns.
    const READER_VERSION: u32;

    fn path(&self) -> &Path;

    /// The file of the main conversation, if it is append-only.
    fn log(&self) -> Option<Log<'_>>;

    fn read(
        &self,
        incremental: &mut IncrementalRead<Self::State>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem>;
}

/// A parsed conversation, and the reader state to save for the next import.
#[derive(Default)]
pub(crate) struct Parsed {
    pub(crate) transcript: Transcript,
    pub(crate) reader_state: String,
    /// Whether the state has new facts about other conversations, for the next discovery to use.
    pub(crate) informs_others: bool,
}

/// A provider's entry in `providers::ALL`.
pub(crate) struct Registration {
    pub(crate) provider: &'static str,
    pub(crate) source: fn(&Environment, &Arc<SharedWatcher>) -> NewSource,
    pub(crate) decoder: fn() -> Option<Box<dyn LineDecoder>>,
}

type NewSource = Result<Arc<dyn TranscriptSource>, InvalidId>;

struct Source<F> {
    provider: ProviderId,
    format: Arc<F>,
    watcher: Arc<SharedWatcher>,
}

struct Reader<P> {
    source_files: Arc<P>,
    bookmark: Option<String>,
}

impl Registration {
    pub(crate) const fn of<F: Format>() -> Self {
        Self {
            provider: F::PROVIDER,
            source: Source::<F>::shared,
            decoder: F::decoder,
        }
    }
}

impl<F: Format> Source<F> {
    fn shared(environment: &Environment, watcher: &Arc<SharedWatcher>) -> NewSource {
        Ok(Arc::new(Self {
            provider: F::PROVIDER.parse()?,
            format: Arc::new(F::locate(environment)),
            watcher: Arc::clone(watcher),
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
        let task = run_blocking(move || discover(&*format, &known));
        task.await.unwrap_or_else(|_| {
            let stopped = |path| Problem::new(path, "the search stopped unexpectedly");
            Discovery {
                problems: self.format.locations().into_iter().map(stopped).collect(),
                ..Discovery::default()
            }
        })
    }

    async fn watch(&self, changed: Arc<dyn Fn() + Send + Sync>) -> (WatchGuard, Vec<Problem>) {
        let (watcher, wanted) = (Arc::clone(&self.watcher), self.format.watched());
        let started = run_blocking(move || watcher.watch(wanted, changed)).await;
        match started.unwrap_or_else(|stopped| Err(std::io::Error::other(stopped))) {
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
    let mut problems = ReadProblems::default();
    let mut candidates = Vec::new();
    let version = F::Files::READER_VERSION;
    let known = &reader_state::of_version(known, version);
    let bookmarks: HashMap<_, _> = known
        .iter()
        .filter_map(|record| Some((&record.id, reader_state::split(&record.reader_state).1?)))
        .collect();
    for (id, source_files) in format.discover(known, &mut problems) {
        match NativeId::try_from(id) {
            Ok(id) => candidates.push(Candidate {
                path: source_files.path().to_owned(),
                fingerprint: Fingerprint(digest(&(version, &source_files)).cast_signed()),
                reader: Box::new(Reader {
                    source_files: Arc::new(source_files),
                    bookmark: bookmarks.get(&id).map(|it| (*it).to_owned()),
                }),
                id,
            }),
            Err(cause) => problems.unreadable(source_files.path(), cause),
        }
    }
    let location = |path: PathBuf| Location {
        exists: path.exists(),
        path,
    };
    Discovery {
        locations: format.locations().into_iter().map(location).collect(),
        candidates,
        problems: problems.into_reading().problems,
    }
}

#[async_trait]
impl<P: SourceFiles> TranscriptReader for Reader<P> {
    async fn read(&self) -> Result<Reading, Problem> {
        let source_files = Arc::clone(&self.source_files);
        let stopped =
            |_| Problem::new(self.source_files.path(), "the reading stopped unexpectedly");
        run_blocking(move || read(&*source_files))
            .await
            .map_err(stopped)?
    }

    async fn read_tail(&self) -> Option<Reading> {
        let source_files = Arc::clone(&self.source_files);
        let bookmark = self.bookmark.clone()?;
        let task = run_blocking(move || read_tail(&*source_files, &bookmark));
        task.await.ok()?
    }
}

pub(crate) fn read(source_files: &impl SourceFiles) -> Result<Reading, Problem> {
    let mut incremental = IncrementalRead::default();
    let mut problems = ReadProblems::default();
    let parsed = source_files.read(&mut incremental, &mut problems)?;
    Ok(reading(source_files, parsed, incremental, problems))
}

pub(crate) fn read_tail(source_files: &impl SourceFiles, bookmark: &str) -> Option<Reading> {
    let mut incremental = IncrementalRead::resume(bookmark, source_files.log()?)?;
    let mut problems = ReadProblems::default();
    let parsed = source_files.read(&mut incremental, &mut problems).ok()?;
    let is_self_contained = incremental.is_self_contained(&parsed.transcript);
    is_self_contained.then(|| reading(source_files, parsed, incremental, problems))
}

fn reading<P: SourceFiles>(
    source_files: &P,
    parsed: Parsed,
    incremental: IncrementalRead<P::State>,
    problems: ReadProblems,
) -> Reading {
    let bookmark = source_files
        .log()
        .and_then(|log| incremental.into_bookmark(log));
    Reading {
        transcript: Transcript {
            reader_version: P::READER_VERSION,
            ..parsed.transcript
        },
        reader_state: reader_state::join(P::READER_VERSION, &parsed.reader_state, bookmark),
        informs_others: parsed.informs_others,
        ..problems.into_reading()
    }
}
