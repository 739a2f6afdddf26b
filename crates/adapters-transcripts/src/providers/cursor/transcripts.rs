//! The transcripts under `projects/<slug>/agent-transcripts`, as JSON Lines or, before that, plain text.
//! They have no ids, model or tool results.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chatalog_domain::{FolderUri, History, Problem, TurnState};

use super::messages::Messages;
use super::plain;
use crate::build::Facts;
use crate::json::{Json, Object};
use crate::originals::{Base, Originals};
use crate::parse::copies::Copies;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::scan::files::{self, SourceFile};
use crate::spill::Spill;

pub(super) const PROJECTS: &str = "projects";
pub(super) const FOLDER: &str = "agent-transcripts";

/// If a file was modified longer than this after its last prompt, it was probably only copied.
const LONGEST_TURN: Duration = Duration::from_hours(24);

#[derive(Hash)]
pub(super) struct TranscriptFile {
    home: PathBuf,
    pub(super) file: SourceFile,
    /// `.workspace-trusted`, in which the command line names the project's path.
    trust: Option<SourceFile>,
    copies: Copies,
}

pub(super) fn find(home: &Path, problems: &mut ReadProblems) -> Vec<(String, TranscriptFile)> {
    let mut transcripts = Vec::new();
    for project in files::folders(&home.join(PROJECTS), problems) {
        let mut found = Vec::new();
        let folder = project.path().join(FOLDER);
        files::walk(&folder, 2, problems, &mut |entry, problems| {
            let plain = entry
                .name
                .strip_suffix(".txt")
                .filter(|it| !it.starts_with("._"));
            if let Some(id) = entry.transcript_stem().or(plain) {
                found.extend(entry.file(problems).map(|file| (id.to_owned(), file)));
            }
        });
        let trust = (!found.is_empty()).then(|| project.path().join(".workspace-trusted"));
        let trust = trust.and_then(|it| SourceFile::find(it, problems));
        for (id, file) in found {
            let transcript = TranscriptFile {
                home: home.to_owned(),
                file,
                trust: trust.clone(),
                copies: Copies::default(),
            };
            transcripts.push((id, transcript));
        }
    }
    transcripts
}

impl TranscriptFile {
    /// The id in `<id>/subagents/<file>`.
    pub(super) fn parent(&self) -> Option<String> {
        let folder = self
            .file
            .path
            .parent()
            .filter(|it| it.ends_with("subagents"))?;
        let name = folder.parent()?.file_name().filter(|it| *it != FOLDER)?;
        Some(name.to_string_lossy().into_owned())
    }

    /// Becomes the better of two transcripts with one id. JSON Lines are better than plain text.
    pub(super) fn choose(&mut self, other: Self) {
        if self.is_plain() == other.is_plain() {
            Copies::choose(self, other, |it| (&it.file, &mut it.copies));
        } else if self.is_plain() {
            *self = other;
        }
    }

    fn is_plain(&self) -> bool {
        self.file.path.extension().is_some_and(|it| it == "txt")
    }

    pub(super) fn read(
        &self,
        is_subagent: bool,
        spill: &Spill,
        problems: &mut ReadProblems,
    ) -> Result<(Facts, History), Problem> {
        let mut messages = Messages::new(is_subagent, spill);
        let mut folder = self.trusted_folder(problems);
        if self.is_plain() {
            let text = self.file.text(problems).unwrap_or_default();
            for input in plain::read(&text, &mut messages) {
                folder = folder.or_else(|| self.folder_in(Json::validated(&input)));
            }
            if messages.chat.turn_count() == 0 && !text.trim().is_empty() {
                problems.damaged(
                    &self.file.path,
                    "the file has no messages, and was left out",
                );
            }
        } else {
            lines::read(&self.file, problems, |record, _| {
                if folder.is_none() {
                    let mut blocks = record.fields.object("message").get("content").objects();
                    folder = blocks.find_map(|it| self.folder_in(it.get("input")));
                }
                messages.record(&record.fields)
            })?;
            self.copies.report(&self.file, problems);
        }
        let facts = Facts {
            folder: folder.or(messages.folder.take()),
            ..Facts::default()
        };
        let mut history = messages.finish();
        // Only prompts have times, so a turn that is still running would seem to have fallen silent.
        if history
            .turns
            .last()
            .is_some_and(|it| it.state == TurnState::InProgress)
            && let Some(prompted) = history.last_activity
            && self.file.modified_at().since(prompted) < LONGEST_TURN
        {
            history.last_activity = Some(self.file.modified_at().max(prompted));
        }
        Ok((facts, history))
    }

    fn trusted_folder(&self, problems: &mut ReadProblems) -> Option<String> {
        Object::leading(&self.trust.as_ref()?.text(problems)?).text("workspacePath")
    }

    /// The project's folder, if a call's argument is a path in it. The project's name is its path with
    /// dashes between the words, which cannot be reversed.
    fn folder_in(&self, input: Json<'_>) -> Option<String> {
        // A chat that was moved to another project leaves a copy behind, often under `empty-window`.
        let project = |file: &SourceFile| {
            let folder = file.path.ancestors().find(|it| it.ends_with(FOLDER))?;
            Some(slug(folder.parent()?.file_name()?.to_str()?))
        };
        let wanted: Vec<_> = self
            .copies
            .iter()
            .chain([&self.file])
            .filter_map(project)
            .collect();
        let arguments = input.object();
        let mut paths = arguments.members().filter_map(|(_, it)| it.str());
        paths.find_map(|path| {
            let path = path
                .lines()
                .next()
                .filter(|it| FolderUri::parse(it).is_ok())?;
            let ends = path.match_indices(['/', '\\']).map(|(at, _)| at);
            let mut folders = ends.chain([path.len()]).map(|end| &path[..end]);
            let folder =
                folders.find(|it| wanted.contains(&slug(it)) && FolderUri::parse(it).is_ok());
            folder.map(str::to_owned)
        })
    }

    pub(super) fn originals(&self, is_main: bool, originals: &mut Originals<'_>) {
        let base = Some(Base {
            path: &self.home,
            depth: 0,
        });
        originals.add_transcript(base, &self.file, is_main);
        if let Some(trust) = self.trust.as_ref().filter(|_| is_main) {
            originals.add(base, trust);
        }
    }
}

/// The words of a path, in lower case because a drive letter has either.
fn slug(path: &str) -> Vec<String> {
    let words = path.split(|it: char| !it.is_ascii_alphanumeric());
    words
        .filter(|it| !it.is_empty())
        .map(str::to_ascii_lowercase)
        .collect()
}
