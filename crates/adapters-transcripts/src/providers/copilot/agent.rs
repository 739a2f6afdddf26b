//! Builds a chat from the events of one Copilot agent.

use chatalog_domain::{
    Attachment, ErrorInfo, History, Message, MessageOrigin, ToolContent, TurnState, Usage,
};

use super::assets::Assets;
use super::data::{message, notification, tool_result};
use crate::build::{ChatBuilder, TurnRef, block_attachment, compaction_notice, tool_output};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};
use crate::providers::vocabularies::VOCABULARIES;
use crate::spill::Spill;

/// The prefixes of the event types that can contain text but only report the harness's state.
const STATUS: [&str; 26] = [
    "abort",
    "assistant.intent",
    "external_tool.",
    "hook.",
    "model.",
    "permission.",
    "session.auto_mode_",
    "session.canvas.",
    "session.compaction_",
    "session.context_cleared",
    "session.custom_",
    "session.mcp_",
    "session.model_change",
    "session.schedule_",
    "session.skills_",
    "session.title_changed",
    "session.usage_",
    "session.warning",
    "session.workspace_",
    "subagent.completed",
    "subagent.configured",
    "subagent.deselected",
    "subagent.selected",
    "subagent.started",
    "tool.execution_p",
    "tool_search.",
];

#[derive(Default)]
pub(super) struct Agent {
    pub(super) chat: ChatBuilder,
    is_subagent: bool,
    last_call: ModelCall,
    /// Whether the next message's reasoning already arrived as a separate event.
    has_reasoned: bool,
    /// The latest reply of this turn.
    reply: String,
}

/// The outcome of the latest model call.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ModelCall {
    #[default]
    Nothing,
    /// Another call will follow in the same turn.
    ToolRequests,
    /// The turn is complete, and a later abort or error does not affect it.
    FinalReply,
}

impl Agent {
    pub(super) fn new(is_subagent: bool, spill: &Spill) -> Self {
        Self {
            chat: ChatBuilder::new(is_subagent, VOCABULARIES, spill),
            is_subagent,
            ..Self::default()
        }
    }

    pub(super) fn event(
        &mut self,
        event: &Object<'_>,
        data: &Object<'_>,
        assets: &mut Assets<'_>,
    ) -> Verdict {
        let kind = &*event.str("type");
        let received = self.chat.received();
        self.chat.set_time(event.time("timestamp"));
        match kind {
            "user.message" => self.user_message(event.text("id"), data, assets),
            "system.notification" => self.offer_prompt(event.text("id"), notification(data)),
            // Copilot's "turn" is one model call. Our turn counts as complete until the next call
            // begins.
            "assistant.turn_start" => {
                self.last_call = ModelCall::Nothing;
                self.chat.resume();
            }
            "subagent.completed" if data.flag("cancelled") => self.chat.cancel(),
            "assistant.turn_end" | "subagent.completed" if self.chat.is_running() => {
                self.chat.end(TurnState::Complete);
            }
            "assistant.reasoning" if !self.is_answered() => {
                self.has_reasoned = true;
                self.chat.reasoning(data.str("content").into_owned());
            }
            "assistant.message" => self.assistant_message(data),
            "tool.user_requested" | "tool.execution_start" | "tool.execution_complete" => {
                self.tool(kind, data, assets);
            }
            "permission.completed" => {
                if let Some(words) = data.object("result").text("feedback") {
                    self.chat.dialog_answer(&data.str("toolCallId"), words);
                }
            }
            "session.task_complete" => self.summary(data),
            "session.handoff" => self.chat.notice(data.str("summary").into_owned()),
            "abort" if !self.is_answered() => self.chat.cancel(),
            "subagent.failed" => {
                (self.chat).fail(ErrorInfo::new("subagentFailed", data.str("error")));
            }
            "session.error" => self.error(data),
            "session.compaction_complete" if data.bool("success") != Some(false) => {
                self.chat
                    .notice(compaction_notice(&data.str("summaryContent")));
            }
            _ => {}
        }
        let verdict = self.chat.verdict_since(received);
        match kind {
            "user.message" | "system.message" | "skill.invoked" => {
                verdict.or_left_out(Rule::Injected)
            }
            "assistant.message" if data.get("content").raw().starts_with(['[', '{']) => {
                Verdict::UNKNOWN_PART
            }
            "assistant.reasoning" | "session.task_complete" => verdict.or_left_out(Rule::Duplicate),
            _ if kind.ends_with("_delta") => verdict.or_left_out(Rule::Duplicate),
            _ if STATUS.iter().any(|it| kind.starts_with(it)) => verdict.or_left_out(Rule::Status),
            _ => verdict,
        }
    }

    pub(super) fn add_usage(&mut self, usage: Option<Usage>) {
        self.chat
            .usage(self.chat.current(), usage.unwrap_or_default());
    }

