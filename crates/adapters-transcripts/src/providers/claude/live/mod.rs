//! Decodes the output of `claude -p --output-format stream-json --verbose`.
//!
//! The output omits the prompt unless `--replay-user-messages` is given. Each run begins with an
//! `init` line and ends with a `result` line, which is delayed until background tasks have
//! finished.

mod response;
mod tasks;

use std::collections::HashMap;

use chatalog_domain::stream::{AgentEvent, EventKind, Fact};
use chatalog_domain::{ErrorInfo, Message, MessageOrigin, NativeId, TurnId};

use super::input::{Input, classify};
use crate::build::events::{DecodeError, LineDecoder, call_id, native_id, working_directory};
use crate::build::{compaction_notice, tool_output};
use crate::json::{Json, Object};
use response::Responses;
use tasks::Tasks;

#[derive(Debug, Default)]
pub(crate) struct Claude {
    responses: HashMap<Option<NativeId>, Responses>,
    tasks: Tasks,
    run: Run,
    /// The number of runs whose `result` line has not arrived.
    open_runs: usize,
    /// A task notification that the model has not seen yet. It becomes the message of the next run,
    /// if that has no prompt.
    notification: Option<String>,
    has_backing: bool,
}

/// The root agent's work on one message.
#[derive(Debug, Default)]
struct Run {
    /// The id of the run's `init` line, until the turn starts and takes it.
    id: Option<TurnId>,
    has_begun: bool,
    /// Whether the model's latest response was a final one.
    is_answered: bool,
    has_ended: bool,
}

impl LineDecoder for Claude {
    fn decode(&mut self, kind: &str, line: &Object<'_>) -> Result<Vec<AgentEvent>, DecodeError> {
        let subtype = line.str("subtype");
        let backing = native_id(line.text("session_id"))?;
        let (agent, mut kinds) = if kind == "system" && subtype.starts_with("task_") {
            if subtype == "task_notification" && line.str("status") != "stopped" {
                self.notification = line.text("summary");
            }
            self.tasks.decode(&subtype, line)?
        } else {
            let agent = self.tasks.agent(line)?;
            let mut kinds = match kind {
                "system" if agent.is_none() => self.system(&subtype, line)?,
                "stream_event" | "assistant" => self.response(kind, agent.as_ref(), line)?,
                "user" => user(line)?,
                "result" => self.result(line),
                _ => Vec::new(),
            };
            if agent.is_none() {
                self.track_run(&mut kinds);
            }
            (agent, kinds)
        };

        // The previous run's end must not get the timestamp of this line, which starts the next
        // run.
        let ended =
            (kind == "system" && kinds.first() == Some(&EventKind::Idle)).then(|| kinds.remove(0));
        let backing = backing.filter(|_| !std::mem::replace(&mut self.has_backing, true));
        let backing = backing.map(|id| EventKind::Fact(Fact::Backing(id)));
        let at = line.time("timestamp").or_else(|| line.time("written_at"));
        let attribute = |kind| AgentEvent::new(kind).by(agent.clone()).at(at);
        let first = backing.into_iter().chain(ended).map(AgentEvent::new);
        Ok(first.chain(kinds.into_iter().map(attribute)).collect())
    }
}

impl Claude {
    fn system(&mut self, subtype: &str, line: &Object<'_>) -> Result<Vec<EventKind>, DecodeError> {
        Ok(match subtype {
            "init" => {
                let folder = working_directory(line)?;
                let last = std::mem::take(&mut self.run);
                self.run.id = line.text("uuid").map(TurnId::new);
                self.open_runs += 1;
                let facts = folder
                    .into_iter()
                    .chain(line.text("model").map(Fact::Model));
                let idle = (last.has_begun && !last.has_ended).then_some(EventKind::Idle);
                idle.into_iter().chain(facts.map(EventKind::Fact)).collect()
            }
            "compact_boundary" => vec![EventKind::Notice(compaction_notice(""))],
            _ => Vec::new(),
        })
    }

