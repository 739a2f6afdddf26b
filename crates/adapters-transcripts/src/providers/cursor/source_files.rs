//! Reading the conversations of one session, each from its most complete copy.

use std::path::{Path, PathBuf};

use chatalog_domain::{History, Problem};
use serde::{Deserialize, Serialize};

use super::bubbles;
use super::conversation::{Conversation, Conversations};
use super::listing::{EDITOR_DATABASE, Listing};
use super::vocabulary::VOCABULARY;
use crate::build::{ChildChat, Facts};
use crate::format::{Parsed, SourceFiles};
use crate::incremental::{IncrementalRead, reader_state};
use crate::originals::Originals;
use crate::problems::ReadProblems;
use crate::problems::verdict::Rule;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

#[derive(Hash)]
pub(crate) struct CursorFiles {
    id: String,
    path: PathBuf,
    /// Lacks `id` if only the subagents remain.
    conversations: Conversations,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ReaderState {
    pub(super) listing: Option<Listing>,
    /// The conversations that were read from the editor's database.
    pub(super) from_editor: Vec<String>,
}

impl CursorFiles {
    pub(super) fn new(id: String, conversations: Conversations) -> Option<Self> {
        let named = conversations.get(&id).or(conversations.values().next())?;
        let path = named.paths().next()?.to_owned();
        Some(Self {
            id,
            path,
            conversations,
        })
    }
}

impl SourceFiles for CursorFiles {
    type State = ();

    const READER_VERSION: u32 = 1;

    fn path(&self) -> &Path {
        &self.path
    }

    fn is_partial(&self) -> bool {
        !self.conversations.contains_key(&self.id)
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let spill = &incremental.spill;
        let main = self.conversations.get(&self.id);
        let read = main.map(|it| it.read(&self.id, false, spill, problems));
        let (mut facts, history) = read.transpose()?.unwrap_or_default();
        // The command line resumes only what is in its own store.
        facts.editor_only = main.map(|it| it.stores.is_empty());
        let mut children = Vec::new();
        for (id, child) in self.conversations.iter().filter(|(id, _)| **id != self.id) {
            match child.read(id, true, spill, problems) {
                Ok((mut own, history)) => {
                    children.push(ChildChat {
                        id: id.clone(),
                        is_backing: true,
                        title: own.title.take().map(|(title, _)| title),
                        call: child.editor.as_ref().and_then(|(_, it)| it.call.clone()),
                        history,
                        path: child.paths().next().map(Path::to_owned),
                        ..ChildChat::default()
                    });
                    facts.merge(own);
                }
                Err(problem) => problems.transient(problem),
            }
        }
        let file = SourceFile::find(self.path.clone(), problems);
        let file = file.ok_or_else(|| Problem::new(&self.path, "the file is gone"))?;
        let in_editor = self
            .conversations
            .iter()
            .filter(|(_, it)| it.editor.is_some());
        let state = ReaderState {
            listing: None,
            from_editor: in_editor.map(|(id, _)| id.clone()).collect(),
        };
        Ok(Parsed {
            transcript: facts
                .into_transcript(history, children, VOCABULARY, &file, spill, problems),
            reader_state: reader_state::encode(&state),
            ..Parsed::default()
        })
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        let (mut database, mut ids) = (None, Vec::new());
        for (id, conversation) in &self.conversations {
            if let Some((path, _)) = &conversation.editor {
                database = Some(path);
                ids.push(id.as_str());
            }
            for store in &conversation.stores {
                store.originals(originals);
            }
            if let Some(transcript) = &conversation.transcript {
                transcript.originals(*id == self.id, originals);
            }
        }
        if let Some(database) = database {
            let tables = [
                (bubbles::TABLE, &*bubbles::own_rows()),
                ("composerHeaders", "composerId = ?"),
            ];
            originals.add_rows(EDITOR_DATABASE, database, &tables, &ids);
        }
    }
}

impl Conversation {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        let editor = self.editor.iter().map(|(path, _)| path.as_path());
        let stores = self.stores.iter().map(|it| it.database.path());
        editor
            .chain(stores)
            .chain(self.transcript.iter().map(|it| &*it.file.path))
    }

    /// Reads the first place that has any turn.
    fn read(
        &self,
        id: &str,
        is_subagent: bool,
        spill: &Spill,
        problems: &mut ReadProblems,
    ) -> Result<(Facts, History), Problem> {
        let (mut facts, mut history) = <(Facts, History)>::default();
        let mut unread = self.paths();
        if let Some((path, composer)) = &self.editor {
            (facts, history) = bubbles::read(path, id, is_subagent, spill, problems)?;
            facts.folder.clone_from(&composer.folder);
            facts.archived = Some(composer.is_archived);
            unread.next();
        }
        let mut fall_back = |read: &mut dyn FnMut() -> Result<(Facts, History), Problem>| {
            if history.is_empty() {
                let (mut other, turns) = read()?;
                facts.title = facts.title.take().or(other.title.take());
                facts.merge(other);
                history = turns;
                unread.next();
            }
            Ok::<_, Problem>(())
        };
        for store in &self.stores {
            fall_back(&mut || store.read(is_subagent, spill, problems))?;
        }
        if let Some(transcript) = &self.transcript {
            fall_back(&mut || transcript.read(is_subagent, spill, problems))?;
        }
        unread.for_each(|path| problems.leave_out_file(path, Rule::Duplicate));
        Ok((facts, history))
    }
}
