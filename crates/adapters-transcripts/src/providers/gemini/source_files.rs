//! Reading the files of one Gemini CLI session.

use std::collections::BTreeMap;
use std::path::Path;

use chatalog_domain::Problem;

use super::header::Header;
use super::messages::ParsedChat;
use super::projects::{Folder, MARKER};
use super::replay::Replay;
use crate::build::ChildChat;
use crate::digest::digest;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::reader_state::{self, HeaderCache};
use crate::incremental::{IncrementalRead, Log};
use crate::originals::{Base, Originals};
use crate::parse::copies;
use crate::problems::ReadProblems;
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;

#[derive(Hash)]
pub(crate) struct GeminiFiles {
    /// The latest file of the main chat or, if that is missing, of the first subagent.
    file: SourceFile,
    main: ChatFiles,
    subagents: Vec<ChatFiles>,
}

/// The files of one chat. Older versions start a new file at each compaction.
#[derive(Default, Hash)]
pub(super) struct ChatFiles {
    id: String,
    /// The files by name. Names start with a timestamp, so the order is chronological.
    files: BTreeMap<String, ChatFile>,
    /// Superseded copies of the files, which are not read.
    copies: Vec<ChatFile>,
}

#[derive(Hash)]
pub(super) struct ChatFile {
    pub(super) stem: String,
    pub(super) file: SourceFile,
    /// The working directory of the project that contains the file.
    pub(super) folder: Folder,
    pub(super) header: Option<Header>,
}

impl ChatFiles {
    pub(super) fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, mut new: ChatFile) {
        if let Some(mut other) = self.files.remove(&new.stem) {
            let rank = |it: &SourceFile| (!it.is_empty(), !it.is_document(), copies::rank(it));
            if rank(&other.file) > rank(&new.file) {
                std::mem::swap(&mut new, &mut other);
            }
            self.copies.push(other);
        }
        self.files.insert(new.stem.clone(), new);
    }

    /// Whether a header gives the chat its own session id, so that it could be mistaken for a
    /// session.
    fn has_own_id(&self) -> bool {
        let mut headers = self.files.values().filter_map(|it| it.header.as_ref());
        headers.any(|header| header.id == self.id)
    }

    fn read(
        &self,
        is_subagent: bool,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<ParsedChat, Problem> {
        let mut replay = Replay::new(is_subagent, incremental.spill.clone());
        let earlier = if incremental.is_tail() {
            self.files.len() - 1
        } else {
            0
        };
        for ChatFile { file, .. } in self.files.values().skip(earlier) {
            replay.read(file, incremental, problems)?;
        }
        let mut finished = replay.finish(incremental, problems)?;
        // If a project has moved, the latest file is stored under the new folder.
        let mut files = self.files.values().rev().chain(&self.copies);
        let folder = files.find_map(|it| it.folder.read(problems));
        finished.facts.folder = folder.or(finished.facts.folder);
        Ok(finished)
    }
}

impl GeminiFiles {
    pub(super) fn new(id: &str, mut chats: Vec<ChatFiles>) -> Option<Self> {
        let main = chats.iter().position(|chat| chat.id == id);
        let (_, ChatFile { file, .. }) = chats.get(main.unwrap_or(0))?.files.last_key_value()?;
        Some(Self {
            file: file.clone(),
            main: main.map(|at| chats.remove(at)).unwrap_or_default(),
            subagents: chats,
        })
    }
}

impl SourceFiles for GeminiFiles {
    type State = ();

    const READER_VERSION: u32 = 5;

    fn path(&self) -> &Path {
        &self.file.path
    }

    fn is_partial(&self) -> bool {
        self.main.files.is_empty()
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        let project = |file| Base::above("chats", 2, file);
        if let Some(base) = project(&self.file) {
            originals.add_side_files(Some(base), base.path.join(MARKER));
        }
        for ChatFile { file, .. } in self.main.files.values() {
            originals.add_transcript(project(file), file, true);
        }
        for chat in &self.subagents {
            if originals.wants_subagent(&chat.id) {
                for ChatFile { file, .. } in chat.files.values() {
                    originals.add_transcript(project(file), file, false);
                }
            }
        }
    }

    fn log(&self) -> Option<Log<'_>> {
        let mut files = self.main.files.values().map(|it| &it.file);
        let latest = files.next_back()?;
        Some((latest, digest(&files.collect::<Vec<_>>())))
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let ParsedChat {
            mut facts,
            history,
            mut spawns,
        } = self.main.read(false, incremental, problems)?;
        let mut children = Vec::new();
        for chat in &self.subagents {
            if incremental.skips_subagent(&chat.id, chat) {
                continue;
            }
            match chat.read(true, &mut incremental.of_other_file(), problems) {
                Ok(read) => {
                    spawns.extend(read.spawns);
                    let mut child = ChildChat {
                        id: chat.id.clone(),
                        is_backing: chat.has_own_id(),
                        history: read.history,
                        path: chat.files.values().next().map(|it| it.file.path.clone()),
                        ..ChildChat::default()
                    };
                    incremental.record_subagent(chat, &mut child, read.facts, &mut facts);
                    children.push(child);
                }
                Err(problem) => problems.transient(problem),
            }
        }
        for child in &mut children {
            if let Some(spawn) = spawns.remove(&child.id) {
                (child.call, child.title) = (Some(spawn.call), spawn.agent_name);
            }
        }

        let mut headers = HeaderCache::default();
        let chats = self.subagents.iter().chain([&self.main]);
        for it in chats.flat_map(|chat| chat.files.values().chain(&chat.copies)) {
            if let Some(header) = &it.header {
                headers.insert(&it.file, header);
            }
        }
        Ok(Parsed {
            transcript: facts.into_transcript(
                history,
                children,
                VOCABULARIES,
                &self.file,
                &incremental.spill,
                problems,
            ),
            reader_state: reader_state::encode(&headers),
            ..Parsed::default()
        })
    }
}
