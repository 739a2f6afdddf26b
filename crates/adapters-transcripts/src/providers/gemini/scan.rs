//! Grouping Gemini's files into chats, and the chats into sessions.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use chatalog_ports::SourceRecord;

use super::header::{Header, Role};
use super::projects::Folder;
use super::source_files::{ChatFile, ChatFiles, GeminiFiles};
use crate::build::root_of;
use crate::incremental::reader_state::HeaderCache;
use crate::problems::ReadProblems;
use crate::scan::files::{self, Entry};

pub(super) struct Scan<'a> {
    known: &'a [SourceRecord],
    headers: HeaderCache<Header>,
    chats: BTreeMap<String, ChatFiles>,
    parents: HashMap<String, String>,
    /// The files without a header, whose ids are inferred after the scan.
    headerless: Vec<ChatFile>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(known: &'a [SourceRecord]) -> Self {
        Self {
            known,
            headers: HeaderCache::from_records(known),
            chats: BTreeMap::new(),
            parents: HashMap::new(),
            headerless: Vec::new(),
        }
    }

    /// Scans the `chats` folder of one project.
    pub(super) fn project(&mut self, chats: &Path, folder: &Folder, problems: &mut ReadProblems) {
        let mut named = Vec::new();
        for entry in files::list(chats, problems) {
            if entry.is_folder() {
                for child in files::list(&entry.path(), problems) {
                    if let Some(file) = chat_file(&child, folder, problems) {
                        self.parents.insert(file.stem.clone(), entry.name.clone());
                        self.add(&file.stem.clone(), file);
                    }
                }
            } else if entry.name.starts_with("session-")
                && let Some(mut file) = chat_file(&entry, folder, problems)
            {
                let known = self.headers.take(&file.file);
                match known.map_or_else(|| Header::read(&file.file), |it| Ok(Some(it))) {
                    Ok(Some(header)) => {
                        file.header = Some(header.clone());
                        named.push((header, file));
                    }
                    Ok(None) => self.headerless.push(file),
                    Err(problem) => problems.transient(problem),
                }
            }
        }

        let (headers, files): (Vec<_>, Vec<_>) = named.into_iter().unzip();
        for (header, file) in headers.iter().zip(files) {
            let parent = parent_of(header, &headers);
            // A subagent that shares its parent's id is identified by its file name.
            let id = match parent {
                Some(parent) if parent == header.id => file.stem.clone(),
                _ => header.id.clone(),
            };
            (self.parents).extend(parent.map(|parent| (id.clone(), parent.to_owned())));
            self.add(&id, file);
        }
    }

    pub(super) fn into_sessions(mut self) -> Vec<(String, GeminiFiles)> {
        for file in std::mem::take(&mut self.headerless) {
            self.add(&self.likely_id(&file.stem), file);
        }
        let mut sessions: BTreeMap<String, Vec<ChatFiles>> = BTreeMap::new();
        for (id, chat) in self.chats {
            let root = root_of(&id, |id| self.parents.get(id).map(String::as_str));
            sessions.entry(root.to_owned()).or_default().push(chat);
        }
        let session = |(id, chats): (String, _)| Some((id.clone(), GeminiFiles::new(&id, chats)?));
        sessions.into_iter().filter_map(session).collect()
    }

    fn add(&mut self, id: &str, file: ChatFile) {
        let chat = self.chats.entry(id.to_owned());
        chat.or_insert_with(|| ChatFiles::new(id)).add(file);
    }

    /// Infers a file's id from its name, which ends with the id's first 8 characters. A file that
    /// was already imported under its name keeps that name as its id.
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

/// The parent session's id, if the header is that of a subagent stored among a project's sessions.
fn parent_of<'a>(header: &'a Header, all: &'a [Header]) -> Option<&'a str> {
    let mains = || (all.iter()).filter(|it| matches!(it.role, Role::Main | Role::OnePrompt));
    let mut same_id = mains().filter(|it| it.id == header.id);
    let parent = match header.role {
        Role::Main => None,
        Role::OnePrompt => same_id.find(|it| header.is_during(it)),
        Role::LikeSubagent => same_id.next(),
        // A subagent with its own id belongs to the only session that was running at the time. If
        // there is no such session, assume that the id is that of a deleted parent.
        Role::Subagent => same_id.next().or_else(|| {
            let mut running = mains().filter(|it| header.is_during(it));
            let only = running.next().filter(|_| running.next().is_none());
            only.or(Some(header))
        }),
    };
    parent.map(|it| it.id.as_str())
}

fn chat_file(entry: &Entry, folder: &Folder, problems: &mut ReadProblems) -> Option<ChatFile> {
    let stem = entry.transcript_stem().or_else(|| entry.document_stem())?;
    Some(ChatFile {
        stem: stem.to_owned(),
        file: entry.file(problems)?,
        folder: folder.clone(),
        header: None,
    })
}
