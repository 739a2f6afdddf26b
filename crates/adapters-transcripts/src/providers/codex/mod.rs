//! Codex: a rollout file for each thread, subagents included, under `sessions/` or its archive.
//!
//! The format has three generations. The first has only the items that the model saw. The second
//! adds events for what the user saw, and the third reports those as completed items.

mod channels;
mod duplicates;
mod edits;
mod entry;
mod header;
mod items;
mod prompts;
mod resume;
mod reviews;
mod rollout;
mod source_files;
#[cfg(test)]
mod tests;
mod thread_index;
mod turn_buffer;
pub(super) mod vocabulary;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::SourceRecord;

use crate::build::root_of;
use crate::format::Format;
use crate::incremental::reader_state::HeaderCache;
use crate::parse::copies::Copies;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files;
use crate::scan::watch::Watched;
use header::Header;
use source_files::{ARCHIVE, CodexFiles, RolloutFile, SESSIONS, SessionFiles, Thread};
use thread_index::ThreadIndex;

pub(crate) struct Codex {
    pub(crate) root: PathBuf,
    pub(crate) databases: PathBuf,
}

/// Rollout files by rollout id.
type Rollouts = BTreeMap<String, Arc<RolloutFile>>;

impl Format for Codex {
    type Files = CodexFiles;

    const PROVIDER: &str = "codex";

    const REVIVED_FOLDERS: &[&str] = &[SESSIONS, ARCHIVE];

    fn at(root: PathBuf) -> Self {
        Self {
            databases: root.clone(),
            root,
        }
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn locate(environment: &Environment) -> Self {
        let root = environment.folder("CODEX_HOME", &[".codex"]);
        let databases = environment
            .variable("CODEX_SQLITE_HOME")
            .unwrap_or(root.clone());
        Self { root, databases }
    }

    fn locations(&self) -> Vec<PathBuf> {
        vec![self.root.join(SESSIONS), self.root.join(ARCHIVE)]
    }

    fn watched(&self) -> Vec<Watched> {
        let indexes = [
            Watched::Files(self.root.clone(), |name| name == thread_index::LOG),
            Watched::Files(self.databases.clone(), |name| {
                name.starts_with("state_") && !name.ends_with("-shm")
            }),
        ];
        let trees = self.locations().into_iter().map(Watched::Tree);
        trees.chain(indexes).collect()
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, CodexFiles)> {
        let rollouts = self.rollouts(HeaderCache::from_records(known), problems);
        if rollouts.is_empty() {
            return Vec::new();
        }
        let mut index = ThreadIndex::read(&self.root, &self.databases, problems);
        let mut threads: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for rollout in rollouts.values() {
            let thread = threads.entry(&rollout.header.thread);
            thread.or_default().push(rollout);
        }
        let headers = threads.iter().map(|(id, all)| (*id, &all[0].header));
        let headers: HashMap<_, _> = headers.collect();

        let mut sessions: BTreeMap<&str, Vec<Thread>> = BTreeMap::new();
        for (id, files) in threads {
            let thread = thread(files, index.current_file(id), &rollouts);
            let root = root_of(id, |id| headers.get(id)?.owner.as_deref());
            sessions.entry(root).or_default().extend(thread);
        }
        let source_files = |(id, threads): (&str, Vec<Thread>)| {
            let session = SessionFiles::new(id, threads, index.take_name(id))?;
            Some((id.to_owned(), CodexFiles::Session(session)))
        };
        let mut found_files: Vec<_> = sessions.into_iter().filter_map(source_files).collect();
        let damaged = index.damaged_log.map(CodexFiles::DamagedIndex);
        found_files.extend(damaged.map(|log| (thread_index::LOG.to_owned(), log)));
        found_files
    }
}

impl Codex {
    fn rollouts(&self, mut headers: HeaderCache<Header>, problems: &mut ReadProblems) -> Rollouts {
        let mut rollouts: BTreeMap<String, RolloutFile> = BTreeMap::new();
        let mut new_reviews = Vec::new();
        for folder in self.locations() {
            // The folders are year, month and day.
            files::walk(&folder, 4, problems, &mut |entry, problems| {
                let Some(stem) = entry.transcript_stem() else {
                    return;
                };
                let Some(file) = entry.file(problems) else {
                    return;
                };
                let known = headers.take(&file);
                let is_new = known.is_none();
                let header = known.map_or_else(|| Header::read(&file, stem), Ok);
                let Ok(header) = header.map_err(|problem| problems.transient(problem)) else {
                    return;
                };
                let id = header::rollout_id(stem)
                    .unwrap_or(&header.thread)
                    .to_owned();
                if is_new && header.is_review && header.owner.is_none() {
                    new_reviews.extend(header.started_at.map(|start| (id.clone(), start)));
                }
                let rollout = RolloutFile {
                    id: id.clone(),
                    archived: folder.ends_with(ARCHIVE),
                    file,
                    copies: Copies::default(),
                    header,
                };
                if let Some(chosen) = rollouts.get_mut(&id) {
                    Copies::choose(chosen, rollout, |it| (&it.file, &mut it.copies));
                } else {
                    rollouts.insert(id, rollout);
                }
            });
        }
        for (id, start) in new_reviews {
            let owner = reviews::requester(start, rollouts.values());
            rollouts.entry(id).and_modify(|it| it.header.owner = owner);
        }
        let share = |(id, rollout)| (id, Arc::new(rollout));
        rollouts.into_iter().map(share).collect()
    }
}

/// Picks a thread's current file. A revert starts a new file for the same thread, based on an older
/// file.
fn thread(
    mut files: Vec<&Arc<RolloutFile>>,
    indexed: Option<&str>,
    rollouts: &Rollouts,
) -> Option<Thread> {
    let bases = files.iter().filter_map(|it| it.header.base.as_ref());
    let bases: HashSet<_> = bases.map(|base| base.rollout.clone()).collect();
    files.sort_by_key(|it| {
        let is_indexed = indexed.is_some_and(|path| path.ends_with(&format!("{}.jsonl", it.id)));
        let is_revert = it.id != it.header.thread;
        let is_latest = !bases.contains(&it.id);
        (is_latest, is_indexed, is_revert, it.header.started_at)
    });
    let mut chains = files.into_iter().map(|file| file_chain(file, rollouts));
    Some(Thread {
        current: chains.next_back()?,
        reverted: chains.collect(),
    })
}

/// Collects a file and its bases, latest first. A subagent's chain excludes the files of other
/// threads.
fn file_chain(file: &Arc<RolloutFile>, rollouts: &Rollouts) -> source_files::FileChain {
    let mut seen = HashSet::from([&file.id]);
    let base = |it: &&Arc<RolloutFile>| rollouts.get(&it.header.base.as_ref()?.rollout);
    let own =
        |it: &&Arc<RolloutFile>| !file.header.is_subagent || it.header.thread == file.header.thread;
    let bases = iter::successors(base(&file), base).take_while(|it| own(it) && seen.insert(&it.id));
    source_files::FileChain {
        bases: bases.cloned().collect(),
        file: Arc::clone(file),
    }
}
