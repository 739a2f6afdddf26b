//! Decodes the output of `copilot --output-format json`, and the events of Copilot's SDK.

mod phases;

use std::collections::{HashMap, HashSet};

use chatalog_domain::stream::{
    AgentEvent, EventKind, Fact, Outcome, Permission, SubagentStart, ToolRequest,
};
use chatalog_domain::{
    Confirmation, ErrorInfo, MessageOrigin, NativeId, Title, ToolCallId, TurnId,
};

use self::phases::Phases;
use super::data::{self, tool_result, usage};
use crate::build::compaction_notice;
use crate::build::events::{
    DecodeError, LineDecoder, call_id, native_id, tool_request, working_directory,
};
use crate::json::Object;

#[derive(Debug, Default)]
pub(crate) struct Copilot {
    /// The `prompt` argument of each call that has one, until a subagent starts with it.
    prompts: HashMap<ToolCallId, String>,
    /// The subagent that each call started. Older versions name only the call.
    subagents: HashMap<String, NativeId>,
    /// The tool name of each unfinished call.
    tools: HashMap<ToolCallId, String>,
    /// The call of each unanswered approval request, by request id.
    requests: HashMap<String, ToolCallId>,
    /// The agents whose current model call has emitted its reasoning.
    reasoned: HashSet<Option<NativeId>>,
    /// The id of each agent's last complete message in its current model call.
    assembled: HashMap<Option<NativeId>, String>,
    phases: Phases,
}

impl LineDecoder for Copilot {
    fn decode(&mut self, kind: &str, event: &Object<'_>) -> Result<Vec<AgentEvent>, DecodeError> {
        let data = event.object("data");
        let mut agent = self.agent(kind, event, &data)?;
        let mut start = Vec::new();
        if agent.is_none()
            && let Some((phase, due)) = self.phases.attribute(kind, event, &data)?
        {
            (agent, start) = (Some(phase), due);
            // A phase does not announce its model calls, and each of its messages can have
            // reasoning.
            self.reasoned.remove(&agent);
        }
        let id = event.text("id").map(TurnId::new);
        let kinds = match kind.split('.').next().unwrap_or_default() {
            "user" => Vec::from_iter(user_message(kind, id, &data, agent.is_some())?),
            "assistant" => self.assistant(kind, agent.as_ref(), &data)?,
            "tool" | "permission" => Vec::from_iter(self.tool(kind, &data)?),
            "subagent" => self.subagent(kind, id, &data),
            "system" if kind == "system.notification" => vec![notification(id, &data)],
            "session" => session(kind, &data)?,
            "abort" => vec![EventKind::Cancelled],
            "result" => result(event)?,
            _ => Vec::new(),
        };
        let is_message = |it: &EventKind| matches!(it, EventKind::UserMessage { .. });
        if agent.is_none() && kinds.iter().any(is_message) {
            self.phases.next_turn();
        }
        let at = event.time("timestamp");
        let attribute = |kind| AgentEvent::new(kind).by(agent.clone()).at(at);
        Ok(start.into_iter().chain(kinds).map(attribute).collect())
    }
}

impl Copilot {
    fn agent(
        &mut self,
        kind: &str,
        event: &Object<'_>,
        data: &Object<'_>,
    ) -> Result<Option<NativeId>, DecodeError> {
        let call = data::spawning_call(data, kind.starts_with("subagent."));
        let known = call.as_ref().and_then(|call| self.subagents.get(call));
        let id = event
            .text("agentId")
            .or_else(|| known.map(NativeId::to_string));
        let agent = native_id(id.or(call.clone()))?;
        if kind == "subagent.started" {
            let agent = agent.clone().ok_or("the line names no subagent")?;
            self.subagents.extend(call.map(|call| (call, agent)));
        }
        Ok(agent)
    }

