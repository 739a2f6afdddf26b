//! Adapts the formats, which are blocking code, to the async transcript ports.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{InvalidId, NativeId, Problem, ProviderId, Transcript};
use chatalog_ports::{
    Candidate, Discovery, Fingerprint, Location, Reading, RecordKeys, SourceRecord,
    TranscriptReader, TranscriptSource, WatchGuard,
};
use chatalog_sqlite_support::run_blocking;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::build::events::LineDecoder;
use crate::digest::digest;
use crate::incremental::reader_state;
use crate::incremental::{IncrementalRead, Log};
use crate::problems::ReadProblems;
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::environment::Environment;
use crate::scan::watch::{SharedWatcher, Watched};
use crate::spill::Spill;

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
    pub(crate) keys: Option<RecordKeys>,
    pub(crate) mentions: Vec<u32>,
}

/// What all sources share.
pub(crate) struct Shared {
    pub(crate) watcher: Arc<SharedWatcher>,
    /// Where reads put their temporary files.
    pub(crate) spill_folder: PathBuf,
}

/// A provider's entry in `providers::ALL`.
pub(crate) struct Registration {
    pub(crate) provider: &'static str,
    pub(crate) source: fn(&Environment, &Arc<Shared>) -> NewSource,
    pub(crate) decoder: fn() -> Option<Box<dyn LineDecoder>>,
}

type NewSource = Result<Arc<dyn TranscriptSource>, InvalidId>;

struct Source<F> {
    provider: ProviderId,
    format: Arc<F>,
    shared: Arc<Shared>,
}

struct Reader<P> {
    source_files: Arc<P>,
    bookmark: Option<String>,
    shared: Arc<Shared>,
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
    fn shared(environment: &Environment, shared: &Arc<Shared>) -> NewSource {
        Ok(Arc::new(Self {
            provider: F::PROVIDER.parse()?,
            format: Arc::new(F::locate(environment)),
            shared: Arc::clone(shared),
        }))
    }
}

#[async_trait]
impl<F: Format> TranscriptSource for Source<F> {
    fn provider(&self) -> ProviderId {
        self.provider.clone()
    }

    async fn discover(&self, known: Arc<[SourceRecord]>) -> Discovery {
        let (format, shared) = (Arc::clone(&self.format), Arc::clone(&self.shared));
        let task = run_blocking(move || discover(&*format, &known, &shared));
        task.await.unwrap_or_else(|_| {
            let stopped = |path| Problem::new(path, "the search stopped unexpectedly");
            Discovery {
                problems: self.format.locations().into_iter().map(stopped).collect(),
                ..Discovery::default()
            }
        })
    }

    async fn watch(&self, changed: Arc<dyn Fn() + Send + Sync>) -> (WatchGuard, Vec<Problem>) {
        let (watcher, wanted) = (Arc::clone(&self.shared.watcher), self.format.watched());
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

fn discover<F: Format>(format: &F, known: &[SourceRecord], shared: &Arc<Shared>) -> Discovery {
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
                bytes: source_files.log().map_or(0, |(file, _)| file.size),
                reader: Box::new(Reader {
                    shared: Arc::clone(shared),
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
        let was_read = self.bookmark.is_some();
        let stopped =
            |_| Problem::new(self.source_files.path(), "the reading stopped unexpectedly");
        let spill = Spill::new(&self.shared.spill_folder);
        run_blocking(move || read_whole(&*source_files, spill, was_read))
            .await
            .map_err(stopped)?
    }

    async fn read_tail(&self) -> Option<Reading> {
        let source_files = Arc::clone(&self.source_files);
        let bookmark = self.bookmark.clone()?;
        let spill = Spill::new(&self.shared.spill_folder);
        let task = run_blocking(move || read_tail(&*source_files, &bookmark, spill));
        task.await.ok()?
    }
}

#[cfg(test)]
pub(crate) fn read(source_files: &impl SourceFiles, spill: Spill) -> Result<Reading, Problem> {
    read_whole(source_files, spill, true)
}

/// `was_read` says that there is a bookmark, from which the tail was not enough.
fn read_whole(
    source_files: &impl SourceFiles,
    spill: Spill,
    was_read: bool,
) -> Result<Reading, Problem> {
    let log = source_files.log().filter(|_| was_read);
    let mut incremental =
        IncrementalRead::new(spill).with_size(log.map_or(0, |(file, _)| file.size));
    let mut problems = ReadProblems::default();
    let parsed = source_files.read(&mut incremental, &mut problems)?;
    reading(source_files, parsed, incremental, problems)
}

pub(crate) fn read_tail(
    source_files: &impl SourceFiles,
    bookmark: &str,
    spill: Spill,
) -> Option<Reading> {
    let mut incremental = IncrementalRead::resume(bookmark, source_files.log()?, spill)?;
    let mut problems = ReadProblems::default();
    let parsed = source_files.read(&mut incremental, &mut problems).ok()?;
    let is_self_contained = incremental.is_self_contained(&parsed.transcript, VOCABULARIES);
    is_self_contained.then(|| reading(source_files, parsed, incremental, problems).ok())?
}

fn reading<P: SourceFiles>(
    source_files: &P,
    parsed: Parsed,
    incremental: IncrementalRead<P::State>,
    problems: ReadProblems,
) -> Result<Reading, Problem> {
    let failed = |error| {
        Problem::new(
            source_files.path(),
            format!("its temporary file failed: {error}"),
        )
    };
    let spill = Some(incremental.spill.clone().finish().map_err(failed)?);
    let bookmark = source_files
        .log()
        .and_then(|log| incremental.into_bookmark(log, &parsed.transcript));
    Ok(Reading {
        spill,
        transcript: Transcript {
            reader_version: P::READER_VERSION,
            ..parsed.transcript
        },
        reader_state: reader_state::join(P::READER_VERSION, &parsed.reader_state, bookmark),
        keys: parsed.keys,
        mentions: parsed.mentions,
        ..problems.into_reading()
    })
}
