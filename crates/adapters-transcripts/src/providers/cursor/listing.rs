//! The chats in the editor's database, which Cursor calls composers. The listing is cached between
//! imports, so that an unchanged database is not opened.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::bubbles::{BUBBLE_KEYS, TABLE};
use crate::digest::digest;
use crate::json::{Json, Object};
use crate::problems::ReadProblems;
use crate::providers::vscodechat::editor::{self, WORKSPACE_FILE, WORKSPACES};
use crate::scan::database::{Database, each_row, snapshot, text};
use crate::scan::files::{self, SourceFile};

/// The editor's database, within its user data folder.
pub(super) const EDITOR_DATABASE: &str = "User/globalStorage/state.vscdb";

/// The members of a composer that its turns and title depend on. Others change with every keystroke.
const READ_MEMBERS: [&str; 6] = [
    "conversation",
    "fullConversationHeadersOnly",
    "lastUpdatedAt",
    "name",
    "status",
    "trackedGitRepos",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Listing {
    /// The digest of the user data folder.
    pub(super) root: u64,
    /// The digest of the database's files, or `None` if the listing may be incomplete.
    stamp: Option<u64>,
    composers: BTreeMap<String, Composer>,
    workspaces: Vec<Workspace>,
}

/// What is known of a chat before its messages are read.
#[derive(Clone, Default, Hash, Serialize, Deserialize)]
pub(super) struct Composer {
    /// Changes whenever the chat does.
    version: u64,
    pub(super) folder: Option<String>,
    pub(super) is_archived: bool,
    pub(super) parent: Option<String>,
    /// The call that started this chat as a subagent.
    pub(super) call: Option<String>,
}

/// Before version 3, only a workspace's own database says which chats belong to the workspace.
#[derive(Clone, Serialize, Deserialize)]
struct Workspace {
    /// The digest of that database's files.
    stamp: u64,
    folder: Option<String>,
    composers: Vec<String>,
}

impl Listing {
    pub(super) fn new(
        root: &Path,
        database: &Database,
        earlier: Option<&Self>,
        problems: &mut ReadProblems,
    ) -> Self {
        let mut listing = Self {
            root: digest(root),
            stamp: database.is_settled().then(|| digest(database)),
            composers: BTreeMap::new(),
            workspaces: Vec::new(),
        };
        let unchanged = earlier.filter(|it| it.stamp.is_some() && it.stamp == listing.stamp);
        if let Some(unchanged) = unchanged {
            listing.composers.clone_from(&unchanged.composers);
        } else if let Err(error) = snapshot(database.path()).and_then(|it| listing.list(&it)) {
            problems.unreadable(database.path(), error);
            listing.stamp = None;
        }
        if listing.composers.values().any(|it| it.folder.is_none()) {
            let earlier = earlier.map_or(&[][..], |it| &it.workspaces);
            listing.workspaces = workspaces(&editor::join(root, WORKSPACES), earlier, problems);
        }
        listing
    }

    /// Each chat by its id, with the folder of its workspace if it names none itself.
    pub(super) fn composers(&self) -> impl Iterator<Item = (String, Composer)> {
        let mut folders = HashMap::new();
        for workspace in &self.workspaces {
            folders.extend(workspace.composers.iter().map(|id| (id, &workspace.folder)));
        }
        self.composers.iter().map(move |(id, composer)| {
            let mut composer = composer.clone();
            composer.folder = composer.folder.or_else(|| (*folders.get(id)?).clone());
            (id.clone(), composer)
        })
    }

    /// Lists the composers that have messages. On failure, those listed so far remain.
    fn list(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        let (mut parents, mut without_list) = (Vec::new(), HashSet::new());
        let sql = format!(
            "SELECT key, value FROM {TABLE} WHERE key > 'composerData:' AND key < 'composerData;'"
        );
        each_row(connection, TABLE, &sql, [], |row| {
            let [key, json] = ["key", "value"].map(|it| text(row, it).unwrap_or_default());
            let id = key.trim_start_matches("composerData:");
            let data = Object::leading(json.trim_start_matches('\u{feff}'));
            let lists = ["fullConversationHeadersOnly", "conversation"].map(|it| data.get(it));
            if lists.iter().all(|it| it.is_null()) {
                // A broken row stays listed, so that reading it reports the damage.
                let is_intact = json.is_empty() || Object::parse(json.trim()).is_some();
                without_list.extend(is_intact.then(|| id.to_owned()));
            } else if lists.iter().all(|it| it.items().next().is_none()) {
                return;
            }
            let composer = self.composers.entry(id.to_owned()).or_default();
            composer.version = digest(&READ_MEMBERS.map(|it| data.get(it).raw()));
            composer.note(&data);
            let children = data
                .get("subagentComposerIds")
                .items()
                .filter_map(Json::str);
            parents.extend(children.map(|child| (child.into_owned(), id.to_owned())));
        })?;
        for (id, composer) in &mut self.composers {
            if let Some(bubbles) = bubbles_version(connection, id)? {
                composer.version = digest(&(composer.version, bubbles));
                without_list.remove(id);
            }
        }
        self.composers.retain(|id, _| !without_list.contains(id));
        for (child, parent) in parents {
            if let Some(child) = self.composers.get_mut(&child) {
                child.parent.get_or_insert(parent);
            }
        }
        self.read_headers(connection)
    }

    /// Version 3 has the chats' headers in one row, and later in a table.
    fn read_headers(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        let sql = "SELECT value FROM ItemTable WHERE key = 'composer.composerHeaders'";
        each_row(connection, "ItemTable", sql, [], |row| {
            let json = text(row, "value").unwrap_or_default();
            for header in Object::leading(&json).get("allComposers").objects() {
                if let Some(composer) = self.composers.get_mut(&*header.str("composerId")) {
                    composer.note(&header);
                }
            }
        })?;
        let sql = "SELECT * FROM composerHeaders";
        each_row(connection, "composerHeaders", sql, [], |row| {
            let [id, json] = ["composerId", "value"].map(|it| text(row, it).unwrap_or_default());
            if let Some(composer) = self.composers.get_mut(&id) {
                composer.note(&Object::leading(&json));
                composer.is_archived = row.get("isArchived").unwrap_or(composer.is_archived);
            }
        })
    }
}

impl Composer {
    /// Takes over what a composer's data or header says.
    fn note(&mut self, data: &Object<'_>) {
        let (workspace, subagent) = (
            data.object("workspaceIdentifier"),
            data.object("subagentInfo"),
        );
        let uri = workspace.object("uri");
        let folder = editor::uri_text(&uri).or_else(|| editor::uri_path(&uri));
        self.folder = folder.or(self.folder.take());
        self.is_archived = data.bool("isArchived").unwrap_or(self.is_archived);
        self.parent = subagent.text("parentComposerId").or(self.parent.take());
        self.call = subagent.text("toolCallId").or(self.call.take());
    }
}

/// A digest of a chat's messages, or `None` if it has none. Cursor replaces a row to change it, which
/// gives it a new rowid, so the index is enough. The latest rows' sizes also reveal an update in place.
fn bubbles_version(connection: &Connection, id: &str) -> rusqlite::Result<Option<u64>> {
    let sql = format!(
        "WITH own AS MATERIALIZED (SELECT rowid AS id FROM {TABLE} WHERE {BUBBLE_KEYS})
         SELECT count(*), total(id), (
             SELECT total(octet_length(value)) FROM {TABLE}
             WHERE rowid IN (SELECT id FROM own ORDER BY id DESC LIMIT 8)
         ) FROM own"
    );
    connection.prepare_cached(&sql)?.query_one([id], |row| {
        let (count, ids, bytes): (i64, f64, f64) = row.try_into()?;
        Ok((count > 0).then(|| digest(&(count, ids.to_bits(), bytes.to_bits()))))
    })
}

/// Opens only the workspaces' databases that have changed since `earlier`.
fn workspaces(folder: &Path, earlier: &[Workspace], problems: &mut ReadProblems) -> Vec<Workspace> {
    let earlier: HashMap<_, _> = earlier.iter().map(|it| (it.stamp, it)).collect();
    let mut found = Vec::new();
    for entry in files::folders(folder, problems) {
        let Some(database) = Database::find(entry.path().join("state.vscdb"), problems) else {
            continue;
        };
        let stamp = digest(&(&database, database.is_settled()));
        if let Some(unchanged) = earlier.get(&stamp) {
            found.push((*unchanged).clone());
            continue;
        }
        let description = SourceFile::find(entry.path().join(WORKSPACE_FILE), problems);
        let folder = description.and_then(|it| editor::workspace_folder(&it, problems));
        let composers = folder
            .as_ref()
            .map(|_| workspace_composers(database.path()));
        match composers.transpose() {
            Ok(composers) => found.push(Workspace {
                stamp,
                folder,
                composers: composers.unwrap_or_default(),
            }),
            Err(error) => problems.unreadable(database.path(), error),
        }
    }
    found
}

fn workspace_composers(path: &Path) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT value FROM ItemTable
               WHERE key = 'composer.composerData' OR key GLOB 'workbench.panel.composerChatViewPane*'";
    let mut ids = Vec::new();
    each_row(&snapshot(path)?, "ItemTable", sql, [], |row| {
        let json = text(row, "value").unwrap_or_default();
        let data = Object::leading(&json);
        let listed = data.get("allComposers").objects();
        ids.extend(listed.filter_map(|it| it.text("composerId")));
        let selected = data
            .get("selectedComposerIds")
            .items()
            .filter_map(Json::str);
        ids.extend(selected.map(String::from));
        for (view, _) in data.members() {
            ids.extend(
                view.strip_prefix("workbench.panel.aichat.view.")
                    .map(str::to_owned),
            );
        }
    })?;
    Ok(ids)
}
