//! `OpenCode`'s messages and their parts, as a chat.

use std::collections::HashMap;

use chatalog_domain::{
    Attachment, ErrorInfo, History, Message, MessageOrigin, Timestamp, TitleSource, ToolContent,
    TurnState, Usage,
};

use super::stored::{self, Session, Stored};
use crate::document::Document;
use crate::json::Object;
use crate::losses::Losses;
use crate::session::{
    ChatBuilder, Facts, LineCounts, compaction_notice, file_attachment, tool_output,
};

/// The types of parts and entries that hold no conversation.
const BOOKKEEPING: [&str; 9] = [
    "agent",
    "agent-switched",
    "model-switched",
    "patch",
    "retry",
    "snapshot",
    "step-finish",
    "step-start",
    "system",
];

/// The titles that a session has until it is named.
const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];

pub(super) struct Finished {
    pub(super) facts: Facts,
    pub(super) history: History,
    /// The call that started each subagent.
    pub(super) spawns: HashMap<String, String>,
}

struct Writer<'a> {
    chat: ChatBuilder,
    facts: Facts,
    spawns: HashMap<String, String>,
    /// When the latest model call ended.
    busy_until: Option<Timestamp>,
    losses: &'a mut Losses,
}

pub(super) fn read(stored: Stored, is_subagent: bool, losses: &mut Losses) -> Finished {
    let mut writer = Writer {
        chat: ChatBuilder::new(is_subagent),
        facts: facts(&stored.session),
        spawns: HashMap::new(),
        busy_until: None,
        losses,
    };
    let reverted_from = stored.session.reverted_from.clone();
    let mut last_kept = None;
    for (id, kind, message) in in_order(stored) {
        if reverted_from.as_ref() == Some(&id) {
            last_kept = Some(writer.chat.current());
        }
        writer.message(id, &kind, &message);
    }
    if let Some(turn) = last_kept {
        writer.chat.continue_from(turn);
    }
    Finished {
        facts: writer.facts,
        history: History {
            rewinds_by_removal: true,
            ..writer.chat.finish()
        },
        spawns: writer.spawns,
    }
}

fn facts(session: &Session) -> Facts {
    let is_placeholder = |title: &String| {
        let mut times = PLACEHOLDER_TITLES
            .iter()
            .filter_map(|it| title.strip_prefix(it));
        times.any(|time| time.parse::<Timestamp>().is_ok())
    };
    let title = session.title.clone().filter(|it| !is_placeholder(it));
    Facts {
        started_at: session.created,
        title: title.map(|title| (title, TitleSource::Agent)),
        folder: session.directory.clone(),
        archived: Some(session.is_archived),
        ..Facts::default()
    }
}

/// Each message with its id and type. Some versions write a turn to both tables, so the newer
/// table counts from its first prompt that is later than all of the older one.
fn in_order(stored: Stored) -> Vec<(String, String, stored::Message)> {
    let latest = stored.messages.values().filter_map(|it| it.created).max();
    let mut entries = stored.entries;
    if !stored.messages.is_empty() {
        let is_new = |(id, kind, entry): &(String, String, stored::Message)| {
            kind == "user" && entry.created > latest && !stored.messages.contains_key(id)
        };
        entries.drain(..entries.iter().position(is_new).unwrap_or(entries.len()));
    }
    let typed = |(id, message)| (id, role(&message), message);
    let mut messages: Vec<_> = stored.messages.into_iter().map(typed).collect();
    // One whose time is lost stays behind the one whose id precedes its own.
    let mut previous = None;
    for (.., message) in &mut messages {
        previous = message.created.or(previous);
        message.created = previous;
    }
    messages.sort_by_key(|(.., message)| message.created);
    messages.extend(entries);
    messages
}

/// If a message is damaged, its parts tell whose it is.
fn role(message: &stored::Message) -> String {
    message.data.fields().text("role").unwrap_or_else(|| {
        let is_answer = |part: &Document| {
            let kind = part.fields().str("type");
            matches!(&*kind, "step-start" | "step-finish" | "tool" | "reasoning")
        };
        let is_answer = message.parts.values().any(is_answer);
        if is_answer { "assistant" } else { "user" }.to_owned()
    })
}

