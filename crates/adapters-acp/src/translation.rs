//! Translates ACP updates to `AgentOutput`, and hides the quirks of individual agents.

use std::collections::{HashMap, VecDeque};

use agent_client_protocol::v1::schema::{
    self, ContentChunk, MessageId, Plan, PlanEntryStatus, PromptResponse, SessionUpdate,
    StopReason, ToolCallUpdate,
};
use chatalog_domain::stream::{EventKind, Outcome, Permission, ToolRequest};
use chatalog_domain::{ErrorInfo, ProviderId, ToolCallId, TurnId, Usage};
use chatalog_ports::{AgentError, AgentOutput};

use crate::tool_call::{Call, text_of};

const NO_SINGLE_PERMISSION: &str =
    "The call was denied, because the agent offered no way to allow it just once.";

pub(crate) struct Translation {
    /// Copilot sends notices and errors as message text, and reports cumulative token counts.
    is_copilot: bool,
    /// Copilot's last cumulative token counts.
    previous_usage: Usage,
    turn: TurnId,
    calls: HashMap<ToolCallId, Call>,
    /// Whether the last event was a text delta.
    in_message: bool,
    message: Option<MessageId>,
    /// Text that is held back, because it is the turn's error if nothing follows it.
    possible_error: Option<String>,
    /// Codex reports a failure as a status, and then sends the explanation as message text.
    has_failed: bool,
    ready: VecDeque<AgentOutput>,
}

impl Translation {
    pub(crate) fn new(provider: &ProviderId) -> Self {
        Self {
            is_copilot: *provider == ProviderId::copilot(),
            previous_usage: Usage::default(),
            turn: TurnId::new(""),
            calls: HashMap::new(),
            in_message: false,
            message: None,
            possible_error: None,
            has_failed: false,
            ready: VecDeque::new(),
        }
    }

    pub(crate) fn begin(&mut self, turn: TurnId) {
        self.turn = turn;
        self.in_message = false;
        self.has_failed = false;
        self.calls.clear();
    }

    pub(crate) fn pop(&mut self) -> Option<AgentOutput> {
        self.ready.pop_front()
    }

