//! Adding tool calls and their results to a chat.

use chatalog_domain::{MessageOrigin, ResponsePart, ToolCall, ToolCallId, ToolContent};

use super::ChatBuilder;
use crate::build::answers;
use crate::build::content::{UNKNOWN_TOOL, running_call};
use crate::digest::digest;

impl ChatBuilder {
    pub(crate) fn has_call(&self, id: &str) -> bool {
        self.calls.contains_key(&digest(id))
    }

    /// Adds a call, unless it is already running in this turn. Some models reuse the ids of
    /// finished calls.
    pub(crate) fn tool_call(&mut self, id: &str, name: &str, input: Option<String>) {
        self.received += 1;
        self.refers_back |= self.earlier_open_calls.contains(&digest(id));
        let mut call = running_call(ToolCallId::new(id), name, input);
        let node = self.calls.get(&digest(id)).map(|(node, _)| *node);
        let in_this_turn = node.is_some() && node == self.tree.current && !id.is_empty();
        match in_this_turn.then(|| self.call(id)).flatten() {
            Some(known) if known.tool_name == UNKNOWN_TOOL => {
                std::mem::swap(known, &mut call);
                (known.status, known.content) = (call.status, call.content);
            }
            Some(known) if known.is_running() => {}
            _ => {
                let turn = self.running_turn();
                let part = turn.response_parts.len();
                turn.push_tool_call(call);
                self.calls
                    .extend(self.tree.current.map(|node| (digest(id), (node, part))));
            }
        }
    }

    /// Adds to the input of a running call, which its agent has written in pieces.
    pub(crate) fn extend_input(&mut self, id: &str, more: &str) {
        if let Some(call) = self.call(id).filter(|it| it.is_running()) {
            let input = call.tool_input.take().unwrap_or_default() + more;
            *call = running_call(ToolCallId::new(id), &call.tool_name, Some(input));
            self.received += 1;
        }
    }

    /// Completes a call in any turn. If the call already has a result, a failure and the longer
    /// output are kept.
    pub(crate) fn tool_result(&mut self, id: &str, content: Vec<ToolContent>, success: bool) {
        if !self.has_call(id) {
            self.refer_back();
            self.tool_call(id, UNKNOWN_TOOL, None);
        }
        let vocabularies = self.vocabularies;
        if let Some(call) = self.call(id) {
            call.complete(success && !call.has_failed());
            call.keep_longer_result(content);
            if let Some(answer) = answers::in_result(call, vocabularies) {
                self.dialog_answer(id, answer);
            }
        }
        self.received += 1;
        self.update_times();
    }

    /// Adds what a person answered in a call's dialog, once for each call.
    pub(crate) fn dialog_answer(&mut self, call: &str, answer: String) {
        let call = self.calls.get(&digest(call)).copied();
        if call.is_none_or(|at| self.answered_calls.insert(at)) {
            self.notice_from(MessageOrigin::User, answer);
        }
    }

    pub(crate) fn call(&mut self, id: &str) -> Option<&mut ToolCall> {
        let (node, part) = *self.calls.get(&digest(id))?;
        match self.tree.content(node).response_parts.get_mut(part)? {
            ResponsePart::ToolCall { tool_call, .. } => Some(tool_call),
            _ => None,
        }
    }
}
