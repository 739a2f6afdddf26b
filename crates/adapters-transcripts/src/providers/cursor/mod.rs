//! Cursor: the editor's database, the command line's database for each chat, and transcripts that both
//! write. One chat can be in several of them under the same id.

mod bubbles;
mod conversation;
mod listing;
mod messages;
mod plain;
mod prompts;
mod source_files;
mod store;
#[cfg(test)]
mod tests;
mod transcripts;
mod vocabulary;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use chatalog_ports::SourceRecord;

use super::vscodechat::editor;
use crate::build::root_of;
use crate::digest::digest;
use crate::format::Format;
use crate::incremental::reader_state;
use crate::problems::ReadProblems;
use crate::scan::database::{Database, OrListing};
use crate::scan::environment::Environment;
use crate::scan::files;
use crate::scan::watch::Watched;
use conversation::{Conversation, Conversations};
use listing::{EDITOR_DATABASE, Listing};
use source_files::{CursorFiles, ReaderState};

pub(crate) struct Cursor {
    /// The folders of the command line and of transcripts. There is at least one.
    homes: Vec<PathBuf>,
    /// The editor's user data folders.
    editors: Vec<PathBuf>,
}

impl Format for Cursor {
    type Files = OrListing<CursorFiles>;

    const PROVIDER: &str = "cursor";

    fn at(root: PathBuf) -> Self {
        Self {
            homes: vec![root.clone()],
            editors: vec![root],
        }
    }

    fn root(&self) -> &Path {
        &self.homes[0]
    }

    fn locate(environment: &Environment) -> Self {
        let mut homes = vec![
            environment.folder("CURSOR_CONFIG_DIR", &[".cursor"]),
            environment.home.join(".cursor"),
            (environment.folder("XDG_CONFIG_HOME", &[".config"])).join("cursor"),
        ];
        homes.dedup();
        let parents = editor::application_folders(environment).into_iter();
        let editors = parents.map(|it| it.join("Cursor")).collect();
        Self { homes, editors }
    }

    fn locations(&self) -> Vec<PathBuf> {
        let editors = self.editors.iter().map(|it| it.join("User"));
        files::first_and_existing(self.homes.iter().cloned().chain(editors))
    }

    fn watched(&self) -> Vec<Watched> {
        let database = |root: &PathBuf| Watched::file(&editor::join(root, EDITOR_DATABASE));
        let mut watched: Vec<_> = self.editors.iter().filter_map(database).collect();
        for home in &self.homes {
            watched.extend(store::FOLDERS.map(|(name, _)| Watched::Tree(home.join(name))));
            let projects = home.join(transcripts::PROJECTS);
            watched.push(Watched::InEach(projects, transcripts::FOLDER));
        }
        watched
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let (mut listings, mut from_editor) = (Vec::new(), HashSet::new());
        for state in reader_state::decode_all::<ReaderState>(known) {
            listings.extend(state.listing);
            from_editor.extend(state.from_editor);
        }
        let mut conversations = Conversations::new();
        for home in &self.homes {
            if files::kind(home, problems).is_some() {
                for (id, store) in store::find(home, problems) {
                    conversations.entry(id).or_default().add_store(store);
                }
                for (id, transcript) in transcripts::find(home, problems) {
                    conversations
                        .entry(id)
                        .or_default()
                        .add_transcript(transcript);
                }
            }
        }
        let mut found = Vec::new();
        for root in &self.editors {
            let Some(database) = Database::find(editor::join(root, EDITOR_DATABASE), problems)
            else {
                continue;
            };
            let earlier = listings.iter().find(|it| it.root == digest(root));
            let listing = Listing::new(root, &database, earlier, problems);
            for (id, composer) in listing.composers() {
                conversations
                    .entry(id)
                    .or_default()
                    .add_composer(database.path(), composer);
            }
            let state = reader_state::encode(&ReaderState {
                listing: Some(listing),
                from_editor: Vec::new(),
            });
            found.push((
                database.id(),
                OrListing::Listing(database.path().into(), state),
            ));
        }
        // The editor's turns have ids that a transcript lacks. Reading the transcript that outlives a
        // deleted chat would add each turn a second time.
        from_editor.retain(|id| conversations.get(id).is_none_or(|it| it.editor.is_none()));
        conversations.retain(|id, it| {
            !it.parent
                .iter()
                .chain([id])
                .any(|it| from_editor.contains(it))
        });
        found.extend(sessions(conversations).map(|(id, it)| (id, OrListing::Session(it))));
        found
    }
}

/// Groups the conversations by session.
fn sessions(conversations: Conversations) -> impl Iterator<Item = (String, CursorFiles)> {
    let parent = |(id, it): (&String, &Conversation)| Some((id.clone(), it.parent.clone()?));
    let parents: BTreeMap<_, _> = conversations.iter().filter_map(parent).collect();
    let mut sessions: BTreeMap<String, Conversations> = BTreeMap::new();
    for (id, conversation) in conversations {
        let root = root_of(&id, |id| parents.get(id).map(String::as_str)).to_owned();
        sessions.entry(root).or_default().insert(id, conversation);
    }
    let source_files = |(id, all): (String, _)| Some((id.clone(), CursorFiles::new(id, all)?));
    sessions.into_iter().filter_map(source_files)
}
