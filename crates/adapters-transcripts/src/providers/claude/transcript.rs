//! One Claude Code transcript: sorting its records, and those that are about the session.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use chatalog_domain::{History, Problem, ToolContent};
use serde::{Deserialize, Serialize};

use super::chain::{Chain, ToolResult};
use super::inherited::ParentRecords;
use crate::build::{ChatBuilder, Child, Facts, LineCounts};
use crate::incremental::{IncrementalRead, Mark};
use crate::json::{Json, Object};
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::scan::files::{self, SourceFile};

/// The longest name of a file on the usual file systems, in bytes.
const LONGEST_NAME: usize = 255;

/// Record types that hold neither conversation nor anything that the catalog lists.
const BOOKKEEPING: [&str; 17] = [
    "agent-name",
    "agent-setting",
    "atis-latch",
    "bridge-session",
    "call-started",
    "content-replacement",
    "cost-state",
    "file-history-delta",
    "file-history-snapshot",
    "fork-context-ref",
    "frame-link",
    "last-prompt",
    "mode",
    "permission-mode",
    "tag",
    "tools-used",
    "worktree-state",
];

/// Titles by the `uuid` of the record at which their conversation ended.
pub(super) type Summaries = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Main,
    Subagent,
}

pub(super) struct TranscriptFile {
    role: Role,
    session: String,
    /// The name of the folder that the main file is in.
    project: String,
    /// What the session's subagents may have copied, if it has any.
    pub(super) records: Option<ParentRecords>,
    chain: Chain,
    /// Before 2.0, subagents write into the main file. Each is kept with its id.
    sidechains: Vec<(String, Chain)>,
    tools: ToolFacts,
    pub(super) names: Names,
}

/// What a file calls its session, and others. A tail can safely say any of it again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Names {
    /// Whether a record has named the session, so that those that name another are strays.
    is_identified: bool,
    pub(super) custom_title: Option<String>,
    pub(super) ai_title: Option<String>,
    /// The best summary of this conversation. It is known once the file is read.
    pub(super) summary: Option<String>,
    /// Once the file is read, only those of other conversations.
    pub(super) summaries: Summaries,
}

/// What is learnt from a file besides its turns.
struct ToolFacts {
    facts: Facts,
    /// The call that started each subagent.
    spawns: HashMap<String, String>,
    calls_with_progress: HashSet<String>,
    tool_results: Option<PathBuf>,
}

pub(super) struct Finished {
    pub(super) history: History,
    pub(super) children: Vec<Child>,
    pub(super) spawns: HashMap<String, String>,
    pub(super) facts: Facts,
}

impl TranscriptFile {
    /// The full text of a large tool output is taken only from the session's own `folder`.
    pub(super) fn new(role: Role, session: &str, folder: Option<PathBuf>) -> Self {
        Self {
            role,
            session: session.to_owned(),
            project: String::new(),
            records: None,
            chain: Chain::new(match role {
                Role::Main => ChatBuilder::default(),
                Role::Subagent => ChatBuilder::subagent(),
            }),
            sidechains: Vec::new(),
            tools: ToolFacts {
                facts: Facts::default(),
                spawns: HashMap::new(),
                calls_with_progress: HashSet::new(),
                tool_results: folder.map(|it| it.join("tool-results")),
            },
            names: Names::default(),
        }
    }

    /// Reads a subagent's file. Returns whether that repeats any of its `parent`'s records.
    pub(super) fn read(
        &mut self,
        file: &SourceFile,
        parent: &ParentRecords,
        problems: &mut ReadProblems,
    ) -> Result<bool, Problem> {
        let mut inherits = false;
        lines::read(file, problems, |record, problems| {
            if !parent.includes(&record.fields, self.chain.has_responses()) {
                return self.record(&record.fields, problems);
            }
            inherits = true;
            self.chain.skip_inherited(&record.fields);
            Verdict::LeftOut(Rule::Inherited)
        })?;
        Ok(inherits)
    }