impl Writer<'_> {
    fn message(&mut self, id: String, kind: &str, message: &stored::Message) {
        let data = message.data.fields();
        let parts = message.parts.values().map(Document::fields);
        let parts: Vec<_> = parts.chain(data.get("content").objects()).collect();
        self.chat.at(message.created);
        match kind {
            "user" => self.user(id, message.created, &data, &parts),
            "assistant" => self.assistant(&data, &parts),
            "synthetic" => {
                let message = Message::new(MessageOrigin::Automation, data.str("text"));
                self.chat.offer(Some(id), message);
            }
            "shell" => {
                let (command, output) = (data.str("command"), data.str("output"));
                self.chat.notice(format!("! {command}\n\n{output}"));
            }
            "compaction" => self.chat.notice(compaction_notice(&data.str("summary"))),
            other => self.pass_over(other),
        }
    }

    fn user(&mut self, id: String, at: Option<Timestamp>, data: &Object<'_>, parts: &[Object<'_>]) {
        for diff in data.object("summary").get("diffs").objects() {
            let lines = LineCounts {
                added: diff.count("additions"),
                removed: diff.count("deletions"),
            };
            self.facts.changes.record(&id, &diff.str("file"), lines);
        }
        let (mut typed, mut injected) = (Vec::from_iter(data.text("text")), Vec::new());
        let mut attachments: Vec<_> = data
            .get("files")
            .objects()
            .map(|it| attachment(&it))
            .collect();
        for part in parts {
            match &*part.str("type") {
                "text" if part.flag("synthetic") => injected.extend(part.text("text")),
                "text" => typed.extend(part.text("text")),
                "subtask" => typed.extend(part.text("prompt")),
                "file" => attachments.push(attachment(part)),
                // The summary follows as a reply.
                "compaction" => return,
                other => self.pass_over(other),
            }
        }

        let mut message = Message::user(typed.join("\n"));
        message.attachments = attachments;
        if message.is_empty() {
            let message = Message::new(MessageOrigin::Automation, injected.join("\n"));
            self.chat.offer(Some(id), message);
        } else if at < self.busy_until {
            self.chat.steer(Some(id), message);
        } else {
            self.chat.prompt(Some(id), message);
        }
    }

    fn assistant(&mut self, data: &Object<'_>, parts: &[Object<'_>]) {
        self.busy_until = data.object("time").time("completed");
        if data.flag("summary") {
            if self.busy_until.is_some() && !data.has("error") {
                let texts = parts.iter().filter(|part| part.str("type") == "text");
                let summary: String = texts.map(|part| part.str("text")).collect();
                self.chat.notice(compaction_notice(&summary));
            }
            return self.chat.usage(self.chat.current(), usage(data));
        }

        self.chat.at(self.busy_until);
        self.chat.resume();
        for part in parts {
            match &*part.str("type") {
                "text" => self.chat.text(part.str("text").into_owned()),
                "reasoning" => self.chat.reasoning(part.str("text").into_owned()),
                "tool" => self.tool(part),
                other => self.pass_over(other),
            }
        }
        let error = data.object("error");
        let kind = error.first_text(&["name", "type"]);
        match (kind.as_deref(), &*data.str("finish")) {
            (Some("MessageAbortedError"), _) => self.chat.cancel(),
            (Some(kind), _) => {
                let message = error
                    .object("data")
                    .text("message")
                    .or(error.text("message"));
                (self.chat).fail(ErrorInfo::new(kind, message.unwrap_or_default()));
            }
            (None, "tool-calls") => {}
            (None, "") if self.busy_until.is_none() => {}
            (None, _) => self.chat.end(TurnState::Complete),
        }
        self.chat.usage(self.chat.current(), usage(data));
    }

    fn tool(&mut self, part: &Object<'_>) {
        let id = part.first_text(&["callID", "id"]).unwrap_or_default();
        let name = part.first_text(&["tool", "name"]).unwrap_or_default();
        let state = part.object("state");
        let (status, details) = (state.str("status"), state.object("metadata"));
        (self.chat).tool_call(&id, &name, state.get("input").text_or_json());
        let child = details.text("sessionId");
        if let Some(child) = child.or_else(|| state.object("structured").text("sessionId")) {
            self.spawns.entry(child).or_insert(id.clone());
        }
        if matches!(&*status, "" | "pending" | "running") {
            return;
        }

        let error = state.get("error");
        let error = Some(error.object().get("message"))
            .filter(|it| !it.is_null())
            .unwrap_or(error);
        let outputs = [state.get("output"), state.get("content"), error];
        let mut content: Vec<_> = outputs.into_iter().flat_map(tool_output).collect();
        for file in state.get("attachments").objects() {
            if let Attachment::EmbeddedResource {
                data, content_type, ..
            } = attachment(&file)
            {
                content.push(ToolContent::embedded(content_type, data));
            }
        }
        // A malformed call is recorded as a completed one of the tool `invalid`.
        let failed = status == "error"
            || name == "invalid"
            || details.integer("exit").is_some_and(|code: i64| code != 0);
        self.chat.tool_result(&id, content, !failed);
    }

    /// A part without a type is damaged, and has been reported.
    fn pass_over(&mut self, kind: &str) {
        if !kind.is_empty() && !BOOKKEEPING.contains(&kind) {
            self.losses.unknown_record();
        }
    }
}

fn attachment(file: &Object<'_>) -> Attachment {
    file_attachment(file.first_text(&["url", "uri"]).unwrap_or_default())
}

fn usage(message: &Object<'_>) -> Usage {
    let (tokens, mut usage) = (message.object("tokens"), Usage::default());
    usage.cache_read_tokens = tokens.object("cache").count("read");
    usage.cache_write_tokens = tokens.object("cache").count("write");
    usage.input_tokens = (tokens.count("input"))
        .saturating_add(usage.cache_read_tokens)
        .saturating_add(usage.cache_write_tokens);
    // Only the total tells whether this version's output includes the reasoning.
    usage.output_tokens = tokens.count("output");
    if tokens.count("total") != usage.input_tokens.saturating_add(usage.output_tokens) {
        usage.output_tokens = (usage.output_tokens).saturating_add(tokens.count("reasoning"));
    }
    usage.model = (message.text("modelID")).or_else(|| message.object("model").text("id"));
    usage
}
