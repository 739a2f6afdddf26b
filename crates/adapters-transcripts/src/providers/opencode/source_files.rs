//! Reading the conversations of one OpenCode session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_domain::Problem;
use serde::{Deserialize, Serialize};

use super::database;
use super::listing::{Identity, ListedSession, Location};
use super::messages::{self, ParsedChat};
use super::storage;
use super::stored::Stored;
use crate::build::ChildChat;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::IncrementalRead;
use crate::incremental::reader_state::{self, HeaderCache};
use crate::originals::{Base, Originals};
use crate::problems::ReadProblems;
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

#[derive(Hash)]
pub(crate) struct SessionFiles {
    path: PathBuf,
    /// Has no copies if only the subagents remain.
    main: Conversation,
    subagents: Vec<Conversation>,
}

#[derive(Default, Hash)]
pub(super) struct Conversation {
    pub(super) id: String,
    /// Each location of the conversation, with its digest in that location. Later locations
    /// override earlier ones.
    pub(super) copies: Vec<(Location, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ReaderState {
    pub(super) identities: HeaderCache<Identity>,
    pub(super) listings: HeaderCache<Vec<ListedSession>>,
}

impl SessionFiles {
    pub(super) fn new(id: &str, mut conversations: Vec<Conversation>) -> Option<Self> {
        let main = conversations.iter().position(|it| it.id == id);
        let path = match &conversations.get(main.unwrap_or(0))?.copies.last()?.0 {
            Location::Files { file, .. } | Location::Messages { first: file, .. } => {
                file.path.clone()
            }
            Location::Database(path) => path.clone(),
        };
        Some(Self {
            path,
            main: main.map(|at| conversations.remove(at)).unwrap_or_default(),
            subagents: conversations,
        })
    }

    fn reader_state(&self) -> String {
        let mut state = None;
        let conversations = self.subagents.iter().chain([&self.main]);
        for (location, _) in conversations.flat_map(|it| &it.copies) {
            if let Location::Files { identity, file, .. } = location {
                let state: &mut ReaderState = state.get_or_insert_default();
                state.identities.insert(file, identity.clone());
            }
        }
        state.as_ref().map(reader_state::encode).unwrap_or_default()
    }
}

impl SourceFiles for SessionFiles {
    type State = ();

    const READER_VERSION: u32 = 5;

    fn path(&self) -> &Path {
        &self.path
    }

    fn is_partial(&self) -> bool {
        self.main.copies.is_empty()
    }

    fn read(
        &self,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let spill = &incremental.spill;
        let mut session = messages::read(self.main.load(spill, problems)?, false, problems)?;
        let mut children = Vec::new();
        for conversation in &self.subagents {
            match conversation.load(spill, problems) {
                Ok(stored) => {
                    let ParsedChat {
                        mut facts,
                        history,
                        spawns,
                    } = messages::read(stored, true, problems)?;
                    children.push(ChildChat {
                        id: conversation.id.clone(),
                        is_backing: true,
                        title: facts.title.take().map(|(title, _)| title),
                        history,
                        ..ChildChat::default()
                    });
                    // The parent's change summary already includes the subagent's changes.
                    facts.changes.clear();
                    session.facts.merge(facts);
                    session.spawns.extend(spawns);
                }
                Err(problem) => problems.transient(problem),
            }
        }
        for child in &mut children {
            child.call = session.spawns.remove(&child.id);
        }

        let file = SourceFile::find(self.path.clone(), problems);
        let file = file.ok_or_else(|| Problem::new(&self.path, "the file is gone"))?;
        Ok(Parsed {
            transcript: (session.facts).into_transcript(
                session.history,
                children,
                VOCABULARIES,
                &file,
                spill,
                problems,
            ),
            reader_state: self.reader_state(),
            ..Parsed::default()
        })
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        let mut databases: BTreeMap<&Path, Vec<&str>> = BTreeMap::new();
        for Conversation { id, copies } in [&self.main].into_iter().chain(&self.subagents) {
            for (location, _) in copies {
                let (path, own) = match location {
                    Location::Files { storage, file, .. } => (storage, Some(file.clone())),
                    Location::Messages { storage, .. } => (storage, None),
                    Location::Database(path) => {
                        databases.entry(path).or_default().push(id);
                        continue;
                    }
                };
                for file in
                    own.into_iter()
                        .chain(storage::message_files(path, id, originals.problems))
                {
                    originals.add_transcript(Some(Base { path, depth: 1 }), &file, false);
                }
            }
        }
        for (path, ids) in databases {
            let name = path
                .file_name()
                .and_then(|it| it.to_str())
                .filter(|it| database::is_database(it));
            originals.add_rows(
                name.unwrap_or("opencode-named.db"),
                path,
                &database::TABLES,
                &ids,
            );
        }
    }
}

impl Conversation {
    fn load(&self, spill: &Spill, problems: &mut ReadProblems) -> Result<Stored, Problem> {
        let mut stored = Stored {
            spill: spill.clone(),
            ..Stored::default()
        };
        for (location, _) in &self.copies {
            match location {
                Location::Files { storage, file, .. } => {
                    storage::load(storage, &self.id, file, &mut stored, problems)?;
                }
                Location::Messages { storage, first } => {
                    storage::load_messages(storage, &self.id, &first.path, &mut stored, problems);
                }
                Location::Database(path) => database::load(path, &self.id, &mut stored, problems)?,
            }
        }
        Ok(stored)
    }
}