    /// Reads the main file. `others` are the summaries that other files hold.
    pub(super) fn follow(
        &mut self,
        file: &SourceFile,
        others: &Summaries,
        incremental: &mut IncrementalRead<Names>,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        (self.tools.facts, self.names) = incremental.take_known();
        let project = file.path.parent().and_then(Path::file_name);
        self.project = project.unwrap_or_default().to_string_lossy().into_owned();
        lines::read_from(file, incremental.place(), problems, |record, problems| {
            let fields = &record.fields;
            if incremental.is_tail()
                && (fields.flag("isSidechain")
                    || fields.str("type") == "summary"
                    || (self.chain)
                        .may_refer_back(fields, incremental.predates(fields.time("timestamp"))))
            {
                return incremental.reach_back();
            }
            if let Some(records) = self
                .records
                .as_mut()
                .filter(|_| !fields.flag("isSidechain"))
            {
                records.add(fields);
            }
            let verdict = self.record(fields, problems);
            // An inline subagent can carry on at any point, and only its earlier records say which.
            if std::mem::take(&mut self.chain.is_at_prompt)
                && self.sidechains.is_empty()
                && let Some((place, time)) = record.place.zip(fields.time("timestamp"))
            {
                incremental.mark(Mark {
                    place,
                    time,
                    turns: self.chain.chat.started() - 1,
                    edits: self.tools.facts.changes.recorded(),
                    state: Names::default(),
                });
            }
            verdict
        })?;
        self.settle_summaries(others);
        if let Some(names) = incremental.end(&self.chain.chat, &self.tools.facts) {
            names.clone_from(&self.names);
        }
        Ok(())
    }

    /// Of the summaries of this conversation, the one that ends latest covers the most.
    fn settle_summaries(&mut self, others: &Summaries) {
        let names = &mut self.names;
        let text = |leaf| names.summaries.get(leaf).or_else(|| others.get(leaf));
        let own = (self.chain.places.records()).filter_map(|(leaf, at)| Some((at, text(leaf)?)));
        if let Some((_, text)) = own.max() {
            names.summary = Some(text.clone());
        }
        (names.summaries).retain(|leaf, _| self.chain.places.position_of(leaf).is_none());
    }

    pub(super) fn finish(self) -> Finished {
        let child = |(id, chain): (String, Chain)| {
            let history = chain.finish();
            Child {
                id,
                needs_call: is_warmup(&history),
                history,
                ..Child::default()
            }
        };
        Finished {
            history: self.chain.finish(),
            children: self.sidechains.into_iter().map(child).collect(),
            spawns: self.tools.spawns,
            facts: self.tools.facts,
        }
    }

    fn record(&mut self, record: &Object<'_>, problems: &mut ReadProblems) -> Verdict {
        let facts = &mut self.tools.facts;
        facts.started_at = facts.started_at.or_else(|| record.time("timestamp"));
        facts.note_branch(record.text("gitBranch"));

        let (kind, session) = (record.str("type"), record.str("sessionId"));
        self.names.is_identified |= session == self.session;
        let is_stray = self.names.is_identified && !session.is_empty() && session != self.session;
        // The directory follows the shell. The session has moved only if it is filed under the new one.
        let is_filed_under = |folder: &str| is_project_of(&self.project, folder);
        let is_better = |new: &String| {
            (facts.folder.as_deref()).is_none_or(|old| is_filed_under(new) && !is_filed_under(old))
        };
        facts.folder = (record.text("cwd").filter(is_better)).or(facts.folder.take());

        // The chain can pass through a record of any type.
        let is_inline = self.role == Role::Main && record.flag("isSidechain");
        let chain = if is_inline && (record.has("uuid") || record.has("message")) {
            sidechain(&mut self.sidechains, record)
        } else {
            &mut self.chain
        };
        let verdict = chain.record(&kind, record, &mut |result| {
            (self.tools).result(result, &record.object("toolUseResult"), problems);
        });

        let facts = &mut self.tools.facts;
        match &*kind {
            "user" | "assistant" | "system" | "attachment" | "queue-operation" => return verdict,
            "custom-title" | "ai-title" | "pr-link" | "relocated" if is_stray => {}
            "custom-title" => self.names.custom_title = record.text("customTitle"),
            "ai-title" => self.names.ai_title = record.text("aiTitle"),
            "relocated" => facts.folder = record.text("relocatedCwd").or(facts.folder.take()),
            "summary" => {
                (self.names.summaries).extend(record.text("leafUuid").zip(record.text("summary")));
            }
            "pr-link" => {
                facts.repository(&record.str("prRepository"));
                record
                    .text("prUrl")
                    .into_iter()
                    .for_each(|url| facts.pull_request(url));
            }
            "progress" => self.tools.progress(record),
            kind if BOOKKEEPING.contains(&kind) || kind.starts_with("api-request") => {}
            _ => return Verdict::Unknown,
        }
        Verdict::LeftOut(Rule::Status)
    }
}

