//! Builds a chat from a session's requests. A request is a turn, with its response.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{
    Attachment, ErrorInfo, History, Message, MessageOrigin, Problem, Timestamp, Tokens, TurnState,
    Usage,
};

use super::calls::{self, Calls};
use super::editor::uri_text;
use super::log::{Node, Session};
use super::reply::{Reply, markdown};
use crate::build::{ChatBuilder, ChildChat, compaction_notice};
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems, Within};
use crate::spill::Spill;

/// The kinds of response parts that show progress, buttons or the state of edits.
const STATUS_PARTS: [&str; 19] = [
    "autoModeResolution",
    "clearToPreviousToolInvocation",
    "codeblockUri",
    "command",
    "disabledClaudeHooks",
    "extensions",
    "externalEdit",
    "hook",
    "mcpServersStarting",
    "multiDiffData",
    "notebookEditGroup",
    "prepareToolInvocation",
    "progressMessage",
    "progressTask",
    "progressTaskSerialized",
    "textEditGroup",
    "treeData",
    "undoStop",
    "workspaceEdit",
];

/// The values of a request's `modelState` that do not mean completion.
mod state {
    pub(super) const PENDING: u8 = 0;
    pub(super) const CANCELLED: u8 = 2;
    pub(super) const FAILED: u8 = 3;
    pub(super) const NEEDS_INPUT: u8 = 4;
}

struct Writer<'a> {
    chat: ChatBuilder,
    children: Vec<ChildChat>,
    path: Arc<Path>,
    spill: &'a Spill,
    problems: &'a mut ReadProblems,
}

pub(super) fn read(
    session: &Session,
    path: &Path,
    spill: &Spill,
    problems: &mut ReadProblems,
) -> Result<(History, Vec<ChildChat>), Problem> {
    let mut writer = Writer {
        chat: ChatBuilder::new(false, &[], spill),
        children: Vec::new(),
        path: path.into(),
        spill,
        problems,
    };
    let fields = Object::leading(&session.fields);
    writer.chat.set_time(fields.time("creationDate"));
    let mut rewound = rewound(session);
    for _ in rewound.values().map(Vec::len).sum()..session.removed.len() {
        writer.problems.leave_out_file(path, Rule::Duplicate);
    }
    for index in 0..=session.requests.len() {
        for request in rewound.remove(&index).unwrap_or_default() {
            writer.request(request, index, true)?;
        }
        if let Some(request) = session.requests.get(index) {
            writer.request(request, index, false)?;
        }
    }
    for queued in fields.get("pendingRequests").objects() {
        let text = prompt_text(&queued.object("request"));
        writer.chat.notice_from(MessageOrigin::User, text);
    }
    let history = History {
        rewinds_by_removal: true,
        ..writer.chat.finish()
    };
    Ok((history, writer.children))
}

/// The removed requests that did not return, by the index of the request that took their place.
fn rewound(session: &Session) -> BTreeMap<usize, Vec<&Node>> {
    let mut rewound = BTreeMap::<_, Vec<_>>::new();
    if session.removed.is_empty() {
        return rewound;
    }
    let id = |request: &Node| Object::leading(&request.json()).text("requestId");
    let mut seen: HashSet<_> = session.requests.iter().map(id).collect();
    for (index, request) in &session.removed {
        if seen.insert(id(request)) {
            let index = session.requests.len().min(*index);
            rewound.entry(index).or_default().push(request);
        }
    }
    rewound
}

