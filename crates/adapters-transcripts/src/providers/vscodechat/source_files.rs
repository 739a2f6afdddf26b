//! Reading the files of one session. VS Code copies a session when its workspace changes, and keeps
//! the document when it starts a log.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::iter;
use std::path::{Path, PathBuf};

use chatalog_domain::{Problem, Timestamp, TitleSource};

use super::log::{self, Node, Session};
use super::{editor, requests};
use crate::build::Facts;
use crate::format::{Parsed, SourceFiles};
use crate::incremental::IncrementalRead;
use crate::json::Object;
use crate::originals::{Base, Originals};
use crate::parse::document::Document;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, contains_prose};
use crate::scan::files::SourceFile;
use crate::spill::Spill;

const UUID_LENGTH: usize = 36;

#[derive(Hash)]
pub(super) struct SessionFile {
    /// The user data folder that the files are in.
    pub(super) root: PathBuf,
    pub(super) file: SourceFile,
    pub(super) workspace: Option<SourceFile>,
}

#[derive(Hash)]
pub(crate) struct VsCodeChatFiles {
    /// A log rather than a document, and then the newest file.
    preferred: SessionFile,
    copies: Vec<SessionFile>,
}

impl SessionFile {
    /// VS Code names a file after its session, so only a file that was renamed is opened.
    pub(super) fn id(&self) -> String {
        let name = self.file.path.file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        let stem = name.rsplit_once(".json").map_or(&*name, |it| it.0);
        let recorded = || {
            if self.file.is_document() {
                let document = Document::read(&self.file, &mut ReadProblems::default());
                return document.ok()?.fields().text("sessionId");
            }
            lines::header(&self.file, |it| it.object("v").text("sessionId")).ok()?
        };
        let recorded = (stem.len() != UUID_LENGTH).then(recorded).flatten();
        recorded.unwrap_or_else(|| stem.to_owned())
    }

    fn load(&self, spill: &Spill, problems: &mut ReadProblems) -> Result<Session, Problem> {
        if !self.file.is_document() {
            return log::replay(&self.file, spill, problems);
        }
        let document = Document::read(&self.file, problems)?;
        let fields = document.fields();
        let mut requests: Vec<_> = fields.get("requests").items().collect();
        if requests.is_empty() {
            requests = document.intact_objects();
            requests.retain(|it| it.object().has("requestId"));
        }
        if document.is_whole() && !fields.has("requests") && contains_prose(&fields) {
            problems.damaged(
                &self.file.path,
                "the file has no requests, and was left out",
            );
        }
        let others = fields.members().filter(|(name, _)| name != "requests");
        let others = others.map(|(name, value)| (name.into_owned(), Node::new(value, spill)));
        Ok(Session {
            fields: Node::Object(others.collect()).json().into_owned(),
            requests: requests
                .into_iter()
                .map(|it| Node::new(it, spill))
                .collect(),
            removed: Vec::new(),
        })
    }

    fn facts(&self, fields: &Object<'_>, problems: &mut ReadProblems) -> Facts {
        let title = fields.first_text(&["customTitle", "computedTitle"]);
        let folder = fields.text("workingDirectory");
        let folder = folder.or_else(|| editor::uri_text(&fields.object("workingDirectory")));
        Facts {
            started_at: fields.time("creationDate"),
            // A title that a person chose is stored like a generated one.
            title: title.map(|it| (it, TitleSource::Agent)),
            folder: folder.or_else(|| editor::workspace_folder(self.workspace.as_ref()?, problems)),
            editor_only: Some(true),
            ..Facts::default()
        }
    }
}

impl VsCodeChatFiles {
    pub(super) fn new(mut copies: Vec<SessionFile>) -> Option<Self> {
        copies.sort_by_key(|it| (it.file.is_document(), Reverse(it.file.modified)));
        let mut copies = copies.into_iter();
        Some(Self {
            preferred: copies.next()?,
            copies: copies.collect(),
        })
    }

    fn all(&self) -> impl Iterator<Item = &SessionFile> {
        iter::once(&self.preferred).chain(&self.copies)
    }
}

impl SourceFiles for VsCodeChatFiles {
    type State = ();

    const READER_VERSION: u32 = 1;

    fn path(&self) -> &Path {
        &self.preferred.file.path
    }

    fn originals(&self, originals: &mut Originals<'_>) {
        // Two installations can have files with the same name.
        let mut names = HashSet::new();
        for copy in self.all() {
            let base = Some(Base {
                path: &copy.root,
                depth: 0,
            });
            let workspace = copy.workspace.iter().map(|it| (it, false));
            for (file, is_session) in workspace.chain([(&copy.file, true)]) {
                if names.insert(file.path.strip_prefix(&copy.root).ok()) {
                    let is_main = is_session && file.path == self.path();
                    originals.add_transcript(base, file, is_main);
                }
            }
        }
    }

    /// Reads the copy with the latest request. Requests that only other copies have count as rewound.
    fn read(
        &self,
        incremental: &mut IncrementalRead<()>,
        problems: &mut ReadProblems,
    ) -> Result<Parsed, Problem> {
        let spill = &incremental.spill;
        let mut chosen = (&self.preferred, self.preferred.load(spill, problems)?);
        for copy in &self.copies {
            let mut other = (copy, copy.load(spill, problems)?);
            if latest_request(&other.1) > latest_request(&chosen.1) {
                std::mem::swap(&mut chosen, &mut other);
            }
            problems.leave_out_file(&other.0.file.path, Rule::Duplicate);
            chosen.1.removed.extend(other.1.removed);
            (chosen.1.removed).extend(other.1.requests.into_iter().enumerate());
        }
        let (copy, session) = chosen;
        let fields = Object::leading(&session.fields);
        let (history, children) = requests::read(&session, &copy.file.path, spill, problems)?;
        let facts = copy.facts(&fields, problems);
        Ok(Parsed {
            transcript: facts.into_transcript(history, children, &[], &copy.file, spill, problems),
            ..Parsed::default()
        })
    }
}

/// The time of the newest request, even if that was undone, and the most requests that the session had.
fn latest_request(session: &Session) -> (Option<Timestamp>, usize) {
    let removed = session.removed.iter().map(|(_, it)| it);
    let all = session.requests.iter().chain(removed);
    let times = all.filter_map(|it| Object::leading(&it.json()).time("timestamp"));
    let length = session.removed.iter().map(|(index, _)| index + 1).max();
    (times.max(), session.requests.len().max(length.unwrap_or(0)))
}
