//! A session's metadata as found in its transcript, and the assembly of the final [`Transcript`].

use chatalog_domain::{
    FolderUri, GitHubState, GitState, History, Key, Layer, Metadata, MetadataValue, Timestamp,
    Title, TitleSource, Transcript, keys, limits,
};
use serde::{Deserialize, Serialize};

use super::changes::ChangeCounter;
use super::subagents::{self, ChildChat};
use super::vocabulary::ToolVocabulary;
use crate::problems::ReadProblems;
use crate::problems::verdict::Rule;
use crate::scan::files::SourceFile;
use crate::spill::Spill;

/// Git's branch name for a detached checkout. An agent may also write it outside a repository.
const NO_BRANCH: &str = "HEAD";

/// What a transcript says about its session, apart from the conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) started_at: Option<Timestamp>,
    pub(crate) title: Option<(String, TitleSource)>,
    pub(crate) folder: Option<String>,
    pub(crate) branch: Option<String>,
    pub(crate) archived: Option<bool>,
    pub(crate) editor_only: Option<bool>,
    pub(crate) github: GitHubState,
    pub(crate) changes: ChangeCounter,
}

impl Facts {
    /// Sets the repository from `owner/name`.
    pub(crate) fn repository(&mut self, name: &str) {
        if let Some((owner, repo)) = name.split_once('/').filter(|it| !it.1.contains('/')) {
            self.github.owner = Some(owner.to_owned());
            self.github.repo = Some(repo.to_owned());
        }
    }

    /// Updates the branch from a later record. `HEAD` does not replace a known branch.
    pub(crate) fn note_branch(&mut self, branch: Option<String>) {
        let is_update = |branch: &String| branch != NO_BRANCH || self.branch.is_none();
        self.branch = branch.filter(is_update).or(self.branch.take());
    }

    pub(crate) fn pull_request(&mut self, url: String) {
        let urls = &mut self.github.pull_request_urls;
        urls.retain(|known| *known != url);
        urls.insert(0, url);
        urls.truncate(limits::PULL_REQUESTS.try_into().unwrap_or(usize::MAX));
    }

    /// Fills missing values from a subagent's facts, and adds the subagent's changes.
    pub(crate) fn merge(&mut self, child: Self) {
        self.started_at = self.started_at.or(child.started_at);
        self.folder = self.folder.take().or(child.folder);
        self.branch = self.branch.take().or(child.branch);
        self.changes.extend(child.changes);
    }

    /// Assembles the transcript. The modification time of `file` is used if the records have no
    /// times.
    pub(crate) fn into_transcript(
        self,
        mut history: History,
        children: Vec<ChildChat>,
        vocabularies: &[ToolVocabulary],
        file: &SourceFile,
        spill: &Spill,
        problems: &mut ReadProblems,
    ) -> Transcript {
        if history.is_empty() {
            problems.leave_out_file(&file.path, Rule::NoConversation);
        } else {
            history.last_activity.get_or_insert(file.modified_at());
        }
        let subagents = subagents::resolve(
            &history,
            children,
            vocabularies,
            &file.path,
            spill,
            problems,
        );
        let first_turn = history.turns.first().and_then(|turn| turn.started_at);
        let mut transcript = Transcript {
            started_at: (self.started_at.or(first_turn)).unwrap_or(file.modified_at()),
            history,
            subagents,
            ..Transcript::default()
        };
        self.write(&mut ImportedLayer {
            metadata: &mut transcript.metadata,
            file,
            problems,
        });
        transcript
    }

    fn write(self, imported: &mut ImportedLayer<'_>) {
        imported.set(&keys::READ, Some(true));
        imported.set(&keys::ARCHIVED, self.archived);
        imported.set(&keys::EDITOR_ONLY, self.editor_only);
        imported.set(&keys::CHANGES, self.changes.into_totals());
        if let Some((title, source)) = self.title
            && let Some(title) = Title::shortened(&title)
        {
            imported.set(&keys::TITLE, Some(title));
            imported.set(&keys::TITLE_SOURCE, Some(source));
        }
        match self.folder.as_deref().map(FolderUri::parse).transpose() {
            Ok(folder) => imported.set(&keys::WORKING_DIRECTORIES, folder.map(|it| vec![it])),
            Err(cause) => imported.reject("the working directory", &cause),
        }
        // Write even an empty state, to replace a branch that an older reader stored.
        let git = self.branch.map(|branch| {
            let mut git = GitState::default();
            git.branch = Some(branch).filter(|it| it != NO_BRANCH);
            git
        });
        imported.set(&keys::GIT, git);
        let linked = self.github != GitHubState::default();
        imported.set(&keys::GITHUB, linked.then_some(self.github));
    }
}

/// Writes the imported metadata layer. An invalid value is reported and skipped.
struct ImportedLayer<'a> {
    metadata: &'a mut Metadata,
    file: &'a SourceFile,
    problems: &'a mut ReadProblems,
}

impl ImportedLayer<'_> {
    fn set<T: MetadataValue>(&mut self, key: &Key<T>, value: Option<T>) {
        if let Some(Err(cause)) = value.map(|it| self.metadata.set(Layer::Imported, key, &it)) {
            self.reject(&format!("`{}`", key.descriptor().name()), &cause);
        }
    }

    fn reject(&mut self, what: &str, cause: &chatalog_domain::InvalidValue) {
        let cause = format!("{what} was left out: {cause}");
        self.problems.damaged(&self.file.path, cause);
    }
}
