//! From the protocol's updates to an agent's output, with each agent's quirks evened out.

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
    /// Copilot sends notices and errors as message text, and counts tokens for its whole process.
    is_copilot: bool,
    counted: Usage,
    turn: TurnId,
    calls: HashMap<ToolCallId, Call>,
    /// Whether the last thing was a piece of the answer.
    is_speaking: bool,
    message: Option<MessageId>,
    /// Text that is the turn's error if nothing follows it.
    suspect: Option<String>,
    /// Codex tells a failure by a status, which its message then explains.
    has_failed: bool,
    ready: VecDeque<AgentOutput>,
}

impl Translation {
    pub(crate) fn new(provider: &ProviderId) -> Self {
        Self {
            is_copilot: *provider == ProviderId::copilot(),
            counted: Usage::default(),
            turn: TurnId::new(""),
            calls: HashMap::new(),
            is_speaking: false,
            message: None,
            suspect: None,
            has_failed: false,
            ready: VecDeque::new(),
        }
    }

    pub(crate) fn begin(&mut self, turn: TurnId) {
        (self.turn, self.is_speaking, self.has_failed) = (turn, false, false);
        self.calls.clear();
    }

    pub(crate) fn pop(&mut self) -> Option<AgentOutput> {
        self.ready.pop_front()
    }

    pub(crate) fn update(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.say(chunk),
            SessionUpdate::AgentThoughtChunk(chunk) => {
                self.stop_speaking();
                let text = text_of(chunk.content).unwrap_or_default();
                // Gemini puts a subject in bold before a thought, even an empty one.
                let text = text
                    .strip_prefix("****\n")
                    .map(str::to_owned)
                    .unwrap_or(text);
                self.emit(EventKind::ReasoningDelta(text));
            }
            SessionUpdate::ToolCall(call) => {
                let id = ToolCallId::new(&*call.tool_call_id.0);
                self.free_id(&id, Call::has_returned);
                self.call(call.into());
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let id = ToolCallId::new(&*update.tool_call_id.0);
                if (self.calls.get(&id)).is_some_and(|it| it.is_started_anew(&update.fields)) {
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

    /// Returns the call that waits.
    pub(crate) fn permission(&mut self, update: ToolCallUpdate) -> ToolCallId {
        let request = self.waiting_call(update);
        let id = request.id.clone();
        self.ready.push_back(AgentOutput::Permission(request));
        id
    }

    /// Notes that a call was denied unasked, because it could not be allowed just once.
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
            self.count(usage);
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
            Ok(_) => match self.suspect.take() {
                Some(text) => failed("agentError", text.strip_prefix("Error: ").unwrap_or(&text)),
                None if self.has_failed => failed("agentError", "The agent reported an error."),
                None => Outcome::Complete,
            },
        };
        self.clear_suspect();
        self.ready.push_back(AgentOutput::Ended(outcome));
    }

    pub(crate) fn lose(&mut self, error: AgentError) {
        self.clear_suspect();
        self.ready.push_back(AgentOutput::Lost(error));
    }

    fn waiting_call(&mut self, update: ToolCallUpdate) -> ToolRequest {
        self.stop_speaking();
        let id = ToolCallId::new(&*update.tool_call_id.0);
        self.free_id(&id, |call| call.is_denied || call.has_returned());
        let call = self.calls.entry(id.clone()).or_default();
        call.update(update.fields.status(None), None);
        call.request(id)
    }

    /// Some models use the id of a finished call again.
    fn free_id(&mut self, id: &ToolCallId, is_over: fn(&Call) -> bool) {
        if self.calls.get(id).is_some_and(is_over) {
            self.calls.remove(id);
            self.emit(EventKind::RoundStarted);
        }
    }

    fn say(&mut self, chunk: ContentChunk) {
        let Some(text) = text_of(chunk.content) else {
            return self.notice("The agent sent media, which is not kept.".to_owned());
        };
        // A model's own text comes in smaller pieces than a whole notice.
        let notice = |label| {
            text.strip_prefix(label)
                .filter(|it: &&str| self.is_copilot && !it.is_empty())
        };
        let (info, is_error) = (notice("Info: "), notice("Error: ").is_some());
        if let Some(info) = info.filter(|_| !self.is_speaking) {
            return self.notice(info.to_owned());
        }
        self.clear_suspect();
        if is_error || self.has_failed {
            self.suspect = Some(text);
            return;
        }
        if self.message != chunk.message_id {
            self.stop_speaking();
        }
        (self.is_speaking, self.message) = (true, chunk.message_id);
        self.emit(EventKind::TextDelta(text));
    }

    fn call(&mut self, update: ToolCallUpdate) {
        self.clear_suspect();
        let id = ToolCallId::new(&*update.tool_call_id.0);
        if !self.calls.contains_key(&id) {
            self.stop_speaking();
        }
        let call = self.calls.entry(id.clone()).or_default();
        let returned = call.has_returned().then(|| call.result());
        call.update(update.fields, update.meta.as_ref());
        let success = call.success();
        // It never ran, so it ends as skipped, not as failed.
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
            self.stop_speaking();
        }
        (self.ready).extend(edits.into_iter().flatten().map(AgentOutput::Edit));
    }

    fn count(&mut self, reported: &schema::Usage) {
        let mut usage = Usage::default();
        usage.cache_read_tokens = reported.cached_read_tokens.unwrap_or(0);
        usage.cache_write_tokens = reported.cached_write_tokens.unwrap_or(0);
        usage.output_tokens = reported.output_tokens;
        // Only the total tells whether an agent's input includes the cached part.
        let cached = usage
            .cache_read_tokens
            .saturating_add(usage.cache_write_tokens);
        let at_most = reported.total_tokens.saturating_sub(usage.output_tokens);
        usage.input_tokens =
            (reported.input_tokens.saturating_add(cached).min(at_most)).max(reported.input_tokens);
        if self.is_copilot {
            let earlier = std::mem::replace(&mut self.counted, usage.clone());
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
        self.stop_speaking();
        self.emit(EventKind::Notice(text));
    }

    fn stop_speaking(&mut self) {
        self.clear_suspect();
        if std::mem::take(&mut self.is_speaking) {
            self.emit(EventKind::MessageEnded);
        }
    }

    /// Something has followed, so it was text after all.
    fn clear_suspect(&mut self) {
        if let Some(text) = self.suspect.take() {
            self.is_speaking = true;
            self.emit(EventKind::TextDelta(text));
        }
    }

    fn emit(&mut self, event: EventKind) {
        self.ready.push_back(AgentOutput::Event(event.into()));
    }
}

fn checklist(plan: &Plan) -> String {
    let step = |entry: &schema::PlanEntry| {
        let mark = if entry.status == PlanEntryStatus::Completed {
            'x'
        } else {
            ' '
        };
        format!("- [{mark}] {}", entry.content)
    };
    format!(
        "Plan\n{}",
        plan.entries.iter().map(step).collect::<Vec<_>>().join("\n")
    )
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