    fn response(
        &mut self,
        kind: &str,
        agent: Option<&NativeId>,
        line: &Object<'_>,
    ) -> Result<Vec<EventKind>, DecodeError> {
        let responses = self.responses.entry(agent.cloned()).or_default();
        let mut kinds = if kind == "assistant" {
            responses.block(line)?
        } else {
            responses.partial(&line.object("event"))?
        };
        match agent {
            Some(agent) => self.tasks.note(agent, &kinds),
            None => self.run.is_answered = responses.is_final(),
        }
        // While background tasks run, `result` is delayed, so end the turn here.
        let has_stopped =
            kind == "stream_event" && line.object("event").str("type") == "message_stop";
        if agent.is_none() && has_stopped && self.run.is_answered && self.tasks.any_running() {
            kinds.push(EventKind::Idle);
        }
        Ok(kinds)
    }

    fn result(&mut self, line: &Object<'_>) -> Vec<EventKind> {
        self.open_runs = self.open_runs.saturating_sub(1);
        let is_delayed = self.open_runs > 0 && !self.run.is_answered;
        if is_delayed || self.run.has_ended {
            return Vec::new();
        }
        if line.str("terminal_reason").starts_with("aborted") {
            return vec![EventKind::Cancelled];
        }
        if !line.flag("is_error") {
            return vec![EventKind::Idle];
        }
        let errors: Vec<_> = line.get("errors").items().filter_map(Json::str).collect();
        let message = line.text("result").unwrap_or_else(|| errors.join("\n"));
        let error = ErrorInfo::new(line.str("subtype"), message);
        vec![EventKind::Failed(error)]
    }

    /// Starts the run's turn at its first event, which may be the replayed prompt, and tracks the
    /// turn's end.
    fn track_run(&mut self, kinds: &mut Vec<EventKind>) {
        use EventKind::{Cancelled, Failed, Idle, RoundStarted, TurnNamed, UserMessage};
        if matches!(kinds.first(), Some(Failed(_))) && !self.run.has_begun {
            kinds.insert(0, RoundStarted);
        }
        if matches!(kinds.first(), Some(RoundStarted | UserMessage { .. })) {
            let notification = self.notification.take();
            if let Some(text) =
                notification.filter(|_| !self.run.has_begun && kinds[0] == RoundStarted)
            {
                let message = Message::new(MessageOrigin::SystemNotification, text);
                kinds.insert(0, EventKind::user_message(None, message));
            }
            kinds.splice(1..1, self.run.id.take().map(TurnNamed));
            (self.run.has_begun, self.run.has_ended) = (true, false);
        }
        self.run.has_ended |= matches!(kinds.last(), Some(Idle | Cancelled | Failed(_)));
    }
}

fn user(line: &Object<'_>) -> Result<Vec<EventKind>, DecodeError> {
    let content = line.object("message").get("content");
    if content.is_null() {
        return Err("the message has no content");
    }
    let blocks = content.objects();
    let (results, blocks): (Vec<_>, Vec<_>) =
        blocks.partition(|it| it.str("type") == "tool_result");
    let mut kinds = Vec::new();
    for result in &results {
        kinds.push(EventKind::tool_finished(
            call_id(result, "tool_use_id")?,
            !result.flag("is_error"),
            tool_output(result.get("content")),
        ));
    }
    // Text that accompanies a tool result, or is marked as synthetic, comes from the harness.
    let is_typed = results.is_empty() && !line.flag("isSynthetic");
    let prompt = |message| {
        let turn = line.text("uuid").map(TurnId::new);
        is_typed.then_some(EventKind::user_message(turn, message))
    };
    let inputs = classify(line, content, &blocks).into_iter();
    kinds.extend(inputs.filter_map(|input| match input {
        Input::Prompt(message) | Input::Command(message) => prompt(message),
        Input::Interruption => Some(EventKind::Cancelled),
        Input::LocalOutput(text) | Input::Automatic(_, text) => Some(EventKind::Notice(text)),
        _ => None,
    }));
    Ok(kinds)
}
