//! Claude Code's tasks, some of which are subagents.

use std::collections::{HashMap, HashSet};

use chatalog_domain::stream::{EventKind, Outcome, SubagentStart};
use chatalog_domain::{ErrorInfo, NativeId, Title, TurnId};

use crate::build::events::{DecodeError, call_id, native_id};
use crate::json::Object;

#[derive(Debug, Default)]
pub(super) struct Tasks {
    /// The subagent that each call started.
    by_call: HashMap<String, NativeId>,
    running: HashSet<NativeId>,
    /// The subagents whose latest output is text.
    have_answered: HashSet<NativeId>,
}

impl Tasks {
    pub(super) fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// The subagent that wrote a line. Some lines name only the call that started the subagent.
    pub(super) fn agent(&self, line: &Object<'_>) -> Result<Option<NativeId>, DecodeError> {
        let Some(call) = line.text("parent_tool_use_id") else {
            return Ok(None);
        };
        match self.by_call.get(&call) {
            Some(agent) => Ok(Some(agent.clone())),
            None => native_id(line.text("agent_id").or(Some(call))),
        }
    }

    /// Tracks whether a subagent's latest output is text.
    pub(super) fn note(&mut self, agent: &NativeId, output: &[EventKind]) {
        for kind in output {
            match kind {
                EventKind::Text(_) => self.have_answered.insert(agent.clone()),
                EventKind::ToolReady(_) => self.have_answered.remove(agent),
                _ => continue,
            };
        }
    }

    /// The events of a line about a task, and the subagent that they belong to.
    pub(super) fn decode(
        &mut self,
        subtype: &str,
        line: &Object<'_>,
    ) -> Result<(Option<NativeId>, Vec<EventKind>), DecodeError> {
        let agent = native_id(line.text("task_id"))?.ok_or("the line names no task")?;
        let kind = line.text("task_type");
        let kinds = match subtype {
            "task_started" if kind.is_none_or(|it| it.contains("agent")) => {
                self.start(&agent, line)
            }
            "task_notification" if self.running.remove(&agent) => self.end(&agent, line),
            _ => Vec::new(),
        };
        Ok((Some(agent), kinds))
    }

    fn start(&mut self, agent: &NativeId, line: &Object<'_>) -> Vec<EventKind> {
        let mut start = SubagentStart::default();
        start.call = call_id(line, "tool_use_id").ok();
        start.title = Title::shortened(&line.str("description"));
        start.prompt = line.text("prompt");
        if let Some(call) = &start.call {
            self.by_call.insert(call.to_string(), agent.clone());
        }
        self.running.insert(agent.clone());
        let name = line.text("uuid").map(TurnId::new).map(EventKind::TurnNamed);
        let started = EventKind::SubagentStarted(start);
        [started].into_iter().chain(name).collect()
    }

    fn end(&mut self, agent: &NativeId, line: &Object<'_>) -> Vec<EventKind> {
        let summary = line.str("summary").into_owned();
        let has_answered = self.have_answered.remove(agent);
        let (report, outcome) = match &*line.str("status") {
            "failed" => (
                None,
                Outcome::Failed(ErrorInfo::new("subagentFailed", summary)),
            ),
            "stopped" | "killed" => (None, Outcome::Cancelled),
            // The last message of a foreground subagent is printed nowhere else.
            _ if !has_answered && line.has("report_message_uuids") => {
                (Some(EventKind::Text(summary)), Outcome::Complete)
            }
            _ => (None, Outcome::Complete),
        };
        let ended = EventKind::SubagentEnded(outcome);
        report.into_iter().chain([ended]).collect()
    }
}
