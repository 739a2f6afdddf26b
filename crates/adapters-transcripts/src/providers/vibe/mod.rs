//! Mistral's Vibe: `unified/<id>/` since version 3, `session_<time>_<start of id>/` in version 2, and one JSON
//! document of that name in version 1.

mod entries;
mod legacy;
mod records;
mod store;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_domain::Problem;

use self::records::Records;
use crate::dialect::{ChatFiles, Header, Layout, Sessions};
use crate::parse::document::Document;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, Entry, SourceFile};

/// The folders beside the sessions of version 2 that are not sessions.
const OTHER_FOLDERS: [&str; 3] = ["active", "plugins", "unified"];

pub(crate) struct Vibe;

impl Layout for Vibe {
    type Dialect = Records;

    const PROVIDER: &str = "vibe";

    fn root(environment: &Environment) -> PathBuf {
        let home = environment.folder("VIBE_HOME", &[".vibe"]);
        home.join("logs").join("session")
    }

    fn discover(root: &Arc<Path>, sessions: &mut Sessions, problems: &mut ReadProblems) {
        for entry in files::list(root, problems) {
            if !entry.is_folder() {
                add_document(root, sessions, &entry, problems);
            } else if entry.name == "unified" {
                for session in files::folders(&entry.path(), problems) {
                    add_store(root, sessions, &session, problems);
                }
            } else if !OTHER_FOLDERS.contains(&&*entry.name) {
                add_legacy(root, sessions, &entry, problems);
            }
        }
    }
}

fn chat_in(
    root: &Arc<Path>,
    folder: &Entry,
    records: &str,
    problems: &mut ReadProblems,
) -> Option<ChatFiles> {
    let records = SourceFile::find(folder.path().join(records), problems)?;
    Some(ChatFiles::new(
        &folder.name,
        root,
        records,
        SourceFile::find(folder.path().join("meta.json"), problems),
    ))
}

/// Adds a session of version 3.
fn add_store(
    root: &Arc<Path>,
    sessions: &mut Sessions,
    folder: &Entry,
    problems: &mut ReadProblems,
) {
    let Some(mut chat) = chat_in(root, folder, store::CURRENT, problems) else {
        return;
    };
    let journal = files::list(&folder.path().join("journal"), problems);
    chat.others = journal.iter().filter_map(|it| it.file(problems)).collect();
    match chat.details.clone() {
        // A fork names its parent too, so a subagent is known by its id.
        _ if folder.name.starts_with("child-") => {
            let current = chat.records.clone();
            sessions.add_with_header(chat, current, problems, |it| {
                Ok(Some(Header {
                    parent: store::parent(it)?,
                    ..Header::default()
                }))
            });
        }
        Some(meta) => _ = sessions.add_with_header(chat, meta, problems, header),
        None => sessions.add(chat),
    }
}

/// Adds a session of version 1.
fn add_document(
    root: &Arc<Path>,
    sessions: &mut Sessions,
    entry: &Entry,
    problems: &mut ReadProblems,
) {
    if let Some(stem) = entry
        .document_stem()
        .filter(|it| it.starts_with("session_"))
        && let Some(file) = entry.file(problems)
    {
        sessions.add_with_header(
            ChatFiles::new(stem, root, file.clone(), None),
            file,
            problems,
            header,
        );
    }
}

/// Adds a session of version 2.
fn add_legacy(
    root: &Arc<Path>,
    sessions: &mut Sessions,
    folder: &Entry,
    problems: &mut ReadProblems,
) {
    let Some(chat) = chat_in(root, folder, legacy::MESSAGES, problems) else {
        return;
    };
    let meta = chat.details.clone().unwrap_or_else(|| chat.records.clone());
    let Some(id) = sessions.add_with_header(chat, meta, problems, header) else {
        return;
    };
    for agent in files::folders(&folder.path().join("agents"), problems) {
        if let Some(chat) = chat_in(root, &agent, legacy::MESSAGES, problems) {
            sessions.add_subagent(&id, chat);
        }
    }
}

fn header(meta: &SourceFile) -> Result<Option<Header>, Problem> {
    let meta = Document::read(meta, &mut ReadProblems::default())?;
    let meta = meta.fields();
    let source = meta.object("import_provenance").object("source");
    let supersedes = source
        .text("session_id")
        .filter(|_| source.str("backend") == "legacy");
    Ok(Some(Header {
        id: meta
            .text("session_id")
            .or_else(|| meta.object("metadata").text("session_id")),
        parent: None,
        supersedes,
    }))
}
