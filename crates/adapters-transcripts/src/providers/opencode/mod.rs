//! OpenCode: the rows of `opencode.db`, or before 1.2 the same entities as files under `storage/`.
//! A migration can be partial and leaves the files behind, so both are read and merged by id.

mod database;
mod listing;
mod messages;
mod order;
mod parts;
mod source_files;
mod storage;
mod stored;
#[cfg(test)]
mod tests;
pub(super) mod vocabulary;

use std::collections::BTreeMap;
use std::iter;
use std::path::{Path, PathBuf};

use chatalog_ports::SourceRecord;

use crate::build::root_of;
use crate::format::Format;
use crate::incremental::reader_state::{self, HeaderCache};
use crate::problems::ReadProblems;
use crate::scan::database::OrListing;
use crate::scan::environment::Environment;
use crate::scan::watch::Watched;
use listing::{ListedSession, Location};
use source_files::{Conversation, ReaderState, SessionFiles};

type OpenCodeFiles = OrListing<SessionFiles>;

pub(crate) struct OpenCode {
    pub(crate) root: PathBuf,
    /// The database that `OPENCODE_DB` names.
    pub(crate) database: Option<PathBuf>,
}

impl OpenCode {
    /// The layout of a product that is built on OpenCode, with its database named by `variable`.
    pub(super) fn of_product(environment: &Environment, product: &str, variable: &str) -> Self {
        let root = environment
            .folder("XDG_DATA_HOME", &[".local", "share"])
            .join(product);
        let named = environment
            .variable(variable)
            .filter(|it| it.as_os_str() != ":memory:");
        let database = named.map(|it| root.join(it));
        Self { root, database }
    }
}

impl Format for OpenCode {
    type Files = OpenCodeFiles;

    const PROVIDER: &str = "opencode";

    fn at(root: PathBuf) -> Self {
        Self {
            root,
            database: None,
        }
    }

    fn root(&self) -> &Path {
        &self.root
    }

    fn locate(environment: &Environment) -> Self {
        Self::of_product(environment, "opencode", "OPENCODE_DB")
    }

    fn locations(&self) -> Vec<PathBuf> {
        let paths = iter::once(&self.root).chain(&self.database);
        paths.cloned().collect()
    }

    fn watched(&self) -> Vec<Watched> {
        let mut watched = vec![
            Watched::Files(self.root.clone(), |name| {
                database::is_database(name.trim_end_matches("-wal"))
            }),
            Watched::Tree(self.root.join("storage")),
        ];
        watched.extend(self.database.as_deref().and_then(Watched::file));
        watched
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, OpenCodeFiles)> {
        let (mut identities, mut listings) = (HeaderCache::default(), HeaderCache::default());
        for state in reader_state::decode_all::<ReaderState>(known) {
            identities.extend(state.identities);
            listings.extend(state.listings);
        }
        let mut found = storage::list(&self.root.join("storage"), &mut identities, problems);
        let mut found_files = Vec::new();
        for database in database::find_all(&self.root, self.database.as_deref(), problems) {
            let (sessions, saved) = database.list(&mut listings, problems, database::list);
            let location = Location::Database(database.path().to_owned());
            found.extend(sessions.into_iter().map(|it| (it, location.clone())));
            if let Some(listings) = saved {
                let state = reader_state::encode(&ReaderState {
                    listings,
                    ..ReaderState::default()
                });
                found_files.push((
                    database::id(&database, &self.root),
                    OrListing::Listing(database.path().to_owned(), state),
                ));
            }
        }
        found_files.extend(sessions(found));
        found_files
    }
}

/// Groups the copies by conversation, and the conversations by session.
fn sessions(
    found: Vec<(ListedSession, Location)>,
) -> impl Iterator<Item = (String, OpenCodeFiles)> {
    let mut parents = BTreeMap::new();
    let mut copies: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for ((identity, version), location) in found {
        parents.extend(identity.parent.map(|it| (identity.id.clone(), it)));
        let conversation = copies.entry(identity.id).or_default();
        conversation.push((location, version));
    }
    let mut sessions: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (id, copies) in copies {
        let root = root_of(&id, |id| parents.get(id).map(String::as_str)).to_owned();
        let conversation = Conversation { id, copies };
        sessions.entry(root).or_default().push(conversation);
    }
    let source_files = |(id, all): (String, _)| {
        Some((id.clone(), OrListing::Session(SessionFiles::new(&id, all)?)))
    };
    sessions.into_iter().filter_map(source_files)
}
