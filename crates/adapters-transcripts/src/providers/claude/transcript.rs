//! Reads one Claude Code transcript file: routes each record to its chain, and collects session
//! metadata.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use chatalog_domain::{History, Problem, ToolContent};
use serde::{Deserialize, Serialize};

use super::chain::{Chain, ToolResult};
use super::inherited::ParentRecords;
use super::project;
use crate::build::{ChatBuilder, ChildChat, Facts, LineCounts};
use crate::incremental::{IncrementalRead, ResumePoint};
use crate::json::{Json, Object};
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::providers::vocabularies::VOCABULARIES;
use crate::scan::files::{self, SourceFile};
use crate::spill::Spill;

/// The longest file name on common file systems, in bytes.
const MAX_NAME_BYTES: usize = 255;

/// Record types that hold neither conversation nor anything that the catalog lists.
const BOOKKEEPING: [&str; 18] = [
    "agent-name",
    "agent-setting",
    "agent_metadata",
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

/// Titles, by the `uuid` of the last record of the conversation that they summarize.
pub(super) type Summaries = BTreeMap<String, String>;

#[derive(Default)]
pub(super) struct TranscriptFile {
    is_subagent: bool,
    session: String,
    /// The name of the folder that contains the main file.
    project: String,
    /// The records that subagents may have copied. `None` if the session has no subagents.
    pub(super) records: Option<ParentRecords>,
    chain: Chain,
    /// Inline subagents and their ids. Before 2.0, subagents write into the main file.
    sidechains: Vec<(String, Chain)>,
    tools: ToolFacts,
    spill: Spill,
    pub(super) titles: Titles,
}

/// The titles that a file gives its own session and other sessions. A tail may safely repeat any of
/// them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Titles {
    /// Whether a record has named this session. From then on, titles and links that name another
    /// session are ignored.
    is_identified: bool,
    pub(super) custom_title: Option<String>,
    pub(super) ai_title: Option<String>,
    /// The best summary of this conversation. Set after the file has been read.
    pub(super) summary: Option<String>,
    /// The summaries in the file. After the read, only those of other conversations remain.
    pub(super) summaries: Summaries,
}

/// The information in a file other than its turns.
#[derive(Default)]
struct ToolFacts {
    facts: Facts,
    /// The call that started each subagent.
    spawns: HashMap<String, String>,
    calls_with_progress: HashSet<String>,
    tool_results: Option<PathBuf>,
}

pub(super) struct ParsedChat {
    pub(super) history: History,
    pub(super) children: Vec<ChildChat>,
    pub(super) spawns: HashMap<String, String>,
    pub(super) facts: Facts,
}

impl TranscriptFile {
    /// `folder` is the session's own folder, the only place from which large tool outputs are
    /// loaded.
    pub(super) fn new(
        is_subagent: bool,
        session: &str,
        folder: Option<PathBuf>,
        spill: &Spill,
    ) -> Self {
        Self {
            is_subagent,
            session: session.to_owned(),
            spill: spill.clone(),
            chain: Chain::new(ChatBuilder::new(is_subagent, VOCABULARIES, spill)),
            tools: ToolFacts {
                tool_results: folder.map(|it| it.join("tool-results")),
                ..ToolFacts::default()
            },
            ..Self::default()
        }
    }