    fn assistant(
        &mut self,
        kind: &str,
        agent: Option<&NativeId>,
        data: &Object<'_>,
    ) -> Result<Vec<EventKind>, DecodeError> {
        let delta = |key| (data.get(key).str().map(String::from)).ok_or("the delta has no text");
        Ok(vec![match kind {
            "assistant.turn_start" => {
                self.reasoned.remove(&agent.cloned());
                self.assembled.remove(&agent.cloned());
                EventKind::RoundStarted
            }
            "assistant.message_delta" => {
                let delta = EventKind::TextDelta(delta("deltaContent")?);
                let ended = self.end_other_message(agent, data);
                return Ok(ended.into_iter().chain([delta]).collect());
            }
            "assistant.reasoning_delta" => {
                let delta = delta("deltaContent")?;
                self.reasoned.insert(agent.cloned());
                EventKind::ReasoningDelta(delta)
            }
            // This event follows its message, whose parts may already be closed, so emit it only if
            // the call has had no reasoning.
            "assistant.reasoning" if self.reasoned.insert(agent.cloned()) => {
                EventKind::Reasoning(data.str("content").into_owned())
            }
            "assistant.message" => return self.assistant_message(agent, data),
            "assistant.tool_call_delta" => EventKind::tool_input(
                call_id(data, "toolCallId")?,
                data.text("toolName"),
                data.str("inputDelta").into_owned(),
            ),
            "assistant.usage" => EventKind::Usage(usage(data)),
            "assistant.fusion_phase_completed" => return Ok(phases::completed(data)),
            "assistant.fusion_phase_failed" => phases::failed(data),
            "assistant.idle" => idle(data),
            _ => return Ok(Vec::new()),
        }])
    }

    fn assistant_message(
        &mut self,
        agent: Option<&NativeId>,
        data: &Object<'_>,
    ) -> Result<Vec<EventKind>, DecodeError> {
        if !data.has("content") && !data.has("toolRequests") {
            return Err("the message has no content");
        }
        let thought = data.text("reasoningText");
        let thought = thought.filter(|_| self.reasoned.insert(agent.cloned()));
        let mut events = Vec::from_iter(self.end_other_message(agent, data));
        (self.assembled).extend(data.text("messageId").map(|id| (agent.cloned(), id)));
        events.extend(thought.map(EventKind::Reasoning));
        events.push(EventKind::Text(data.str("content").into_owned()));
        if data.get("toolRequests").items().next().is_some() {
            events.push(EventKind::MessageEnded);
        }
        Ok(events)
    }

    /// Ends the previous message if this event has another message id. One model call can produce
    /// several messages, and a later one must not be mistaken for a repeat.
    fn end_other_message(
        &mut self,
        agent: Option<&NativeId>,
        data: &Object<'_>,
    ) -> Option<EventKind> {
        let agent = agent.cloned();
        let id = data.text("messageId")?;
        (*self.assembled.get(&agent)? != id).then(|| {
            self.assembled.remove(&agent);
            EventKind::MessageEnded
        })
    }

    fn tool(&mut self, kind: &str, data: &Object<'_>) -> Result<Option<EventKind>, DecodeError> {
        Ok(match kind {
            "tool.execution_start" => {
                let call = call_id(data, "toolCallId")?;
                let arguments = data.get("arguments");
                let prompt = arguments.object().text("prompt");
                self.prompts.extend(prompt.map(|it| (call.clone(), it)));
                let request = tool_request(call, &data.str("toolName"), arguments.text_or_json());
                self.tools.insert(request.id.clone(), request.name.clone());
                Some(EventKind::ToolReady(request))
            }
            "tool.execution_complete" => {
                let call = call_id(data, "toolCallId")?;
                self.tools.remove(&call);
                let (content, success) = tool_result(data);
                Some(EventKind::tool_finished(call, success, content))
            }
            "permission.requested" => self.permission_request(data),
            "permission.completed" => {
                let approved = data.object("result").str("kind").starts_with("approved");
                let permission = if approved {
                    Permission::Granted(Confirmation::UserAction)
                } else {
                    Permission::Denied
                };
                let call = self.requests.remove(&*data.str("requestId"));
                call.map(|call| EventKind::permission_answered(call, permission))
            }
            _ => None,
        })
    }