/// Whether `project` is the name under which Claude Code files the sessions of `folder`.
fn is_project_of(project: &str, folder: &str) -> bool {
    let encode = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
    folder.chars().map(encode).eq(project.chars())
}

/// Claude Code starts agents of its own to warm its caches. Those do no work.
pub(super) fn is_warmup(history: &History) -> bool {
    history.turns.iter().all(|it| it.message.text == "Warmup")
}

/// The subagent that a record in the main file belongs to: by id, or else by descent.
fn sidechain<'a>(chains: &'a mut Vec<(String, Chain)>, record: &Object<'_>) -> &'a mut Chain {
    let (agent, parent) = (record.text("agentId"), record.text("parentUuid"));
    let holding = |uuid: &str| {
        chains
            .iter()
            .rposition(|it| it.1.places.position_of(uuid).is_some())
    };
    let found = match (&agent, &parent) {
        (Some(agent), _) => chains.iter().rposition(|(id, _)| id == agent),
        (None, Some(parent)) => holding(parent).or(chains.len().checked_sub(1)),
        (None, None) => holding(&record.str("uuid")),
    };
    let at = found.unwrap_or_else(|| {
        let id = agent.or_else(|| record.text("uuid"));
        let id = id.unwrap_or_else(|| format!("sidechain-{}", chains.len() + 1));
        chains.push((id, Chain::new(ChatBuilder::subagent())));
        chains.len() - 1
    });
    &mut chains[at].1
}

impl ToolFacts {
    /// A progress record can embed the whole history, so only each call's first is looked into.
    fn progress(&mut self, record: &Object<'_>) {
        let Some(call) = record.text("parentToolUseID") else {
            return;
        };
        if self.calls_with_progress.contains(&call) {
            return;
        }
        let data = record.object("data");
        if data.str("type") != "hook_progress" {
            self.calls_with_progress.insert(call.clone());
        }
        if let Some(agent) = data.text("agentId") {
            self.spawns.entry(agent).or_insert(call);
        }
    }

    fn result(
        &mut self,
        result: &mut ToolResult,
        details: &Object<'_>,
        problems: &mut ReadProblems,
    ) {
        if let Some(agent) = details.text("agentId") {
            self.spawns.entry(agent).or_insert(result.call.clone());
        }
        if let Some(file) = details
            .text("filePath")
            .filter(|_| details.has("structuredPatch"))
        {
            let mut lines = LineCounts::default();
            if details.str("type") == "create" {
                lines = LineCounts::of_new_file(&details.str("content"));
            }
            let hunks = details.get("structuredPatch").objects();
            let changed = hunks.flat_map(|hunk| hunk.get("lines").items());
            changed
                .filter_map(Json::str)
                .for_each(|line| lines.count(&line));
            self.facts.changes.record(&result.call, &file, lines);
        }
        if let Some(ToolContent::Text { text, .. }) = result.content.first_mut()
            && let Some(preview) = text.strip_prefix("<persisted-output>")
        {
            let named = preview
                .split_once("saved to: ")
                .and_then(|it| it.1.lines().next());
            let path = (details.text("persistedOutputPath")).or(named.map(str::to_owned));
            if let Some(whole) = path.and_then(|path| self.persisted_output(&path, problems)) {
                *text = whole;
            }
        }
    }

    /// Only the name is taken from the transcript, and no link is followed, so that a transcript
    /// cannot make an import read any other file.
    fn persisted_output(&self, path: &str, problems: &mut ReadProblems) -> Option<String> {
        let mut names = path.trim_end().rsplit(['/', '\\', ':']);
        let folder = self.tool_results.as_ref()?;
        // No file has any other name, and looking for one would fail in every import.
        let is_name = |name: &&str| name.len() <= LONGEST_NAME && !name.contains('\0');
        let file = folder.join(names.next().filter(is_name)?);
        let mut kind = |path| files::kind(path, problems);
        let inside =
            names.next()? == "tool-results" && kind(folder)?.is_dir() && kind(&file)?.is_file();
        SourceFile::find(inside.then_some(file)?, problems)?.text(problems)
    }
}
