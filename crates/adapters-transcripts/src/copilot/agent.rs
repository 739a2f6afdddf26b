//! The events of one Copilot agent, as a chat.

use chatalog_domain::{ErrorInfo, History, Message, MessageOrigin, TurnState, Usage};

use super::data::{message, notification, tool_result};
use crate::json::Object;
use crate::session::{ChatBuilder, TurnRef, compaction_notice};

#[derive(Default)]
pub(super) struct Agent {
    pub(super) chat: ChatBuilder,
    is_subagent: bool,
    last_call: ModelCall,
    /// Whether the coming message's reasoning has had an event of its own.
    has_reasoned: bool,
}

/// What the latest model call came to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ModelCall {
    #[default]
    Nothing,
    /// Another call will follow in the same turn.
    ToolRequests,
    /// An abort or an error after this is not the turn's.
    FinalReply,
}

impl Agent {
    pub(super) fn subagent() -> Self {
        Self {
            chat: ChatBuilder::subagent(),
            is_subagent: true,
            ..Self::default()
        }
    }

    pub(super) fn event(&mut self, kind: &str, event: &Object<'_>, data: &Object<'_>) {
        self.chat.at(event.time("timestamp"));
        match kind {
            "user.message" => self.user_message(event.text("id"), data),
            "system.notification" => self.offer(event.text("id"), notification(data)),
            // To Copilot a turn is one model call. Ours is complete until another call begins.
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
                self.tool(kind, data);
            }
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
    }

    pub(super) fn add_usage(&mut self, usage: Option<Usage>) {
        self.chat
            .usage(self.chat.current(), usage.unwrap_or_default());
    }

    /// Ends what was running. If the process was `killed`, so was a turn between two model calls.
    pub(super) fn stop(&mut self, killed: bool) {
        let awaits_call = self.last_call == ModelCall::ToolRequests;
        let was_cut = killed && awaits_call && self.chat.state() == Some(TurnState::Complete);
        if was_cut || self.chat.is_running() {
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

    /// Whether no later event but its own can change its turns.
    pub(super) fn is_at_rest(&self) -> bool {
        !self.chat.is_running() && self.last_call != ModelCall::ToolRequests
    }

    pub(super) fn awaits_message(&self) -> bool {
        self.has_reasoned
    }

    fn is_answered(&self) -> bool {
        self.last_call == ModelCall::FinalReply
    }

    fn user_message(&mut self, id: Option<String>, data: &Object<'_>) {
        let Some(message) = message(data) else {
            return;
        };
        let is_task = self.is_subagent && message.origin == MessageOrigin::Agent;
        if message.origin != MessageOrigin::User && !is_task {
            return self.offer(id, message);
        }
        self.last_call = ModelCall::Nothing;
        if data.str("delivery") == "steering" {
            self.chat.steer(id, message);
        } else {
            self.chat.prompt(id, message);
        }
    }

    /// A person can run a tool between turns, which does not reopen the last one.
    fn tool(&mut self, kind: &str, data: &Object<'_>) {
        let (call, state) = (data.str("toolCallId"), self.chat.state());
        if kind == "tool.execution_complete" {
            let (content, success) = tool_result(data);
            self.chat.tool_result(&call, content, success);
        } else {
            let input = data.get("arguments").text_or_json();
            self.chat.tool_call(&call, &data.str("toolName"), input);
        }
        if let Some(state) = state {
            self.chat.end(state);
        }
    }

    /// Between two model calls of one turn, a message from the harness starts no turn.
    fn offer(&mut self, id: Option<String>, message: Message) {
        if self.last_call == ModelCall::ToolRequests {
            self.chat.notice(message.text);
        } else {
            self.chat.offer(id, message);
        }
    }

    fn assistant_message(&mut self, data: &Object<'_>) {
        self.chat.resume();
        if !std::mem::take(&mut self.has_reasoned) {
            self.chat.reasoning(data.str("reasoningText").into_owned());
        }
        self.chat.text(data.str("content").into_owned());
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
