//! Gemini CLI: `tmp/<project>/chats/session-*.jsonl`, or `.json` in older versions. A subagent's
//! file is in a folder that is named after its parent.

mod messages;
mod plan;
mod projects;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use chatalog_domain::Problem;
use chatalog_ports::SourceRecord;

use crate::document::Document;
use crate::files::{self, Entry, SourceFile};
use crate::json::Object;
use crate::lines;
use crate::losses::Losses;
use crate::memo::Headers;
use crate::session::root_of;
use crate::source::Format;
use crate::watch::Watched;
use plan::{ChatFiles, GeminiPlan};
use projects::{Folder, Projects};

pub(crate) struct Gemini {
    pub(crate) root: PathBuf,
}

impl Format for Gemini {
    type Plan = GeminiPlan;

    const PROVIDER: &str = "gemini";

    fn locations(&self) -> Vec<PathBuf> {
        vec![self.root.join("tmp")]
    }

    fn watched(&self) -> Vec<Watched> {
        let projects = Watched::Files(self.root.clone(), |name| name == "projects.json");
        vec![Watched::Tree(self.root.join("tmp")), projects]
    }

    fn discover(&self, known: &[SourceRecord], losses: &mut Losses) -> Vec<(String, GeminiPlan)> {
        let mut scan = Scan {
            known,
            ids: Headers::recall(known),
            chats: BTreeMap::new(),
            parents: HashMap::new(),
            headerless: Vec::new(),
        };
        let mut projects = Projects::new(&self.root);
        for project in files::list(&self.root.join("tmp"), losses) {
            if project.is_folder() {
                let folder = projects.folder(&project, losses);
                for entry in files::list(&project.path().join("chats"), losses) {
                    scan.entry(&entry, &folder, losses);
                }
            }
        }

        for (stem, file, folder) in std::mem::take(&mut scan.headerless) {
            scan.add(&scan.likely_id(&stem), &stem, file, &folder);
        }

        let mut sessions: BTreeMap<String, Vec<ChatFiles>> = BTreeMap::new();
        for (id, chat) in scan.chats {
            let root = root_of(&id, |id| scan.parents.get(id).map(String::as_str));
            sessions.entry(root.to_owned()).or_default().push(chat);
        }
        let plan = |(id, chats): (String, _)| Some((id.clone(), GeminiPlan::new(&id, chats)?));
        sessions.into_iter().filter_map(plan).collect()
    }
}

struct Scan<'a> {
    known: &'a [SourceRecord],
    ids: Headers<String>,
    chats: BTreeMap<String, ChatFiles>,
    parents: HashMap<String, String>,
    /// The files that wait, by their stems, for another to tell their id.
    headerless: Vec<(String, SourceFile, Folder)>,
}

impl Scan<'_> {
    fn entry(&mut self, entry: &Entry, folder: &Folder, losses: &mut Losses) {
        if entry.is_folder() {
            for child in files::list(&entry.path(), losses) {
                if let Some(id) = chat_stem(&child)
                    && let Some(file) = child.file(losses)
                {
                    self.parents.insert(id.to_owned(), entry.name.clone());
                    self.add(id, id, file, folder);
                }
            }
        } else if let Some(stem) = chat_stem(entry).filter(|it| it.starts_with("session-"))
            && let Some(file) = entry.file(losses)
        {
            match self.session_id(&file) {
                Ok(Some(id)) => self.add(&id, stem, file, folder),
                Ok(None) => self
                    .headerless
                    .push((stem.to_owned(), file, folder.clone())),
                Err(problem) => losses.missed(problem),
            }
        }
    }

    fn add(&mut self, id: &str, stem: &str, file: SourceFile, folder: &Folder) {
        let chat = self.chats.entry(id.to_owned());
        chat.or_insert_with(|| ChatFiles::new(id))
            .add(stem, file, folder);
    }

    fn session_id(&mut self, file: &SourceFile) -> Result<Option<String>, Problem> {
        let named = |it: &Object<'_>| it.text("sessionId").or(it.object("$set").text("sessionId"));
        Ok(match self.ids.take(file) {
            Some(id) => Some(id),
            None if file.is_document() => {
                named(&Document::read(file, &mut Losses::default())?.fields())
            }
            None => {
                lines::header(file, named)?.or_else(|| named(&Object::leading(&start_of(file)?)))
            }
        })
    }

    /// A file's name ends with the start of its id. One that went by its name before keeps that.
    fn likely_id(&self, stem: &str) -> String {
        let known = self.known.iter().map(|record| record.id.as_str());
        let start = stem.rsplit('-').next().filter(|start| start.len() == 8);
        let start = start.filter(|_| known.clone().all(|id| id != stem));
        let found = self.chats.keys().chain(self.parents.values());
        let mut ids = known.chain(found.map(String::as_str));
        let id = start.and_then(|start| ids.find(|id| id.starts_with(start)));
        id.unwrap_or(stem).to_owned()
    }
}

/// A header that is torn may still have its id.
fn start_of(file: &SourceFile) -> Option<String> {
    let mut start = Vec::new();
    File::open(&file.path)
        .ok()?
        .take(4096)
        .read_to_end(&mut start)
        .ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

fn chat_stem(entry: &Entry) -> Option<&str> {
    entry.transcript_stem().or_else(|| entry.document_stem())
}
