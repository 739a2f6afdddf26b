//! Copilot's event log, in which the events of all agents are interleaved.

use std::collections::{BTreeSet, HashMap, HashSet};

use chatalog_domain::{History, Problem, Title};
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::assets::Assets;
use super::data::spawning_call;
use super::totals::Totals;
use crate::build::{Checkpoint, ChildChat, Facts};
use crate::digest::digest;
use crate::incremental::{IncrementalRead, ResumePoint};
use crate::json::Object;
use crate::parse::lines::{self, Record};
use crate::problems::ReadProblems;
use crate::problems::verdict::{Rule, Verdict};
use crate::scan::files::SourceFile;
use crate::spill::Spill;

/// The known prefixes of event types. Only some events with these prefixes contain conversation.
const KNOWN_PREFIXES: [&str; 13] = [
    "abort",
    "assistant",
    "external_tool",
    "hook",
    "model",
    "permission",
    "session",
    "skill",
    "subagent",
    "system",
    "tool",
    "tool_search",
    "user",
];

#[derive(Default)]
pub(super) struct Events {
    root: Agent,
    children: Vec<(ChildChat, Agent)>,
    /// Each child's index, by its agent id and by the id of the call that started it.
    routes: HashMap<String, usize>,
    seen: HashSet<u64>,
    facts: Facts,
    totals: Totals,
    spill: Spill,
}

/// The state that a read needs to resume at a prompt or a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ResumeState {
    totals: Totals,
    /// Digests of the agent ids and call ids that route events to earlier subagents.
    routes: BTreeSet<u64>,
    /// How many of this read's subagents started before the resume point.
    #[serde(skip)]
    children: usize,
    /// A digest of the title that the first message would give.
    first_message: Option<u64>,
}

impl Events {
    /// Reads the log. Also returns [`ResumeState::first_message`].
    pub(super) fn read(
        file: &SourceFile,
        incremental: &mut IncrementalRead<ResumeState>,
        problems: &mut ReadProblems,
    ) -> Result<(Self, Option<u64>), Problem> {
        let (facts, earlier) = incremental.take_saved_state();
        let mut events = Self {
            root: Agent::new(false, &incremental.spill),
            spill: incremental.spill.clone(),
            facts,
            totals: earlier.totals,
            ..Self::default()
        };
        incremental.continue_turn(&mut events.root.chat);
        let mut assets = Assets::new(file, incremental.start_line(), incremental.spill.clone());
        let start = incremental.start_line();
        lines::read_from(file, start, problems, |record, problems| {
            if incremental.is_tail() && incremental.is_before_tail(record.fields.time("timestamp"))
            {
                return incremental.require_full_read();
            }
            let turns = events.root.chat.turn_count();
            let fields = &record.fields;
            let starts_call = incremental.wants_checkpoint(record.line_start)
                && fields.str("type") == "assistant.turn_start"
                && !fields.has("agentId");
            let checkpoint = starts_call.then(|| events.root.chat.checkpoint()).flatten();
            let verdict = events.event(&record.fields, &mut assets);
            if assets.take_missing() {
                problems.damaged_record(&record.position, "the bytes of an image were not found");
            }
            if let Some(point) = events
                .resume_point(record, turns, checkpoint)
                .filter(|_| verdict != Verdict::LeftOut(Rule::Duplicate))
            {
                incremental.add_resume_point(point);
            }
            verdict
        })?;
        if (events.routes.keys()).any(|id| earlier.routes.contains(&digest(id))) {
            incremental.require_full_read();
        }

        let title = events.root.chat.first_message().and_then(Title::shortened);
        let first_message = if incremental.is_tail() {
            earlier.first_message
        } else {
            title.as_ref().map(digest)
        };
        if let Some(next) = incremental.end(&events.root.chat, &events.facts) {
            let routes = events.routes.iter().filter(|(_, at)| **at < next.children);
            let digests = routes.map(|(id, _)| digest(id));
            next.routes = digests.chain(earlier.routes).collect();
            next.first_message = first_message;
        }
        Ok((events, first_message))
    }

    /// Returns a resume point if the record follows a checkpoint, or is a prompt that started a turn.
    /// `turns` is the turn count before the record.
    fn resume_point(
        &self,
        record: &Record<'_>,
        turns: usize,
        checkpoint: Option<Checkpoint>,
    ) -> Option<ResumePoint<ResumeState>> {
        let is_prompt =
            self.root.chat.turn_count() > turns && record.fields.str("type") == "user.message";
        let is_fresh_start = (is_prompt || checkpoint.is_some())
            && !self.root.awaits_message()
            && self.children.iter().all(|(_, agent)| agent.is_idle());
        Some(ResumePoint {
            line_start: record.line_start.filter(|_| is_fresh_start)?,
            time: record.fields.time("timestamp")?,
            turn: if is_prompt { turns } else { turns - 1 },
            checkpoint: checkpoint.map(Box::new),
            edits: self.facts.changes.recorded(),
            state: ResumeState {
                totals: self.totals.clone(),
                children: self.children.len(),
                ..ResumeState::default()
            },
        })
    }

