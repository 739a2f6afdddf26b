//! Adapts the formats, which are blocking code, to the async transcript ports.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::{InvalidId, NativeId, Problem, ProviderId};
use chatalog_ports::{
    Candidate, Discovery, Fingerprint, Location, Reading, SourceRecord, TranscriptReader,
    TranscriptSource, WatchGuard,
};
use chatalog_sqlite_support::run_blocking;

use crate::archive::Archive;
use crate::build::events::LineDecoder;
use crate::digest::digest;
use crate::format::{Format, SourceFiles};
use crate::incremental::reader_state;
use crate::problems::ReadProblems;
use crate::reading::{Keeping, read_tail, read_whole};
use crate::scan::environment::Environment;
use crate::scan::watch::SharedWatcher;
use crate::spill::Spill;

/// What all sources share.
pub(crate) struct Shared {
    pub(crate) watcher: Arc<SharedWatcher>,
    /// Where reads put their temporary files.
    pub(crate) spill_folder: PathBuf,
    /// Whether originals are kept, or why that is not known.
    pub(crate) keeps_originals: Result<bool, Problem>,
}

impl Shared {
    fn keeping(&self) -> Keeping<'_> {
        (self.keeps_originals == Ok(true)).then_some(&self.spill_folder)
    }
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
        let task = run_blocking(move || discover(&format, &known, &shared));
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

fn discover<F: Format>(format: &Arc<F>, known: &[SourceRecord], shared: &Arc<Shared>) -> Discovery {
    let mut problems = ReadProblems::default();
    let (mut candidates, mut partial) = (Vec::new(), HashSet::new());
    let edition = reader_state::edition(F::Files::READER_VERSION, shared.keeping().is_some());
    let known = &reader_state::of_edition(known, &edition);
    let bookmarks: HashMap<_, _> = known
        .iter()
        .filter_map(|record| Some((&record.id, reader_state::split(&record.reader_state).1?)))
        .collect();
    for (id, source_files) in format.discover(known, &mut problems) {
        let id = NativeId::try_from(id);
        partial.extend(id.iter().filter(|_| source_files.is_partial()).cloned());
        match id {
            Ok(id) => candidates.push(Candidate {
                path: source_files.path().to_owned(),
                fingerprint: Fingerprint(digest(&(&edition, &source_files)).cast_signed()),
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
    let mut problems = problems.into_reading().problems;
    let is_complete = problems.iter().all(|it| hides_no_others(&it.path));
    problems.extend(shared.keeps_originals.clone().err());
    Discovery {
        partial,
        is_complete,
        archive: Some(Arc::new(Archive {
            format: Arc::clone(format),
            temporary: shared.spill_folder.clone(),
        })),
        locations: format.locations().into_iter().map(location).collect(),
        candidates,
        problems,
    }
}

/// Whether a path that could not be read is one conversation's file, and not a folder or a database.
fn hides_no_others(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["jsonl", "json", "zst", "yaml"]
            .iter()
            .any(|it| ending == *it)
    })
}

#[async_trait]
impl<P: SourceFiles> TranscriptReader for Reader<P> {
    async fn read(&self) -> Result<Reading, Problem> {
        let source_files = Arc::clone(&self.source_files);
        let was_read = self.bookmark.is_some();
        let stopped =
            |_| Problem::new(self.source_files.path(), "the reading stopped unexpectedly");
        let spill = Spill::new(&self.shared.spill_folder);
        let shared = Arc::clone(&self.shared);
        run_blocking(move || read_whole(&*source_files, spill, was_read, shared.keeping()))
            .await
            .map_err(stopped)?
    }

    async fn read_tail(&self) -> Option<Reading> {
        let source_files = Arc::clone(&self.source_files);
        let bookmark = self.bookmark.clone()?;
        let spill = Spill::new(&self.shared.spill_folder);
        let shared = Arc::clone(&self.shared);
        let task =
            run_blocking(move || read_tail(&*source_files, &bookmark, spill, shared.keeping()));
        task.await.ok()?
    }
}
