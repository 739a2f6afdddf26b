//! The layout before 1.2: `session/<project>/<id>.json`, `message/<session>/<id>.json` and
//! `part/<message>/<id>.json`.

use std::collections::HashSet;
use std::path::Path;

use chatalog_domain::{NativeId, Problem};

use super::listing::{Identity, ListedSession, Location};
use super::stored::{Entity, Session, Stored};
use crate::digest::digest;
use crate::incremental::reader_state::HeaderCache;
use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::{Position, ReadProblems, Within};
use crate::scan::files::{self, Entry, SourceFile};
use crate::spill::Spill;

pub(super) fn list(
    storage: &Path,
    identities: &mut HeaderCache<Identity>,
    problems: &mut ReadProblems,
) -> Vec<(ListedSession, Location)> {
    let mut found = Vec::new();
    let sessions = storage.join("session");
    files::walk(&sessions, 1, problems, &mut |entry, problems| {
        let Some((stem, file)) = entry.document_stem().zip(entry.file(problems)) else {
            return;
        };
        match (identities.take(&file)).map_or_else(|| identity(stem, &file), Ok) {
            Ok(identity) => {
                let version = version(storage, &identity.id, problems);
                let location = Location::Files {
                    storage: storage.to_owned(),
                    identity: identity.clone(),
                    file,
                };
                found.push(((identity, version), location));
            }
            Err(problem) => problems.transient(problem),
        }
    });
    // Skip orphans after an error: an unreadable session file might have identified one as a
    // subagent.
    if problems.is_empty() {
        let orphans = orphans(storage, &found, problems);
        found.extend(orphans);
    }
    found
}

/// Finds the sessions whose message files remain although the session file is gone.
fn orphans(
    storage: &Path,
    found: &[(ListedSession, Location)],
    problems: &mut ReadProblems,
) -> Vec<(ListedSession, Location)> {
    let known: HashSet<_> = found.iter().map(|((it, _), _)| &it.id).collect();
    let folders = files::folders(&storage.join("message"), problems).into_iter();
    let folders = folders.filter(|it| !known.contains(&it.name));
    let orphan = |Entry { name: id, .. }| {
        let messages = members(storage, "message", &id, problems);
        let (_, first) = messages.into_iter().next()?;
        let version = version(storage, &id, problems);
        let storage = storage.to_owned();
        let identity = Identity { id, parent: None };
        Some(((identity, version), Location::Messages { storage, first }))
    };
    folders.filter_map(orphan).collect()
}

pub(super) fn load(
    storage: &Path,
    id: &str,
    file: &SourceFile,
    stored: &mut Stored,
    problems: &mut ReadProblems,
) -> Result<(), Problem> {
    let session = Document::read(file, problems)?;
    let session = session.fields();
    let times = session.object("time");
    stored.session = Session {
        title: session.text("title"),
        directory: session.text("directory"),
        created: times.time("created"),
        is_archived: times.time("archived").is_some(),
        reverted_from: session.object("revert").text("messageID"),
    };
    load_messages(storage, id, &file.path, stored, problems);
    Ok(())
}

/// Loads a session's messages. Missing parts are reported as a problem of `path`.
pub(super) fn load_messages(
    storage: &Path,
    id: &str,
    path: &Path,
    stored: &mut Stored,
    problems: &mut ReadProblems,
) {
    let messages = documents(storage, "message", id, &stored.spill, problems);
    let mut messages = messages.into_iter().peekable();
    while let Some((id, own)) = messages.next() {
        let json = own.data.get().into_owned();
        let data = Object::leading(&json);
        let mut parts = documents(storage, "part", &id, &stored.spill, problems);
        // If the id in the file is damaged, the file's name still leads to the parts.
        let stem = own.position.path.file_stem().and_then(|it| it.to_str());
        if let Some(stem) = stem.filter(|it| parts.is_empty() && *it != id) {
            parts = documents(storage, "part", stem, &stored.spill, problems);
        }
        // The parts of the last message may not have been written yet.
        if parts.is_empty() && messages.peek().is_some() && data.str("role") == "user" {
            problems.damaged(path, format!("the parts of message {id} were not found"));
        }
        let message = stored.messages.entry(id).or_default();
        message.created = data.object("time").time("created");
        message.own = Some(own);
        for (id, part) in parts {
            message.put_part(id, part);
        }
    }
}

/// The files of a session's messages and their parts.
pub(super) fn message_files(
    storage: &Path,
    session: &str,
    problems: &mut ReadProblems,
) -> Vec<SourceFile> {
    let mut found = Vec::new();
    for (id, message) in members(storage, "message", session, problems) {
        found.push(message);
        found.extend(
            members(storage, "part", &id, problems)
                .into_iter()
                .map(|(_, part)| part),
        );
    }
    found
}

/// Damage is not reported here, because [`load`] reports it later.
fn identity(stem: &str, file: &SourceFile) -> Result<Identity, Problem> {
    let session = Document::read(file, &mut ReadProblems::default())?;
    let id = |name| {
        session
            .fields()
            .text(name)
            .filter(|it| it.parse::<NativeId>().is_ok())
    };
    Ok(Identity {
        id: id("id").unwrap_or_else(|| stem.to_owned()),
        parent: id("parentID"),
    })
}

fn version(storage: &Path, session: &str, problems: &mut ReadProblems) -> u64 {
    let messages = members(storage, "message", session, problems).into_iter();
    messages.fold(0, |version, (id, message)| {
        digest(&(version, message, members(storage, "part", &id, problems)))
    })
}

fn documents(
    storage: &Path,
    kind: &str,
    owner: &str,
    spill: &Spill,
    problems: &mut ReadProblems,
) -> Vec<(String, Entity)> {
    let mut documents = Vec::new();
    for (stem, file) in members(storage, kind, owner, problems) {
        match Document::read(&file, problems) {
            Ok(data) => {
                let position = Position {
                    path: file.path.into(),
                    within: Within::Line(1),
                };
                let id = data.fields().text("id");
                documents.push((id.unwrap_or(stem), Entity::new(data, position, spill)));
            }
            Err(problem) => problems.transient(problem),
        }
    }
    documents
}

/// Lists the files of one kind that belong to `owner`. An id that could escape the folder has no
/// files.
fn members(
    storage: &Path,
    kind: &str,
    owner: &str,
    problems: &mut ReadProblems,
) -> Vec<(String, SourceFile)> {
    if !(owner.chars()).all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        return Vec::new();
    }
    let entries = files::list(&storage.join(kind).join(owner), problems).into_iter();
    let member = |entry: Entry| Some((entry.document_stem()?.into(), entry.file(problems)?));
    entries.filter_map(member).collect()
}