impl Writer<'_> {
    fn request(&mut self, request: &Node, index: usize, is_removed: bool) -> Result<(), Problem> {
        let json = request.json();
        self.problems.check_memory(&self.path, json.len())?;
        let request = Json::validated(&json).object();
        let position = Position {
            path: Arc::clone(&self.path),
            within: Within::Row(format!("request {}", index + 1)),
        };
        if !request.has("message") && !request.has("response") {
            (self.problems).add_verdict(&position, &request, Verdict::Unused);
            return Ok(());
        }
        let message = request.object("message");
        if message.get("text").str().is_none() {
            (self.problems).add_verdict(&position, &message, Verdict::Unused);
        }
        let previous = self.chat.current();
        self.chat.set_time(request.time("timestamp"));
        self.chat
            .prompt(request.text("requestId"), prompt(&request));
        self.response(&request, &position);
        self.end(&request);

        // Restoring a checkpoint only marks the later requests, until the next prompt removes them.
        let undone = request.object("shouldBeRemovedOnSend");
        let is_undone = undone.has("requestId") && !undone.has("afterUndoStop");
        if is_removed || is_undone || request.flag("isHidden") {
            self.chat.continue_from(previous);
        }
        Ok(())
    }

    fn response(&mut self, request: &Object<'_>, position: &Position) {
        let metadata = request.object("result").object("metadata");
        let mut items: Vec<_> = request.get("response").items().collect();
        if items.is_empty() && request.get("response").str().is_some() {
            items.push(request.get("response"));
        }
        let parts: Vec<_> = items.iter().map(|it| it.object()).collect();
        let mut calls = Calls::new(&parts, &metadata);
        let mut reply = Reply::default();
        for (index, (part, item)) in parts.iter().zip(items).enumerate() {
            let mut verdict = Verdict::Used;
            match &*part.str("kind") {
                "" if part.has("value") || item.str().is_some() => reply.push(&markdown(item)),
                // The tree of files that `/new` proposes.
                "" if part.has("uri") => verdict = Verdict::LeftOut(Rule::Status),
                "markdownContent" | "markdownVuln" => reply.push(&markdown(part.get("content"))),
                "inlineReference" => reply.push_reference(part),
                "thinking" => {
                    let pieces = part.get("value").items().chain([part.get("value")]);
                    let text: String = pieces.filter_map(Json::str).collect();
                    if !text.trim().is_empty() {
                        reply.flush(&mut self.chat);
                        self.chat.reasoning(text);
                    }
                }
                calls::TOOL_PART => {
                    reply.flush(&mut self.chat);
                    calls.write(index, &mut self.chat);
                }
                "textEditGroup" if calls.is_empty() => {
                    let id = format!("{}-{index}", request.str("requestId"));
                    reply.flush(&mut self.chat);
                    calls::write_edit(&id, part, &mut self.chat);
                }
                "warning"
                | "info"
                | "confirmation"
                | "elicitation"
                | "elicitationSerialized"
                | "pullRequest" => {
                    reply.flush(&mut self.chat);
                    let texts = ["title", "content", "message", "description"];
                    let texts = texts.map(|it| markdown(part.get(it)));
                    let texts: Vec<_> = texts.into_iter().filter(|it| !it.is_empty()).collect();
                    self.chat.notice(texts.join("\n\n"));
                }
                "questionCarousel" => {
                    reply.flush(&mut self.chat);
                    self.chat.notice_from(MessageOrigin::User, answers(part));
                }
                kind if STATUS_PARTS.contains(&kind) => verdict = Verdict::LeftOut(Rule::Status),
                _ => verdict = Verdict::Unknown,
            }
            self.problems.add_verdict(position, part, verdict);
        }
        calls.write_rest(&mut self.chat);
        reply.flush(&mut self.chat);
        (self.children).extend(calls.subagents(self.chat.now(), self.spill));

        let mut summaries: Vec<_> = metadata.get("summaries").objects().collect();
        if summaries.is_empty() && metadata.has("summary") {
            summaries.push(metadata.object("summary"));
        }
        for summary in summaries {
            self.chat.notice(compaction_notice(&summary.str("text")));
        }
    }

    fn end(&mut self, request: &Object<'_>) {
        let (result, state) = (request.object("result"), request.object("modelState"));
        let error = result.object("errorDetails");
        let took = result.object("timings").integer::<u32>("totalElapsed");
        let ended = request.time("timestamp").zip(took).map(|(start, took)| {
            Timestamp::from_millis(start.as_millis().saturating_add(took.into()))
        });
        self.chat.set_time(state.time("completedAt").or(ended));
        self.chat.resume();
        self.chat.usage(self.chat.current(), usage(request));
        match state.integer::<u8>("value") {
            Some(state::CANCELLED) => self.chat.cancel(),
            _ if request.flag("isCanceled") => self.chat.cancel(),
            value if value == Some(state::FAILED) || error.has("message") => {
                let kind = error.text("code").unwrap_or_else(|| "error".to_owned());
                self.chat.fail(ErrorInfo::new(kind, error.str("message")));
            }
            Some(state::PENDING | state::NEEDS_INPUT) if !request.has("result") => {}
            _ => self.chat.end(TurnState::Complete),
        }
    }
}

fn prompt_text(request: &Object<'_>) -> String {
    let plain = request.text("message");
    (plain.or_else(|| request.object("message").text("text"))).unwrap_or_default()
}

fn prompt(request: &Object<'_>) -> Message {
    let origin = if request.flag("isSystemInitiated") || !request.has("message") {
        MessageOrigin::SystemNotification
    } else {
        MessageOrigin::User
    };
    let mut message = Message::new(origin, prompt_text(request));
    let variables = request.object("variableData").get("variables").objects();
    message.attachments = variables.filter_map(|it| attachment(&it)).collect();
    message
}

/// A file or image that the person attached. What the editor adds has an id in its own namespace.
fn attachment(variable: &Object<'_>) -> Option<Attachment> {
    if variable.str("id").starts_with("vscode.") || variable.flag("automaticallyAdded") {
        return None;
    }
    let (name, value) = (variable.str("name"), variable.object("value"));
    if let Some(data) = value.text("$base64") {
        let content_type = variable.text("mimeType");
        let content_type = content_type.unwrap_or_else(|| "image/png".to_owned());
        return Some(Attachment::embedded(name, content_type, data));
    }
    let source = variable.get("references").objects().next();
    let uri = uri_text(&value).or_else(|| uri_text(&value.object("uri")));
    let uri = uri.or_else(|| uri_text(&source?.object("reference")))?;
    Some(Attachment::resource(name.trim_start_matches("file:"), uri))
}

/// What the person answered to the agent's questions, one answer to a line.
fn answers(carousel: &Object<'_>) -> String {
    let by_question = carousel.object("data");
    let answers = by_question.members().flat_map(|(_, answer)| {
        let choice = answer.object();
        let single = [
            answer,
            choice.get("selectedValue"),
            choice.get("freeformValue"),
        ];
        choice.get("selectedValues").items().chain(single)
    });
    let texts = answers.filter_map(Json::str).filter(|it| !it.is_empty());
    texts.collect::<Vec<_>>().join("\n")
}

/// The request's own counts come first: those in its result cover only the last model call.
fn usage(request: &Object<'_>) -> Usage {
    let result = request.object("result");
    let (reported, metadata) = (result.object("usage"), result.object("metadata"));
    let count = |names: &[&str]| {
        let places = [request, &reported, &metadata].into_iter();
        let mut counts = places.flat_map(|place| names.iter().map(|it| place.count(it)));
        counts.find(|it| *it > 0).unwrap_or(0)
    };
    let input = count(&["promptTokens"]);
    let output = count(&["completionTokens", "outputTokens"]);
    let chosen = request.text("modelId");
    let chosen = chosen.map(|it| it.trim_start_matches("copilot/").to_owned());
    let model = metadata.text("resolvedModel").or(chosen);
    Usage::of_call(Tokens::new([input, output, 0, 0]), model)
}