    fn permission_request(&mut self, data: &Object<'_>) -> Option<EventKind> {
        let call = call_id(&data.object("permissionRequest"), "toolCallId").ok()?;
        let request = ToolRequest::new(call.clone(), self.tools.get(&call)?);
        self.requests.insert(data.text("requestId")?, call);
        Some(EventKind::PermissionRequested(request))
    }

    fn subagent(&mut self, kind: &str, id: Option<TurnId>, data: &Object<'_>) -> Vec<EventKind> {
        let outcome = match kind {
            "subagent.started" => {
                let mut start = SubagentStart::default();
                start.call = call_id(data, "toolCallId").ok();
                start.prompt = start.call.as_ref().and_then(|it| self.prompts.remove(it));
                let title = data.first_text(&["agentDisplayName", "agentName"]);
                start.title = title.as_deref().and_then(Title::shortened);
                let started = [EventKind::SubagentStarted(start)].into_iter();
                return started.chain(id.map(EventKind::TurnNamed)).collect();
            }
            "subagent.completed" if data.flag("cancelled") => Outcome::Cancelled,
            "subagent.completed" => Outcome::Complete,
            "subagent.failed" => {
                Outcome::Failed(ErrorInfo::new("subagentFailed", data.str("error")))
            }
            _ => return Vec::new(),
        };
        vec![EventKind::SubagentEnded(outcome)]
    }
}

/// Text that the harness injects is not a message, and does not start a turn.
fn user_message(
    kind: &str,
    turn: Option<TurnId>,
    data: &Object<'_>,
    to_subagent: bool,
) -> Result<Option<EventKind>, DecodeError> {
    if kind != "user.message" {
        return Ok(None);
    }
    let message = data::message(data).filter(|message| match message.origin {
        MessageOrigin::User => true,
        MessageOrigin::Agent => to_subagent,
        _ => data.flag("isAutopilotContinuation"),
    });
    if message.is_some() && data.get("content").str().is_none() {
        return Err("the message has no content");
    }
    Ok(message.map(|message| EventKind::user_message(turn, message)))
}

/// Only notifications of background work or of new messages make an idle agent answer, so only they
/// start a turn.
fn notification(turn: Option<TurnId>, data: &Object<'_>) -> EventKind {
    let message = data::notification(data);
    let kind = data.object("kind").str("type");
    if kind.starts_with("agent_") || kind.starts_with("shell_") || kind == "new_inbox_message" {
        EventKind::user_message(turn, message)
    } else {
        EventKind::Notice(message.text)
    }
}

fn session(kind: &str, data: &Object<'_>) -> Result<Vec<EventKind>, DecodeError> {
    let facts = match kind {
        "session.idle" => return Ok(vec![idle(data)]),
        "session.error" => {
            let error = ErrorInfo::new(data.str("errorType"), data.str("message"));
            return Ok(vec![EventKind::Failed(error)]);
        }
        "session.compaction_complete" if data.bool("success") != Some(false) => {
            let notice = compaction_notice(&data.str("summaryContent"));
            return Ok(vec![EventKind::Notice(notice)]);
        }
        "session.start" | "session.resume" => vec![
            native_id(data.text("sessionId"))?.map(Fact::Backing),
            working_directory(&data.object("context"))?,
            data.text("selectedModel").map(Fact::Model),
        ],
        "session.tools_updated" => vec![data.text("model").map(Fact::Model)],
        "session.title_changed" => vec![Title::shortened(&data.str("title")).map(Fact::Title)],
        _ => Vec::new(),
    };
    Ok(facts.into_iter().flatten().map(EventKind::Fact).collect())
}

/// Decodes the last line, which is the only one with the session id.
fn result(line: &Object<'_>) -> Result<Vec<EventKind>, DecodeError> {
    let backing = native_id(line.text("sessionId"))?.map(Fact::Backing);
    let has_succeeded = line.integer("exitCode") == Some(0);
    let idle = has_succeeded.then_some(EventKind::Idle);
    let fact = backing.map(EventKind::Fact);
    Ok(fact.into_iter().chain(idle).collect())
}

fn idle(data: &Object<'_>) -> EventKind {
    if data.flag("aborted") {
        EventKind::Aborted
    } else {
        EventKind::Idle
    }
}