    /// Cancels a running turn. If the process was `killed`, also cancels a turn that was between
    /// two model calls.
    pub(super) fn stop(&mut self, killed: bool) {
        let awaits_call = self.last_call == ModelCall::ToolRequests;
        let was_interrupted =
            killed && awaits_call && self.chat.state() == Some(TurnState::Complete);
        if was_interrupted || self.chat.is_running() {
            self.chat.end(TurnState::Cancelled);
        }
        if awaits_call {
            self.last_call = ModelCall::Nothing;
        }
    }

    pub(super) fn finish(self) -> History {
        History {
            rewinds_by_removal: true,
            ..self.chat.finish()
        }
    }

    /// Whether the agent has no turn in progress, so that a later shutdown or resume cannot change
    /// its turns.
    pub(super) fn is_idle(&self) -> bool {
        !self.chat.is_running() && self.last_call != ModelCall::ToolRequests
    }

    pub(super) fn awaits_message(&self) -> bool {
        self.has_reasoned
    }

    fn is_answered(&self) -> bool {
        self.last_call == ModelCall::FinalReply
    }

    fn user_message(&mut self, id: Option<String>, data: &Object<'_>, assets: &mut Assets<'_>) {
        let Some(mut message) = message(data) else {
            return;
        };
        let attach = |it: Object<'_>| match assets.named_by(&it) {
            Some((content_type, data)) => {
                let label = it.text("displayName").unwrap_or(content_type.clone());
                Some(Attachment::embedded(label, content_type, data))
            }
            None => block_attachment(&it),
        };
        let attachments = data.get("attachments").objects();
        message.attachments = attachments.filter_map(attach).collect();
        self.reply.clear();
        let is_task = self.is_subagent && message.origin == MessageOrigin::Agent;
        if message.origin != MessageOrigin::User && !is_task {
            return self.offer_prompt(id, message);
        }
        self.last_call = ModelCall::Nothing;
        if data.str("delivery") == "steering" {
            self.chat.steer(id, message);
        } else {
            self.chat.prompt(id, message);
        }
    }

    /// Adds a tool event and keeps the turn's state, because a person can run a tool between turns.
    fn tool(&mut self, kind: &str, data: &Object<'_>, assets: &mut Assets<'_>) {
        let call = data.str("toolCallId");
        let state = self.chat.state();
        if kind == "tool.execution_complete" {
            let (mut content, success) = tool_result(data);
            for binary in data.object("result").get("binaryResultsForLlm").items() {
                match assets.named_by(&binary.object()) {
                    Some((kind, data)) => content.push(ToolContent::embedded(kind, data)),
                    None if binary.object().has("data") => content.extend(tool_output(binary)),
                    None => {}
                }
            }
            self.chat.tool_result(&call, content, success);
        } else {
            let input = data.get("arguments").text_or_json();
            self.chat.tool_call(&call, &data.str("toolName"), input);
            if data.str("toolName") == "task_complete" {
                self.summary(&data.object("arguments"));
            }
        }
        if let Some(state) = state {
            self.chat.end(state);
        }
    }

    /// Adds a task's closing summary, unless the reply contains it. In autopilot it can be the
    /// agent's only answer.
    fn summary(&mut self, task: &Object<'_>) {
        let summary = task.str("summary");
        let state = self.chat.state();
        if self.reply.is_empty() && self.chat.is_continued() {
            self.chat.refer_back();
        }
        if !self.reply.contains(summary.trim()) {
            self.reply = summary.into_owned();
            self.chat.text(self.reply.clone());
            self.chat.end(state.unwrap_or(TurnState::Complete));
        }
    }

    /// Between two model calls of one turn, a message from the harness starts no turn.
    fn offer_prompt(&mut self, id: Option<String>, message: Message) {
        match (self.last_call, message.origin) {
            (ModelCall::ToolRequests, MessageOrigin::Agent) => {
                self.chat.notice_from(message.origin, message.text);
            }
            (ModelCall::ToolRequests, _) => self.chat.notice(message.text),
            _ => self.chat.offer_prompt(id, message),
        }
    }

    fn assistant_message(&mut self, data: &Object<'_>) {
        self.chat.resume();
        if !std::mem::take(&mut self.has_reasoned) {
            self.chat.reasoning(data.str("reasoningText").into_owned());
        }
        if let Some(content) = data.text("content") {
            self.reply.clone_from(&content);
            self.chat.text(content);
        }
        self.last_call = ModelCall::Nothing;
        for request in data.get("toolRequests").objects() {
            self.last_call = ModelCall::ToolRequests;
            let input = request.get("arguments").text_or_json();
            (self.chat).tool_call(&request.str("toolCallId"), &request.str("name"), input);
        }
        if self.last_call == ModelCall::Nothing && !data.str("content").is_empty() {
            self.last_call = ModelCall::FinalReply;
            self.chat.end(TurnState::Complete);
        }
    }

    fn error(&mut self, data: &Object<'_>) {
        let message = data.str("message").into_owned();
        if self.is_answered() || self.chat.current() == TurnRef::default() {
            self.chat.notice(message);
        } else {
            self.chat
                .fail(ErrorInfo::new(data.str("errorType"), message));
        }
    }
}