    fn event(&mut self, event: &Object<'_>, assets: &mut Assets<'_>) -> Verdict {
        let kind = event.str("type");
        if !KNOWN_PREFIXES.contains(&kind.split('.').next().unwrap_or_default()) {
            return Verdict::Unknown;
        }
        let data = event.object("data");
        let key = |id| digest(&(id, &kind, data.get("content").raw()));
        if (event.text("id")).is_some_and(|id| !self.seen.insert(key(id))) {
            return Verdict::LeftOut(Rule::Duplicate);
        }
        if matches!(&*kind, "user.message" | "assistant.message")
            && data.get("content").str().is_none()
            && !data.has("toolRequests")
            && !data.has("transformedContent")
        {
            return Verdict::NO_CONTENT;
        }
        self.facts.started_at = (self.facts.started_at).or_else(|| event.time("timestamp"));

        match &*kind {
            "session.start" => {
                self.facts.started_at = data.time("startTime").or(self.facts.started_at);
                self.context(&data.object("context"));
            }
            "session.resume" => {
                self.context(&data.object("context"));
                self.stop_all(true);
            }
            "session.context_changed" if !event.has("agentId") => self.context(&data),
            "session.context_changed" => {}
            "session.binary_asset" => return Verdict::Used,
            "session.info" => self.info(&data),
            "session.shutdown" => {
                let usage = self.totals.shutdown(&data, &mut self.facts.changes);
                self.root.add_usage(usage);
                self.stop_all(false);
            }
            _ => return self.conversation(event, &data, assets),
        }
        Verdict::LeftOut(Rule::Status)
    }

    pub(super) fn finish(self) -> (Facts, History, Vec<ChildChat>) {
        let finish = |(child, agent): (ChildChat, Agent)| ChildChat {
            history: agent.finish(),
            ..child
        };
        let children = self.children.into_iter().map(finish).collect();
        (self.facts, self.root.finish(), children)
    }

    fn conversation(
        &mut self,
        event: &Object<'_>,
        data: &Object<'_>,
        assets: &mut Assets<'_>,
    ) -> Verdict {
        let kind = &*event.str("type");
        let usage = match kind {
            "session.usage_record" => Some(self.totals.request(&data.object("usage"))),
            "assistant.message" => self.totals.message(data),
            _ => None,
        };
        let is_lifecycle = matches!(
            kind,
            "subagent.started" | "subagent.completed" | "subagent.failed"
        );
        let call = spawning_call(data, is_lifecycle);
        let agent = match self.route(event.text("agentId").as_ref(), call) {
            Some(at) => {
                let (child, agent) = &mut self.children[at];
                if kind == "subagent.started" {
                    child.title = data.first_text(&["agentDisplayName", "agentName"]);
                }
                agent
            }
            None if is_lifecycle => return Verdict::LeftOut(Rule::Status),
            None => &mut self.root,
        };
        let verdict = agent.event(event, data, assets);
        agent.add_usage(usage);
        verdict
    }

    /// The index of the subagent that an event belongs to. Older versions name only the call that
    /// started the subagent.
    fn route(&mut self, agent: Option<&String>, call: Option<String>) -> Option<usize> {
        let id = agent.or(call.as_ref())?;
        let at = *self.routes.entry(id.clone()).or_insert(self.children.len());
        if at == self.children.len() {
            let child = ChildChat {
                id: id.clone(),
                ..ChildChat::default()
            };
            self.children.push((child, Agent::new(true, &self.spill)));
        }
        if let Some(call) = call {
            self.routes.entry(call.clone()).or_insert(at);
            self.children[at].0.call.get_or_insert(call);
        }
        Some(at)
    }

    fn context(&mut self, context: &Object<'_>) {
        let facts = &mut self.facts;
        facts.folder = context.text("cwd").or(facts.folder.take());
        facts.note_branch(context.text("branch"));
        facts.repository(&context.str("repository"));
    }

    /// Early versions record the working directory only in the folder trust notice.
    fn info(&mut self, data: &Object<'_>) {
        let message = data.str("message");
        let trusted = message
            .strip_prefix("Folder ")
            .and_then(|it| it.split_once(" has been added"));
        if let Some((folder, _)) = trusted.filter(|_| data.str("infoType") == "folder_trust") {
            self.facts.folder.get_or_insert(folder.to_owned());
        }
    }

    /// Stops every agent, because no turn outlives its process.
    fn stop_all(&mut self, killed: bool) {
        for (_, agent) in &mut self.children {
            agent.stop(killed);
        }
        self.root.stop(killed);
    }
}