    pub(crate) fn update(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.message_chunk(chunk),
            SessionUpdate::AgentThoughtChunk(chunk) => {
                self.end_message();
                let text = text_of(chunk.content).unwrap_or_default();
                // Gemini starts each thought with a bold subject, even if the subject is empty.
                let text = text.strip_prefix("****\n").unwrap_or(&text);
                self.emit(EventKind::ReasoningDelta(text.to_owned()));
            }
            SessionUpdate::ToolCall(call) => {
                let id = ToolCallId::new(&*call.tool_call_id.0);
                self.free_id(&id, Call::has_returned);
                self.call(call.into());
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let id = ToolCallId::new(&*update.tool_call_id.0);
                if (self.calls.get(&id)).is_some_and(|it| it.is_new_call(&update.fields)) {
                    self.free_id(&id, Call::has_returned);
                }
                self.call(update);
            }
            SessionUpdate::Plan(plan) => self.notice(checklist(&plan)),
            SessionUpdate::SessionInfoUpdate(info) => {
                let codex = info.meta.as_ref().and_then(|meta| meta.get("codex"));
                self.has_failed |=
                    codex.is_some_and(|it| it["threadStatus"]["type"] == "systemError");
            }
            _ => {}
        }
    }

    /// Emits a permission request, and returns the id of its call.
    pub(crate) fn permission(&mut self, update: ToolCallUpdate) -> ToolCallId {
        let request = self.waiting_call(update);
        let id = request.id.clone();
        self.ready.push_back(AgentOutput::Permission(request));
        id
    }

    /// Denies a call without asking, because the agent offered no way to allow it just once.
    pub(crate) fn refuse(&mut self, update: ToolCallUpdate) {
        let request = self.waiting_call(update);
        let denial = EventKind::permission_answered(request.id.clone(), Permission::Denied);
        self.deny(request.id.clone());
        self.emit(EventKind::PermissionRequested(request));
        self.emit(denial);
        self.notice(NO_SINGLE_PERMISSION.to_owned());
    }

    pub(crate) fn deny(&mut self, id: ToolCallId) {
        self.calls.entry(id).or_default().is_denied = true;
    }

    /// Notes that a call's request for permission was never answered.
    pub(crate) fn withdraw(&mut self, id: ToolCallId) {
        self.calls.entry(id).or_default().is_withdrawn = true;
    }

    pub(crate) fn end(&mut self, reply: Result<PromptResponse, String>) {
        if let Some(usage) = reply.as_ref().ok().and_then(|it| it.usage.as_ref()) {
            self.record_usage(usage);
        }
        let failed = |kind, message: &str| Outcome::Failed(ErrorInfo::new(kind, message.trim()));
        let outcome = match reply.map(|it| it.stop_reason) {
            Err(error) => failed("agentError", &error),
            Ok(StopReason::Cancelled) => Outcome::Cancelled,
            Ok(StopReason::MaxTokens) => {
                failed("maxTokens", "The model reached its limit of tokens.")
            }
            Ok(StopReason::MaxTurnRequests) => failed(
                "maxTurnRequests",
                "The agent reached its limit of requests.",
            ),
            Ok(StopReason::Refusal) => failed("refusal", "The model refused to go on."),
            Ok(_) => match self.possible_error.take() {
                Some(text) => failed("agentError", text.strip_prefix("Error: ").unwrap_or(&text)),
                None if self.has_failed => failed("agentError", "The agent reported an error."),
                None => Outcome::Complete,
            },
        };
        self.flush_possible_error();
        self.ready.push_back(AgentOutput::Ended(outcome));
    }

    pub(crate) fn connection_lost(&mut self, error: AgentError) {
        self.flush_possible_error();
        self.ready.push_back(AgentOutput::Lost(error));
    }

    fn waiting_call(&mut self, update: ToolCallUpdate) -> ToolRequest {
        self.end_message();
        let id = ToolCallId::new(&*update.tool_call_id.0);
        self.free_id(&id, |call| call.is_denied || call.has_returned());
        let call = self.calls.entry(id.clone()).or_default();
        call.update(update.fields.status(None), None);
        call.request(id)
    }

    /// Forgets a call that has ended, because some models reuse its id for a new call.
    fn free_id(&mut self, id: &ToolCallId, has_ended: fn(&Call) -> bool) {
        if self.calls.get(id).is_some_and(has_ended) {
            self.calls.remove(id);
            self.emit(EventKind::RoundStarted);
        }
    }

    fn message_chunk(&mut self, chunk: ContentChunk) {
        let Some(text) = text_of(chunk.content) else {
            return self.notice("The agent sent media, which is not kept.".to_owned());
        };
        // Copilot sends a notice as one chunk. The model's own text arrives in smaller chunks, so a
        // chunk with both a label and text is a notice.
        let notice = |label| {
            text.strip_prefix(label)
                .filter(|it: &&str| self.is_copilot && !it.is_empty())
        };
        let is_error = notice("Error: ").is_some();
        if let Some(info) = notice("Info: ").filter(|_| !self.in_message) {
            return self.notice(info.to_owned());
        }
        self.flush_possible_error();
        if is_error || self.has_failed {
            self.possible_error = Some(text);
            return;
        }
        if self.message != chunk.message_id {
            self.end_message();
        }
        self.in_message = true;
        self.message = chunk.message_id;
        self.emit(EventKind::TextDelta(text));
    }

    fn call(&mut self, update: ToolCallUpdate) {
        self.flush_possible_error();
        let id = ToolCallId::new(&*update.tool_call_id.0);
        if !self.calls.contains_key(&id) {
            self.end_message();
        }
        let call = self.calls.entry(id.clone()).or_default();
        let returned = call.has_returned().then(|| call.result());
        call.update(update.fields, update.meta.as_ref());
        let success = call.success();
        // A call whose permission request was withdrawn never ran, so it is skipped, not failed.
        if call.is_withdrawn && success != Some(true) {
            return;
        }
        let mut events = Vec::new();
        if let Some(returned) = &returned {
            let content = Some(call.result()).filter(|it| it != returned);
            events.extend(content.map(|it| EventKind::late_tool_output(id.clone(), it)));
        } else {
            // After a denial, changed details would read as a new call with the same id.
            events
                .extend((!call.is_denied).then(|| EventKind::ToolReady(call.request(id.clone()))));
            events
                .extend(success.map(|it| EventKind::tool_finished(id.clone(), it, call.result())));
        }
        let edits = (success == Some(true)).then(|| call.take_edits(&self.turn, &id));
        for event in events {
            self.emit(event);
        }
        if success.is_some() && returned.is_none() {
            self.end_message();
        }
        (self.ready).extend(edits.into_iter().flatten().map(AgentOutput::Edit));
    }

    fn record_usage(&mut self, reported: &schema::Usage) {
        let mut usage = Usage::default();
        usage.cache_read_tokens = reported.cached_read_tokens.unwrap_or(0);
        usage.cache_write_tokens = reported.cached_write_tokens.unwrap_or(0);
        usage.output_tokens = reported.output_tokens;
        // Only the total tells whether an agent's input includes the cached part.
        let cache_read = usage.cache_read_tokens;
        let cached = cache_read.saturating_add(usage.cache_write_tokens);
        let at_most = reported.total_tokens.saturating_sub(usage.output_tokens);
        usage.input_tokens =
            (reported.input_tokens.saturating_add(cached).min(at_most)).max(reported.input_tokens);
        if self.is_copilot {
            let earlier = std::mem::replace(&mut self.previous_usage, usage.clone());
            for (count, earlier) in [
                (&mut usage.input_tokens, earlier.input_tokens),
                (&mut usage.output_tokens, earlier.output_tokens),
                (&mut usage.cache_read_tokens, earlier.cache_read_tokens),
                (&mut usage.cache_write_tokens, earlier.cache_write_tokens),
            ] {
                *count = count.saturating_sub(earlier);
            }
        }
        if usage != Usage::default() {
            self.emit(EventKind::Usage(usage));
        }
    }

    pub(crate) fn notice(&mut self, text: String) {
        self.end_message();
        self.emit(EventKind::Notice(text));
    }

    fn end_message(&mut self) {
        self.flush_possible_error();
        if std::mem::take(&mut self.in_message) {
            self.emit(EventKind::MessageEnded);
        }
    }

    /// Emits the held-back text as part of the reply: more output followed, so it was no error.
    fn flush_possible_error(&mut self) {
        if let Some(text) = self.possible_error.take() {
            self.in_message = true;
            self.emit(EventKind::TextDelta(text));
        }
    }

    fn emit(&mut self, event: EventKind) {
        self.ready.push_back(AgentOutput::Event(event.into()));
    }
}

