//! `OpenCode`: the rows of `opencode.db`, or before 1.2 the same entities as files under `storage/`.
//! A migration can be partial and leaves the files behind, so both are read and merged by id.

mod database;
mod messages;
mod parts;
mod plan;
mod storage;
mod stored;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::iter;
use std::path::PathBuf;

use chatalog_ports::SourceRecord;
use serde::{Deserialize, Serialize};

use crate::losses::Losses;
use crate::memo::{self, Headers};
use crate::session::root_of;
use crate::source::Format;
use crate::watch::Watched;
use database::Database;
use plan::{Conversation, Memo, OpenCodePlan, Place};

pub(crate) struct OpenCode {
    pub(crate) root: PathBuf,
    /// The database that `OPENCODE_DB` names.
    pub(crate) database: Option<PathBuf>,
}

/// Which session something is, and which one started it.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parent: Option<String>,
}

/// A session, with a digest that changes whenever it or one of its messages or parts does.
type Listed = (Identity, u64);

impl Format for OpenCode {
    type Plan = OpenCodePlan;

    const PROVIDER: &str = "opencode";

    fn locations(&self) -> Vec<PathBuf> {
        iter::once(&self.root)
            .chain(&self.database)
            .cloned()
            .collect()
    }

    fn watched(&self) -> Vec<Watched> {
        let found = Database::find_all(&self.root, None, &mut Losses::default());
        let links = found
            .iter()
            .map(Database::path)
            .filter(|it| it.is_symlink());
        let elsewhere = links.chain(self.database.as_deref());
        let mut watched = vec![
            Watched::Files(self.root.clone(), |name| {
                database::is_database(name.trim_end_matches("-wal"))
            }),
            Watched::Tree(self.root.join("storage")),
        ];
        watched.extend(elsewhere.filter_map(Watched::database));
        watched
    }

    fn discover(&self, known: &[SourceRecord], losses: &mut Losses) -> Vec<(String, OpenCodePlan)> {
        let (mut identities, mut listings) = (Headers::default(), Headers::default());
        for memo in memo::decode_all::<Memo>(known) {
            identities.extend(memo.identities);
            listings.extend(memo.listings);
        }
        let mut found = storage::list(&self.root.join("storage"), &mut identities, losses);
        let mut plans = Vec::new();
        for database in Database::find_all(&self.root, self.database.as_deref(), losses) {
            let recalled = listings.take(&database);
            let listing = recalled.map_or_else(|| database.list(losses), Ok);
            let (Ok(sessions) | Err(sessions)) = &listing;
            let place = Place::Database(database.path().to_owned());
            found.extend(sessions.iter().map(|it| (it.clone(), place.clone())));
            if let Some(sessions) = listing.ok().filter(|_| database.is_at_rest()) {
                let id = database.id(&self.root);
                plans.push((id, OpenCodePlan::Listing(database, sessions)));
            }
        }
        plans.extend(sessions(found));
        plans
    }
}

/// Groups the copies of each conversation, and the conversations of each session.
fn sessions(found: Vec<(Listed, Place)>) -> impl Iterator<Item = (String, OpenCodePlan)> {
    let mut parents = BTreeMap::new();
    let mut copies: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for ((identity, version), place) in found {
        parents.extend(identity.parent.map(|it| (identity.id.clone(), it)));
        copies
            .entry(identity.id)
            .or_default()
            .push((place, version));
    }
    let mut sessions: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (id, copies) in copies {
        let root = root_of(&id, |id| parents.get(id).map(String::as_str)).to_owned();
        let conversation = Conversation { id, copies };
        sessions.entry(root).or_default().push(conversation);
    }
    let plan = |(id, all): (String, _)| Some((id.clone(), OpenCodePlan::session(&id, all)?));
    sessions.into_iter().filter_map(plan)
}
