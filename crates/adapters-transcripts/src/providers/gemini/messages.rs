//! Builds a chat from Gemini's messages.

use std::collections::HashMap;

use chatalog_domain::{Attachment, ErrorInfo, History, Message, ToolContent, TurnState, Usage};

use super::content::{self, Input, parts, text};
use crate::build::{
    ChatBuilder, Facts, LineCounts, TurnRef, block_attachment, compaction_notice, file_attachment,
    tool_output,
};
use crate::digest::digest;
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict, contains_prose};

/// Placeholder replies that the harness writes on the model's behalf.
const PLACEHOLDERS: [&str; 4] = [
    "Got it. Thanks for the context!",
    "Got it. Thanks for the additional context!",
    "Binary content received. Proceeding with analysis.",
    "[The previous response was interrupted before it completed.]",
];

pub(super) struct Writer {
    pub(super) chat: ChatBuilder,
    pub(super) facts: Facts,
    spawns: HashMap<String, Spawn>,
    /// The id of the latest call of each tool.
    latest_calls: HashMap<String, String>,
}

pub(super) struct ParsedChat {
    pub(super) facts: Facts,
    pub(super) history: History,
    /// The call that started each subagent, by the subagent's id.
    pub(super) spawns: HashMap<String, Spawn>,
}

pub(super) struct Spawn {
    pub(super) call: String,
    pub(super) agent_name: Option<String>,
}

/// Whether [`Writer::message`] can use a record.
pub(super) fn verdict(message: &Object<'_>) -> Verdict {
    let has_content = message.get("content").raw().starts_with(['"', '[', '{']);
    match &*message.str("type") {
        "user" | "gemini" if !has_content && !message.has("toolCalls") => Verdict::NO_CONTENT,
        "user" | "gemini" | "info" | "warning" | "error" => Verdict::Used,
        _ => Verdict::Unknown,
    }
}

/// A digest that is equal for a message and the model's copy of it. `None` for notices, which the
/// model never gets.
pub(super) fn content_digest(message: &Object<'_>) -> Option<u64> {
    let kind = message.str("type");
    let text = matches!(&*kind, "user" | "gemini").then(|| text(message, "content"))?;
    Some(digest(&(kind, text.trim())))
}

/// Whether a message is the summary that starts a compaction.
pub(super) fn is_summary(message: &Object<'_>) -> bool {
    message.str("type") == "user" && summary(&text(message, "content")).is_some()
}

fn summary(text: &str) -> Option<&str> {
    let is_closed = text.trim_end().ends_with("</state_snapshot>");
    text.get(is_closed.then(|| text.find("<state_snapshot>"))??..)
}

impl Writer {
    pub(super) fn new(chat: ChatBuilder, facts: Facts) -> Self {
        Self {
            chat,
            facts,
            spawns: HashMap::new(),
            latest_calls: HashMap::new(),
        }
    }

    pub(super) fn message(&mut self, message: &Object<'_>) -> Verdict {
        self.chat.set_time(message.time("timestamp"));
        let text = text(message, "content");
        let received = self.chat.received();
        match &*message.str("type") {
            "user" => self.user(message, &text),
            "gemini" => self.reply(message, text),
            "error" if self.chat.is_running() => self.chat.fail(ErrorInfo::new("error", text)),
            _ if self.chat.is_running() && text.starts_with("Request cancelled") => {
                self.chat.cancel();
                return Verdict::LeftOut(Rule::Status);
            }
            _ => self.chat.command_output(&text),
        }
        let known = [
            "text",
            "functionCall",
            "functionResponse",
            "inlineData",
            "fileData",
        ];
        let is_unknown = |part: &Object<'_>| !known.iter().any(|it| part.has(it));
        let parts = parts(message.get("content"));
        if parts.iter().any(|it| is_unknown(it) && contains_prose(it)) {
            return Verdict::UNKNOWN_PART;
        }
        (self.chat.verdict_since(received)).or_left_out(Rule::Injected)
    }

    /// Undoes a message, given the current turn `before` and `after` it. If the message started no
    /// turn, the turn is kept because the user has seen it, and is cancelled if it was running.
    pub(super) fn rewind(&mut self, (before, after): (TurnRef, TurnRef)) {
        self.chat.continue_from(before);
        if before == after && self.chat.is_running() {
            self.chat.end(TurnState::Cancelled);
        }
    }

    pub(super) fn finish(self) -> ParsedChat {
        ParsedChat {
            facts: self.facts,
            history: self.chat.finish(),
            spawns: self.spawns,
        }
    }

    fn user(&mut self, message: &Object<'_>, sent: &str) {
        let parts = parts(message.get("content"));
        let id = message.text("id");
        for part in &parts {
            self.response(part);
        }
        let is_result = parts.iter().any(|part| part.has("functionResponse"));
        if let Some(summary) = summary(sent) {
            return self.chat.notice(compaction_notice(summary));
        }
        let shown = text(message, "displayContent");
        match content::classify(if shown.is_empty() { sent } else { &shown }) {
            Input::Steering(words) => self.chat.steer(id, Message::user(words)),
            Input::Automatic(origin) => self.chat.offer_prompt(id, Message::new(origin, sent)),
            Input::Shell(command, output) => {
                (self.chat).command_output(&format!("! {command}\n\n{output}"));
            }
            Input::ToolResult(tool, result) => {
                if let Some(call) = self.latest_calls.get(tool) {
                    (self.chat).tool_result(call, vec![ToolContent::text(result)], true);
                } else {
                    self.chat.refer_back();
                    self.chat.notice(sent.to_owned());
                }
            }
            // Text that accompanies a tool result is part of the result, or comes from the harness.
            Input::Prompt(text) if is_result => self.chat.notice(text.to_owned()),
            Input::Prompt(text) => {
                let mut prompt = Message::user(text);
                prompt.attachments = parts.iter().filter_map(attachment).collect();
                if prompt.is_command() {
                    self.chat.offer_prompt(id, prompt);
                } else if !prompt.is_empty() {
                    self.chat.prompt(id, prompt);
                }
            }
        }
    }

