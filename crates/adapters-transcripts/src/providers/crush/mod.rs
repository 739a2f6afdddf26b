//! Crush: a `crush.db` for each project, and `projects.json`, which says where they are.

mod messages;
mod session;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_ports::SourceRecord;

use self::session::{CrushFiles, DATABASE};
use crate::build::root_of;
use crate::format::Format;
use crate::incremental::reader_state::{self, HeaderCache};
use crate::json::Json;
use crate::parse::document::Document;
use crate::problems::ReadProblems;
use crate::scan::database::{Database, OrListing};
use crate::scan::environment::Environment;
use crate::scan::files::{self, SourceFile};
use crate::scan::watch::Watched;

const PROJECTS: &str = "projects.json";

/// The folder of `projects.json`.
pub(crate) struct Crush(PathBuf);

impl Format for Crush {
    type Files = OrListing<CrushFiles>;

    const PROVIDER: &str = "crush";

    fn at(root: PathBuf) -> Self {
        Self(root)
    }

    fn root(&self) -> &Path {
        &self.0
    }

    fn locate(environment: &Environment) -> Self {
        let data = if cfg!(windows) && environment.variable("XDG_DATA_HOME").is_none() {
            environment.folder("LOCALAPPDATA", &["AppData", "Local"])
        } else {
            environment.folder("XDG_DATA_HOME", &[".local", "share"])
        };
        Self(
            environment
                .variable("CRUSH_GLOBAL_DATA")
                .unwrap_or_else(|| data.join("crush")),
        )
    }

    fn watched(&self) -> Vec<Watched> {
        let databases = self.projects(&mut ReadProblems::default()).into_keys();
        databases
            .chain([self.0.join(PROJECTS)])
            .filter_map(|it| Watched::file(&it))
            .collect()
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut listings = HeaderCache::from_records(known);
        let projects = self.projects(problems).into_iter();
        let mut databases: Vec<_> = projects
            .filter_map(|(path, folder)| Some((Database::find(path, problems)?, folder)))
            .collect();
        // A copied project has the same sessions, and the database that was written last wins.
        databases.sort_by_key(|it| it.0.file.modified);
        let mut found = BTreeMap::new();
        for (database, folder) in databases {
            let path = database.path().to_owned();
            let (rows, saved) = database.list(&mut listings, problems, session::list);
            let parents: BTreeMap<_, _> = rows
                .iter()
                .filter_map(|it| Some((&*it.id, it.parent.as_deref()?)))
                .collect();
            let mut sessions = BTreeMap::<_, Vec<_>>::new();
            for row in &rows {
                sessions
                    .entry(root_of(&row.id, |id| parents.get(id).copied()))
                    .or_default()
                    .push(row.clone());
            }
            for (id, chats) in sessions {
                let files = CrushFiles {
                    id: id.to_owned(),
                    database: path.clone(),
                    folder: folder.clone(),
                    chats,
                };
                found.insert(id.to_owned(), OrListing::Session(files));
            }
            found.extend(saved.map(|it| {
                (
                    database.id(),
                    OrListing::Listing(path, reader_state::encode(&it)),
                )
            }));
        }
        found.into_iter().collect()
    }
}

impl Crush {
    /// The path of each database, with its project's folder. The database of kept originals is in the root.
    fn projects(&self, problems: &mut ReadProblems) -> BTreeMap<PathBuf, Option<String>> {
        let mut projects = BTreeMap::from([(self.0.join(DATABASE), None)]);
        let list = self.project_list(problems).unwrap_or_default();
        for project in list
            .items(Some("projects"), "path")
            .into_iter()
            .map(Json::object)
        {
            let data = Path::new(&*project.str("path"))
                .join(project.text("data_dir").as_deref().unwrap_or(".crush"));
            if data.is_absolute() {
                projects
                    .entry(data.join(DATABASE))
                    .or_insert(project.text("path"));
            }
        }
        projects
    }

    /// Reads `projects.json`. Unless it is whole, the root is reported too, because a session that is
    /// not found may then still exist.
    fn project_list(&self, problems: &mut ReadProblems) -> Option<Document> {
        let path = self.0.join(PROJECTS);
        files::kind(&path, problems)?;
        let file = SourceFile::find(path, problems).filter(|it| !it.is_empty());
        let read = file.map(|it| Document::read(&it, problems));
        let list = read.and_then(|it| it.map_err(|problem| problems.transient(problem)).ok());
        if !list.as_ref().is_some_and(Document::is_whole) {
            problems.unreadable(&self.0, "some of Crush's projects may not be known");
        }
        list
    }
}
