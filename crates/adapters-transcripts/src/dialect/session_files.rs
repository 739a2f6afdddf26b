//! The files of a session, and how they become a transcript.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::path::Path;

use chatalog_domain::{Problem, Transcript, TurnState};
use chatalog_ports::Growth;

use super::{ChatFiles, ChatReader, Dialect, log};
use crate::build::ChildChat;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::reader_state::{self, HeaderCache};
use crate::incremental::{IncrementalRead, Log};
use crate::originals::{Base, Originals};

use crate::parse::document::Document;
use crate::problems::ReadProblems;
use crate::problems::verdict::Rule;
use crate::scan::files::SourceFile;

/// The chats of one session.
#[derive(Default)]
pub(super) struct Chats {
    /// `None` if only subagents are left.
    pub(super) main: Option<ChatFiles>,
    pub(super) subagents: Vec<ChatFiles>,
    /// Whether the agent has carried the session over to another id.
    pub(super) is_superseded: bool,
}

/// The chats of one session, to be read in the dialect `D`.
pub(crate) struct SessionFiles<D>(pub(super) Chats, pub(super) PhantomData<D>);

impl<D> Hash for SessionFiles<D> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.main, &self.0.subagents, self.0.is_superseded).hash(state);
    }
}

impl ChatFiles {
    fn read<D: Dialect>(
        &self,
        is_subagent: bool,
        incremental: &mut IncrementalRead<D>,
        problems: &mut ReadProblems,
    ) -> Result<ChatReader, Problem> {
        let mut out = ChatReader::new(is_subagent, D::TOOLS, &incremental.spill);
        let mut dialect;
        (out.facts, dialect) = incremental.take_saved_state();
        if self.is_log() {
            log::read(&self.records, &mut dialect, &mut out, incremental, problems)?;
            self.copies.report(&self.records, problems);
        } else {
            dialect.read_other(self, &mut out, problems)?;
        }
        // The bookmark gets only what the records say, since the details are read each time.
        incremental.end(&out.chat, &out.facts);
        match self.details.as_ref().map(|it| Document::read(it, problems)) {
            Some(Ok(details)) => dialect.details(&details.fields(), &mut out),
            Some(Err(problem)) => problems.transient(problem),
            None => {}
        }
        out.facts.folder = out.facts.folder.take().or_else(|| self.folder.clone());
        out.facts.archived = out.facts.archived.or(self.is_archived);
        Ok(out)
    }

    fn originals<D: Dialect>(&self, is_main: bool, originals: &mut Originals<'_>) {
        let base = Some(Base {
            path: &self.root,
            depth: 0,
        });
        let named = |file: &SourceFile| {
            (
                file.path
                    .file_name()
                    .unwrap_or_default()
                    .display()
                    .to_string(),
                file.clone(),
            )
        };
        let own = [&self.records].into_iter().chain(&self.details).map(named);
        for (name, file) in own.chain(D::other_files(self)) {
            let is_records = file == self.records;
            if let Some(added) = originals.add(base, &file) {
                // The role has no folder, so that it stays the same when the agent moves the file.
                added.role = format!("{}/{}", self.id, name.trim_end_matches(".zst"));
                added.info.is_main = is_main && is_records;
                if !(is_records && self.is_log()) {
                    added.growth = Growth::Rewrites;
                }
            }
        }
    }
}

impl<D: Dialect> SessionFiles<D> {
    fn chats(&self) -> impl Iterator<Item = &ChatFiles> {
        self.0.main.iter().chain(&self.0.subagents)
    }

    fn read_subagents(
        &self,
        main: &mut ChatReader,
        incremental: &mut IncrementalRead<D>,
        problems: &mut ReadProblems,
    ) -> Vec<ChildChat> {
        let mut children = Vec::new();
        for files in &self.0.subagents {
            if incremental.skips_subagent(&files.id, files) {
                continue;
            }
            let mut read = match files.read(true, &mut incremental.of_other_file(), problems) {
                Ok(read) => read,
                Err(problem) => {
                    problems.transient(problem);
                    continue;
                }
            };
            for (subagent, call) in read.spawns.drain() {
                main.spawned(Some(subagent), Some(call));
            }
            let mut child = ChildChat {
                id: files.id.clone(),
                is_backing: files.header.is_some(),
                history: read.chat.finish(),
                path: Some(files.records.path.clone()),
                ..read.as_child
            };
            incremental.record_subagent(files, &mut child, read.facts, &mut main.facts);
            children.push(child);
        }
        for child in &mut children {
            child.call = child.call.take().or_else(|| main.spawns.remove(&child.id));
        }
        for (call, mut read) in main.inline.drain(..) {
            read.end_running(TurnState::Complete);
            children.push(ChildChat {
                id: call.clone(),
                call: Some(call),
                history: read.chat.finish(),
                ..ChildChat::default()
            });
        }
        children
    }

    fn transcript(
        &self,
        incremental: &mut IncrementalRead<D>,
        problems: &mut ReadProblems,
    ) -> Result<Transcript, Problem> {
        let main = self.0.main.as_ref().filter(|_| !self.0.is_superseded);
        let mut main = main
            .map(|it| it.read(false, incremental, problems))
            .transpose()?
            .unwrap_or_default();
        let Some(first) = self
            .chats()
            .next()
            .filter(|_| !main.is_copy && !self.0.is_superseded)
        else {
            self.chats()
                .for_each(|it| problems.leave_out_file(&it.records.path, Rule::Duplicate));
            return Ok(Transcript {
                is_superseded: self.0.is_superseded,
                ..Transcript::default()
            });
        };
        let children = self.read_subagents(&mut main, incremental, problems);
        Ok(main.facts.into_transcript(
            main.chat.finish(),
            children,
            D::TOOLS,
            &first.records,
            &incremental.spill,
            problems,
        ))
    }
}

impl<D: Dialect> SourceFiles for SessionFiles<D> {
    type State = D;

    const READER_VERSION: u32 = D::READER_VERSION;

    fn path(&self) -> &Path {
        self.chats()
            .next()
            .map_or(Path::new(""), |it| &it.records.path)
    }

    fn is_partial(&self) -> bool {
        self.0.main.is_none()
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        if let Some(main) = &self.0.main {
            main.originals::<D>(true, originals);
        }
        for subagent in &self.0.subagents {
            if originals.wants_subagent(&subagent.id) {
                subagent.originals::<D>(false, originals);
            }
        }
    }

    fn log(&self) -> Option<Log<'_>> {
        let main = self.0.main.as_ref()?;
        (D::READS_TAILS && main.is_log() && !self.0.is_superseded).then_some((&main.records, 0))
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<D>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let mut headers = None;
        for (file, header) in self.chats().filter_map(|it| it.header.as_ref()) {
            let headers: &mut HeaderCache<_> = headers.get_or_insert_default();
            headers.insert(file, header);
        }
        Ok(Parsed {
            transcript: self.transcript(incremental, problems)?,
            reader_state: headers
                .as_ref()
                .map(reader_state::encode)
                .unwrap_or_default(),
            ..Parsed::default()
        })
    }
}
