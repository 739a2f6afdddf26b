//! Copilot's event log, in which the events of all agents are interleaved.

use std::collections::{HashMap, HashSet};

use chatalog_domain::History;

use super::agent::Agent;
use super::totals::Totals;
use crate::files::digest;
use crate::json::Object;
use crate::lines::Verdict;
use crate::session::{Child, Facts};

/// The families of events that are known, though only some of their members hold conversation.
const FAMILIES: [&str; 11] = [
    "abort",
    "assistant",
    "hook",
    "model",
    "permission",
    "session",
    "skill",
    "subagent",
    "system",
    "tool",
    "user",
];

#[derive(Default)]
pub(super) struct Events {
    root: Agent,
    children: Vec<(Child, Agent)>,
    /// Each child's index, by its agent id and by the id of the call that started it.
    routes: HashMap<String, usize>,
    seen: HashSet<u64>,
    facts: Facts,
    totals: Totals,
}

impl Events {
    pub(super) fn event(&mut self, event: &Object<'_>) -> Verdict {
        let kind = event.str("type");
        if !FAMILIES.contains(&kind.split('.').next().unwrap_or_default()) {
            return Verdict::Unknown;
        }
        if event
            .text("id")
            .is_some_and(|id| !self.seen.insert(digest(&(id, &kind))))
        {
            return Verdict::Understood;
        }
        let data = event.object("data");
        if matches!(&*kind, "user.message" | "assistant.message")
            && !data.has("content")
            && !data.has("toolRequests")
        {
            return Verdict::Malformed("the message has no content, and was left out");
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
            "session.context_changed" => self.context(&data),
            "session.info" => self.info(&data),
            "session.shutdown" => {
                let usage = self.totals.shutdown(&data, &mut self.facts.changes);
                self.root.add_usage(usage);
                self.stop_all(false);
            }
            _ => self.conversation(&kind, event, &data),
        }
        Verdict::Understood
    }

    pub(super) fn finish(self) -> (Facts, History, Vec<Child>) {
        let finish = |(child, agent): (Child, Agent)| Child {
            history: agent.finish(),
            ..child
        };
        let children = self.children.into_iter().map(finish).collect();
        (self.facts, self.root.finish(), children)
    }

    fn conversation(&mut self, kind: &str, event: &Object<'_>, data: &Object<'_>) {
        let usage = match kind {
            "session.usage_record" => Some(self.totals.request(&data.object("usage"))),
            "assistant.message" => self.totals.message(data),
            _ => None,
        };
        let is_lifecycle = matches!(
            kind,
            "subagent.started" | "subagent.completed" | "subagent.failed"
        );
        let call = data.text(if is_lifecycle {
            "toolCallId"
        } else {
            "parentToolCallId"
        });
        let agent = match self.route(event.text("agentId").as_ref(), call) {
            Some(at) => {
                let (child, agent) = &mut self.children[at];
                if kind == "subagent.started" {
                    child.title = data.first_text(&["agentDisplayName", "agentName"]);
                }
                agent
            }
            None if is_lifecycle => return,
            None => &mut self.root,
        };
        agent.event(kind, event, data);
        agent.add_usage(usage);
    }

    /// The child that an event belongs to. Older versions name only the call that started it.
    fn route(&mut self, agent: Option<&String>, call: Option<String>) -> Option<usize> {
        let id = agent.or(call.as_ref())?;
        let at = *self.routes.entry(id.clone()).or_insert(self.children.len());
        if at == self.children.len() {
            let id = id.clone();
            self.children.push((
                Child {
                    id,
                    ..Child::default()
                },
                Agent::subagent(),
            ));
        }
        if let Some(call) = call {
            self.routes.entry(call.clone()).or_insert(at);
            self.children[at].0.call.get_or_insert(call);
        }
        Some(at)
    }

    fn context(&mut self, context: &Object<'_>) {
        let facts = &mut self.facts;
        facts.folder = facts.folder.take().or_else(|| context.text("cwd"));
        facts.branch = context.text("branch").or(facts.branch.take());
        facts.repository(&context.str("repository"));
    }

    /// Early versions name their folder nowhere but in this notice.
    fn info(&mut self, data: &Object<'_>) {
        let message = data.str("message");
        let trusted = message
            .strip_prefix("Folder ")
            .and_then(|it| it.split_once(" has been added"));
        if let Some((folder, _)) = trusted.filter(|_| data.str("infoType") == "folder_trust") {
            self.facts.folder.get_or_insert(folder.to_owned());
        }
    }

    /// No turn outlives the process that ran it.
    fn stop_all(&mut self, killed: bool) {
        let children = self.children.iter_mut().map(|(_, agent)| agent);
        children
            .chain([&mut self.root])
            .for_each(|agent| agent.stop(killed));
    }
}