fn checklist(plan: &Plan) -> String {
    let step = |entry: &schema::PlanEntry| {
        let is_done = entry.status == PlanEntryStatus::Completed;
        let mark = if is_done { 'x' } else { ' ' };
        format!("- [{mark}] {}", entry.content)
    };
    let steps: Vec<_> = plan.entries.iter().map(step).collect();
    format!("Plan\n{}", steps.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_progress_adds_to_a_finished_call_and_starts_no_other() {
        let mut translation = Translation::new(&ProviderId::claude());
        let output =
            serde_json::json!([{"type": "content", "content": {"type": "text", "text": "One"}}]);
        for fields in [
            serde_json::json!({"title": "ls", "status": "completed", "content": output}),
            serde_json::json!({"status": "in_progress", "rawOutput": "One, two"}),
        ] {
            let update = ToolCallUpdate::new("c", serde_json::from_value(fields).unwrap());
            translation.update(SessionUpdate::ToolCallUpdate(update));
        }
        let whole = vec![chatalog_domain::ToolContent::text("One, two")];
        let late = EventKind::late_tool_output(ToolCallId::new("c"), whole);
        let after_the_end: Vec<_> = translation.ready.into_iter().skip(2).collect();
        assert_eq!(after_the_end, [AgentOutput::Event(late.into())]);
    }

    #[test]
    fn a_refused_call_is_denied_with_its_reason_and_nobody_is_asked() {
        let mut translation = Translation::new(&ProviderId::claude());
        translation.refuse(ToolCallUpdate::new(
            "c",
            schema::ToolCallUpdateFields::default(),
        ));
        let call = ToolCallId::new("c");
        let expected = [
            EventKind::PermissionRequested(ToolRequest::new(call.clone(), "tool")),
            EventKind::permission_answered(call, Permission::Denied),
            EventKind::Notice(NO_SINGLE_PERMISSION.to_owned()),
        ];
        assert_eq!(
            translation.ready,
            expected.map(|it| AgentOutput::Event(it.into()))
        );
    }
}