    /// Reads a subagent's file. Returns whether the file repeats any of the `parent`'s records.
    pub(super) fn read_subagent(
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

    /// Reads the main file. `others` are the summaries found in other files.
    pub(super) fn read_main(
        &mut self,
        file: &SourceFile,
        others: &Summaries,
        incremental: &mut IncrementalRead<Titles>,
        problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        (self.tools.facts, self.titles) = incremental.take_saved_state();
        incremental.continue_turn(&mut self.chain.chat);
        let project = file.path.parent().and_then(Path::file_name);
        self.project = project.unwrap_or_default().to_string_lossy().into_owned();
        lines::read_from(
            file,
            incremental.start_line(),
            problems,
            |record, problems| {
                let fields = &record.fields;
                if incremental.is_tail()
                    && (fields.flag("isSidechain")
                        || (self.chain).may_refer_back(
                            fields,
                            incremental.is_before_tail(fields.time("timestamp")),
                        ))
                {
                    return incremental.require_full_read();
                }
                if let Some(records) = &mut self.records
                    && !fields.flag("isSidechain")
                {
                    records.add(fields);
                }
                self.chain.wants_checkpoint = incremental.wants_checkpoint(record.line_start);
                let verdict = self.record(fields, problems);
                let checkpoint = self.chain.checkpoint.take().map(Box::new);
                // An inline subagent can continue at any point, and its records can be routed only with
                // its earlier ones. A file with such subagents gets no further resume points.
                if (std::mem::take(&mut self.chain.is_at_prompt) || checkpoint.is_some())
                    && self.sidechains.is_empty()
                    && let Some((line_start, time)) =
                        record.line_start.zip(fields.time("timestamp"))
                {
                    incremental.add_resume_point(ResumePoint {
                        line_start,
                        time,
                        turn: self.chain.chat.turn_count() - 1,
                        checkpoint,
                        edits: self.tools.facts.changes.recorded(),
                        state: Titles::default(),
                    });
                }
                verdict
            },
        )?;
        self.choose_summary(others);
        if let Some(titles) = incremental.end(&self.chain.chat, &self.tools.facts) {
            titles.clone_from(&self.titles);
        }
        Ok(())
    }

    /// Picks this conversation's summary. The summary that ends latest covers the most.
    fn choose_summary(&mut self, others: &Summaries) {
        let titles = &mut self.titles;
        let index = &self.chain.index;
        let not_here = others
            .iter()
            .filter(|it| !titles.summaries.contains_key(it.0));
        let all = titles.summaries.iter().chain(not_here);
        let own = all.filter_map(|(leaf, text)| Some((index.position_of_leaf(leaf)?, text)));
        if let Some((_, text)) = own.max() {
            titles.summary = Some(text.clone());
        }
        (titles.summaries).retain(|leaf, _| index.position_of(leaf).is_none());
    }

    pub(super) fn leaf_keys(&self) -> Vec<u32> {
        self.chain.index.leaf_keys()
    }

    pub(super) fn finish(self) -> ParsedChat {
        let child = |(id, chain): (String, Chain)| {
            let history = chain.finish();
            ChildChat {
                id,
                needs_call: is_warmup(&history),
                history,
                ..ChildChat::default()
            }
        };
        ParsedChat {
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

        let kind = record.str("type");
        let session = record.str("sessionId");
        self.titles.is_identified |= session == self.session;
        let is_foreign =
            self.titles.is_identified && !session.is_empty() && session != self.session;
        // `cwd` changes with every `cd`. It replaces the session's folder only if the transcript is
        // stored under the new folder's project.
        let is_filed_under = |folder: &str| project::name(folder) == self.project;
        let is_better = |new: &String| {
            (facts.folder.as_deref())
                .is_none_or(|old| old != new && is_filed_under(new) && !is_filed_under(old))
        };
        facts.folder = (record.text("cwd").filter(is_better)).or(facts.folder.take());

        // The chain can pass through a record of any type.
        let is_inline = !self.is_subagent && record.flag("isSidechain");
        let chain = if is_inline && (record.has("uuid") || record.has("message")) {
            sidechain(&mut self.sidechains, record, &self.spill)
        } else {
            &mut self.chain
        };
        let verdict = chain.record(&kind, record, &mut |result| {
            (self.tools).result(result, &record.object("toolUseResult"), problems);
        });

        let facts = &mut self.tools.facts;
        match &*kind {
            "user" | "assistant" | "system" | "attachment" | "queue-operation" => return verdict,
            "custom-title" | "ai-title" | "pr-link" | "relocated" if is_foreign => {}
            "custom-title" => self.titles.custom_title = record.text("customTitle"),
            "ai-title" => self.titles.ai_title = record.text("aiTitle"),
            "relocated" => facts.folder = record.text("relocatedCwd").or(facts.folder.take()),
            "summary" => {
                (self.titles.summaries).extend(record.text("leafUuid").zip(record.text("summary")));
            }
            "pr-link" => {
                facts.repository(&record.str("prRepository"));
                if let Some(url) = record.text("prUrl") {
                    facts.pull_request(url);
                }
            }
            "progress" => self.tools.progress(record),
            kind if BOOKKEEPING.contains(&kind) || kind.starts_with("api-request") => {}
            _ => return Verdict::Unknown,
        }
        Verdict::LeftOut(Rule::Status)
    }
}

/// Whether this is one of the agents that Claude Code starts only to warm its caches.
pub(super) fn is_warmup(history: &History) -> bool {
    history.turns.iter().all(|it| it.message.text == "Warmup")
}

/// The inline subagent that a record belongs to, found by agent id or else by parent link.
fn sidechain<'a>(
    chains: &'a mut Vec<(String, Chain)>,
    record: &Object<'_>,
    spill: &Spill,
) -> &'a mut Chain {
    let (agent, parent) = (record.text("agentId"), record.text("parentUuid"));
    let holding = |uuid: &str| {
        (chains.iter()).rposition(|(_, chain)| chain.index.position_of(uuid).is_some())
    };
    let found = match (&agent, &parent) {
        (Some(agent), _) => chains.iter().rposition(|(id, _)| id == agent),
        (None, Some(parent)) => holding(parent).or(chains.len().checked_sub(1)),
        (None, None) => holding(&record.str("uuid")),
    };
    let at = found.unwrap_or_else(|| {
        let id = agent.or_else(|| record.text("uuid"));
        let id = id.unwrap_or_else(|| format!("sidechain-{}", chains.len() + 1));
        chains.push((id, Chain::new(ChatBuilder::new(true, VOCABULARIES, spill))));
        chains.len() - 1
    });
    &mut chains[at].1
}

impl ToolFacts {
    /// A progress record can embed the whole history, so only the first one of each call is parsed.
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
        if let Some(file) = details.text("filePath")
            && details.has("structuredPatch")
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

    /// Loads a large tool output from the session's `tool-results` folder. Only the file name is
    /// taken from the transcript and links are not followed, so a transcript cannot make an import
    /// read other files.
    fn persisted_output(&self, path: &str, problems: &mut ReadProblems) -> Option<String> {
        let mut names = path.trim_end().rsplit(['/', '\\', ':']);
        let folder = self.tool_results.as_ref()?;
        // An invalid name would cause an I/O error, which every import would retry.
        let is_name = |name: &&str| name.len() <= MAX_NAME_BYTES && !name.contains('\0');
        let file = folder.join(names.next().filter(is_name)?);
        let mut kind = |path| files::kind(path, problems);
        let inside =
            names.next()? == "tool-results" && kind(folder)?.is_dir() && kind(&file)?.is_file();
        SourceFile::find(inside.then_some(file)?, problems)?.text(problems)
    }
}
