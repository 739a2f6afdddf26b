//! Reading the files of one Gemini CLI session.

use std::collections::BTreeMap;
use std::path::Path;

use chatalog_domain::Problem;

use super::log::Log;
use super::messages::Finished;
use super::projects::Folder;
use crate::files::{self, Headers, SourceFile};
use crate::losses::Losses;
use crate::session::Child;
use crate::source::{Parsed, Plan};

#[derive(Hash)]
pub(crate) struct GeminiPlan {
    /// The latest file of the main chat, or of a subagent if that has outlived it.
    file: SourceFile,
    main: ChatFiles,
    subagents: Vec<ChatFiles>,
}

/// The files with one id. Older versions start another at each compaction.
#[derive(Default, Hash)]
pub(super) struct ChatFiles {
    id: String,
    folder: Folder,
    /// By name, which starts with a time.
    files: BTreeMap<String, SourceFile>,
    /// Earlier forms of those, which are not read.
    copies: Vec<SourceFile>,
}

impl ChatFiles {
    pub(super) fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, stem: &str, mut file: SourceFile, folder: &Folder) {
        if *folder != Folder::Unknown {
            self.folder = folder.clone();
        }
        if let Some(mut other) = self.files.remove(stem) {
            let rank = |it: &SourceFile| (!it.is_document(), it.freshness());
            if rank(&other) > rank(&file) {
                std::mem::swap(&mut file, &mut other);
            }
            self.copies.push(other);
        }
        self.files.insert(stem.to_owned(), file);
    }

    fn read(&self, is_subagent: bool, losses: &mut Losses) -> Result<Finished, Problem> {
        let mut log = Log::new(is_subagent);
        for file in self.files.values() {
            log.read(file, losses)?;
        }
        let mut finished = log.finish();
        finished.facts.folder = self.folder.read(losses).or(finished.facts.folder);
        Ok(finished)
    }
}

impl GeminiPlan {
    pub(super) fn new(id: &str, mut chats: Vec<ChatFiles>) -> Option<Self> {
        let main = chats.iter().position(|chat| chat.id == id);
        let (_, file) = chats.get(main.unwrap_or(0))?.files.last_key_value()?;
        Some(Self {
            file: file.clone(),
            main: main.map(|at| chats.remove(at)).unwrap_or_default(),
            subagents: chats,
        })
    }
}

impl Plan for GeminiPlan {
    fn path(&self) -> &Path {
        &self.file.path
    }

    fn read(&self, losses: &mut Losses) -> Result<Parsed, Problem> {
        let Finished {
            mut facts,
            history,
            mut spawns,
        } = self.main.read(false, losses)?;
        let mut children = Vec::new();
        for chat in &self.subagents {
            match chat.read(true, losses) {
                Ok(read) => {
                    facts.absorb(read.facts);
                    spawns.extend(read.spawns);
                    children.push(Child {
                        id: chat.id.clone(),
                        history: read.history,
                        ..Child::default()
                    });
                }
                Err(problem) => losses.missed(problem),
            }
        }
        for child in &mut children {
            if let Some(spawn) = spawns.remove(&child.id) {
                (child.call, child.title) = (Some(spawn.call), spawn.agent_name);
            }
        }

        let mut ids = Headers::default();
        for file in self.main.files.values().chain(&self.main.copies) {
            ids.insert(file, &self.main.id);
        }
        Ok(Parsed {
            transcript: facts.into_transcript(history, children, &self.file, losses),
            memo: files::memo(&ids),
            informs_others: false,
        })
    }
}
