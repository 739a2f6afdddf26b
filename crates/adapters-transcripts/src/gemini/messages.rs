//! Gemini's messages, as a chat.

use std::collections::HashMap;

use chatalog_domain::{
    Attachment, ErrorInfo, History, Message, MessageOrigin, ToolContent, TurnState, Usage,
};

use crate::json::{Json, Object};
use crate::lines::Verdict;
use crate::memo::digest;
use crate::session::{
    ChatBuilder, Facts, LineCounts, TurnRef, block_attachment, compaction_notice, file_attachment,
    tool_output,
};

/// The openings of parts that the harness wrote in the user's name.
const INJECTED: [&str; 3] = [
    "<session_context>",
    "<hook_context>",
    "This is the Gemini CLI. We are setting up the context",
];

/// What the harness writes in the model's name.
const FILLERS: [&str; 3] = [
    "Got it. Thanks for the context!",
    "Got it. Thanks for the additional context!",
    "Binary content received. Proceeding with analysis.",
];

/// The files that a prompt names with `@` follow this line.
const REFERENCED_FILES: &str = "--- Content from referenced files ---";

pub(super) struct Writer {
    pub(super) chat: ChatBuilder,
    pub(super) facts: Facts,
    spawns: HashMap<String, Spawn>,
}

pub(super) struct Finished {
    pub(super) facts: Facts,
    pub(super) history: History,
    /// By the subagent's id.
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
        "user" | "gemini" if !has_content && !message.has("toolCalls") => {
            Verdict::Malformed("the message has no content, and was left out")
        }
        "user" | "gemini" | "info" | "warning" | "error" => Verdict::Understood,
        _ => Verdict::Unknown,
    }
}

/// What a message and the model's copy of it have in common. The model gets no notices.
pub(super) fn gist(message: &Object<'_>) -> Option<u64> {
    let kind = message.str("type");
    let text = matches!(&*kind, "user" | "gemini").then(|| text(message.get("content")))?;
    Some(digest(&(kind, text.trim())))
}

/// Whether a message is the summary with which a compaction begins.
pub(super) fn is_summary(message: &Object<'_>) -> bool {
    message.str("type") == "user" && summary(&text(message.get("content"))).is_some()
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
        }
    }

    pub(super) fn message(&mut self, message: &Object<'_>) {
        self.chat.at(message.time("timestamp"));
        let text = text(message.get("content"));
        match &*message.str("type") {
            "user" => self.user(message, text),
            "gemini" => self.reply(message, text),
            "error" if self.chat.is_running() => self.chat.fail(ErrorInfo::new("error", text)),
            _ if self.chat.is_running() && text.starts_with("Request cancelled") => {
                self.chat.cancel();
            }
            _ => self.chat.command_output(text),
        }
    }

    /// Undoes a message that took the chat from one turn to another, or that left it in its turn.
    /// In that case the user has seen the turn, and it stays.
    pub(super) fn rewind(&mut self, (before, after): (TurnRef, TurnRef)) {
        self.chat.continue_from(before);
        if before == after && self.chat.is_running() {
            self.chat.end(TurnState::Cancelled);
        }
    }

    pub(super) fn finish(self) -> Finished {
        Finished {
            facts: self.facts,
            history: self.chat.finish(),
            spawns: self.spawns,
        }
    }

    fn user(&mut self, message: &Object<'_>, sent: String) {
        let parts = parts(message.get("content"));
        if parts.iter().any(|part| part.has("functionResponse")) {
            return parts.iter().for_each(|part| self.response(part));
        }
        if let Some(summary) = summary(&sent) {
            return self.chat.notice(compaction_notice(summary));
        }
        let shown = Some(text(message.get("displayContent"))).filter(|it| !it.is_empty());
        let mut prompt = Message::user(shown.unwrap_or(sent));
        prompt.attachments = parts.iter().filter_map(attachment).collect();
        let id = message.text("id");
        if prompt.text == "System: Please continue." {
            prompt.origin = MessageOrigin::Automation;
            self.chat.offer(id, prompt);
        } else if prompt.is_command() {
            self.chat.offer(id, prompt);
        } else if !prompt.is_empty() {
            self.chat.prompt(id, prompt);
        }
    }

    fn reply(&mut self, message: &Object<'_>, text: String) {
        let parts = parts(message.get("content"));
        let is_filler = |text: &str| !message.has("model") && FILLERS.contains(&text);
        if is_filler(&text) || parts.iter().any(|part| is_filler(&part.str("text"))) {
            return;
        }
        self.chat.resume();
        let thoughts: Vec<_> = message
            .get("thoughts")
            .objects()
            .map(|it| thought(&it))
            .collect();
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
        let (id, status) = (call.str("id"), call.str("status"));
        let input = call.get("args").text_or_json();
        self.chat.at(call.time("timestamp"));
        self.chat.tool_call(&id, &call.str("name"), input);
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
            let shown = [result, call.get("resultDisplay")].into_iter();
            content.extend(
                shown
                    .filter(|it| it.str().is_some())
                    .take(1)
                    .flat_map(tool_output),
            );
        }
        let failed = matches!(&*status, "error" | "cancelled")
            || call.str("name") == "run_shell_command" && reports_failure(&content);
        self.chat.tool_result(&id, content, !failed);

        let edit = call.object("resultDisplay");
        if let Some(file) = edit
            .first_text(&["filePath", "fileName"])
            .filter(|_| !failed)
        {
            let lines = LineCounts::of_diff(&edit.str("fileDiff"));
            self.facts.changes.record(&id, &file, lines);
        }
    }

    /// A result as it went to the model. Its call has it too, unless that line was lost.
    fn response(&mut self, part: &Object<'_>) {
        let response = part.object("functionResponse");
        let Some(id) = response.text("id") else {
            return;
        };
        if !self.chat.has_call(&id) {
            self.chat.tool_call(&id, &response.str("name"), None);
        }
        let failed = response.object("response").has("error");
        self.chat.tool_result(&id, output(part), !failed);
    }
}

/// Content is a string, one part or a list of parts.
fn parts(content: Json<'_>) -> Vec<Object<'_>> {
    let only = content.raw().starts_with('{').then(|| content.object());
    content.objects().chain(only).collect()
}

/// The text that is neither a thought nor injected.
fn text(content: Json<'_>) -> String {
    let texts = content.items().chain([content]).filter_map(|json| {
        let part = json.object();
        let text = json.str().or_else(|| part.get("text").str())?;
        let is_injected = INJECTED.iter().any(|it| text.trim_start().starts_with(it));
        (!is_injected && !part.flag("thought")).then_some(text)
    });
    let own = texts.take_while(|text| text.trim() != REFERENCED_FILES);
    own.collect()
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

/// A command that ran counts as a success, whatever its exit code.
fn reports_failure(content: &[ToolContent]) -> bool {
    let Some(ToolContent::Text { text, .. }) = content.first() else {
        return false;
    };
    let mut tail = text.lines().rev().take(6);
    let code = tail.find_map(|line| line.strip_prefix("Exit Code: ")?.parse::<i64>().ok());
    code.is_some_and(|code| code != 0)
}

fn usage(message: &Object<'_>) -> Usage {
    let (tokens, mut usage) = (message.object("tokens"), Usage::default());
    usage.input_tokens = tokens.count("input").saturating_add(tokens.count("tool"));
    usage.output_tokens = (tokens.count("output")).saturating_add(tokens.count("thoughts"));
    usage.cache_read_tokens = tokens.count("cached");
    usage.model = message.text("model");
    usage
}