    fn reply(&mut self, message: &Object<'_>, text: String) {
        let parts = parts(message.get("content"));
        let is_placeholder = |text: &str| !message.has("model") && PLACEHOLDERS.contains(&text);
        if is_placeholder(&text) || parts.iter().any(|part| is_placeholder(&part.str("text"))) {
            return;
        }
        self.chat.resume();
        let thoughts = message.get("thoughts").objects();
        let thoughts: Vec<_> = thoughts.map(|it| thought(&it)).collect();
        self.chat.reasoning(thoughts.join("\n\n"));
        self.chat.text(text);

        let mut calls: Vec<_> = message.get("toolCalls").objects().collect();
        if calls.is_empty() {
            let requests = parts.iter().filter(|part| part.has("functionCall"));
            calls.extend(requests.map(|part| part.object("functionCall")));
        }
        for call in &calls {
            self.call(call);
        }
        // A subagent ends its turn with a call.
        let is_last = |it: &Object<'_>| it.str("name") == "complete_task" && it.has("result");
        if calls.is_empty() || calls.iter().any(is_last) {
            self.chat.end(TurnState::Complete);
        }
        self.chat.usage(self.chat.current(), usage(message));
    }

    fn call(&mut self, call: &Object<'_>) {
        let id = call.str("id");
        let status = call.str("status");
        let input = call.get("args").text_or_json();
        self.chat.set_time(call.time("timestamp"));
        self.chat.tool_call(&id, &call.str("name"), input);
        (self.latest_calls).insert(call.str("name").into_owned(), id.to_string());
        if let Some(agent) = call.text("agentId") {
            let agent_name = call.object("args").text("agent_name");
            let call = id.to_string();
            self.spawns.insert(agent, Spawn { call, agent_name });
        }
        if !call.has("result") && !matches!(&*status, "success" | "error" | "cancelled") {
            return;
        }

        let result = call.get("result");
        let mut content: Vec<_> = parts(result).iter().flat_map(output).collect();
        if content.is_empty() {
            let mut shown = [result, call.get("resultDisplay")].into_iter();
            let text = shown.find(|it| it.str().is_some());
            content = text.map(tool_output).unwrap_or_default();
        }
        let failed = matches!(&*status, "error" | "cancelled")
            || call.str("name") == "run_shell_command" && reports_failure(&content);
        self.chat.tool_result(&id, content, !failed);

        let edit = call.object("resultDisplay");
        if !failed && let Some(file) = edit.first_text(&["filePath", "fileName"]) {
            let lines = LineCounts::of_diff(&edit.str("fileDiff"));
            self.facts.changes.record(&id, &file, lines);
        }
    }

    /// Adds a tool result as it was sent to the model. The call's record has the result too, unless
    /// that line was lost.
    fn response(&mut self, part: &Object<'_>) {
        let response = part.object("functionResponse");
        let Some(id) = response.text("id") else {
            return;
        };
        if !self.chat.has_call(&id) {
            self.chat.refer_back();
            self.chat.tool_call(&id, &response.str("name"), None);
        }
        let failed = response.object("response").has("error");
        self.chat.tool_result(&id, output(part), !failed);
    }
}

fn attachment(part: &Object<'_>) -> Option<Attachment> {
    let linked = || part.object("fileData").text("fileUri").map(file_attachment);
    block_attachment(&part.object("inlineData")).or_else(linked)
}

fn thought(thought: &Object<'_>) -> String {
    let description = thought.str("description");
    match thought.text("subject") {
        Some(subject) => format!("**{subject}**\n{description}"),
        None => description.into_owned(),
    }
}

fn output(part: &Object<'_>) -> Vec<ToolContent> {
    let response = part.object("functionResponse").get("response");
    let fields = response.object();
    let forms = [
        fields.get("output"),
        fields.get("error"),
        response,
        part.get("inlineData"),
        part.get("text"),
    ];
    let found = forms.into_iter().find(|it| !it.is_null());
    found.map(tool_output).unwrap_or_default()
}

/// Gemini reports success for any command that ran, so the exit code is read from the output.
fn reports_failure(content: &[ToolContent]) -> bool {
    let Some(ToolContent::Text { text, .. }) = content.first() else {
        return false;
    };
    let mut tail = text.lines().rev().take(6);
    let code = tail.find_map(|line| line.strip_prefix("Exit Code: ")?.parse::<i64>().ok());
    code.is_some_and(|code| code != 0)
}

fn usage(message: &Object<'_>) -> Usage {
    let tokens = message.object("tokens");
    let mut usage = Usage::default();
    usage.input_tokens = tokens.count("input").saturating_add(tokens.count("tool"));
    usage.output_tokens = (tokens.count("output")).saturating_add(tokens.count("thoughts"));
    usage.cache_read_tokens = tokens.count("cached");
    usage.model = message.text("model");
    usage
}
