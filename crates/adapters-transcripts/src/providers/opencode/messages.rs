//! Builds a chat from OpenCode's messages and their parts.

use std::collections::HashMap;

use chatalog_domain::{
    ErrorInfo, History, Message, MessageOrigin, Problem, Timestamp, TitleSource, TurnState,
};

use super::order::in_order;
use super::parts::{self, attachment};
use super::stored::{self, Entity, Session, Stored};
use crate::build::{ChatBuilder, Facts, LineCounts, compaction_notice, without_context};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems};
use crate::providers::vocabularies::VOCABULARIES;

/// The types of parts and entries that hold no conversation.
const BOOKKEEPING: [&str; 12] = [
    "agent",
    "agent-switched",
    "file",
    "location-switched",
    "model-switched",
    "patch",
    "retry",
    "skill",
    "snapshot",
    "step-finish",
    "step-start",
    "system",
];

/// The text that OpenCode 2 puts before a subagent's task.
const SUBAGENT_INTRODUCTION: &str = "You are a subagent spawned by another session.\n";

/// The prefix of a synthetic part that holds a person's comment on a file.
const FILE_COMMENT: &str = "The user made the following comment regarding";

/// The prefixes of the default titles, which continue with a timestamp.
const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];

pub(super) struct ParsedChat {
    pub(super) facts: Facts,
    pub(super) history: History,
    /// The call that started each subagent.
    pub(super) spawns: HashMap<String, String>,
}

/// A part and its position.
type Part<'a> = (Object<'a>, &'a Position);

struct Writer<'a> {
    chat: ChatBuilder,
    facts: Facts,
    spawns: HashMap<String, String>,
    /// When the latest model call ended.
    busy_until: Option<Timestamp>,
    problems: &'a mut ReadProblems,
}

pub(super) fn read(
    mut stored: Stored,
    is_subagent: bool,
    problems: &mut ReadProblems,
) -> Result<ParsedChat, Problem> {
    let mut writer = Writer {
        chat: ChatBuilder::new(is_subagent, VOCABULARIES, &stored.spill),
        facts: facts(&stored.session),
        spawns: HashMap::new(),
        busy_until: None,
        problems,
    };
    let reverted_from = stored.session.reverted_from.clone();
    let mut last_kept = None;
    let inbox = std::mem::take(&mut stored.inbox);
    for (id, kind, message) in in_order(stored, writer.problems) {
        if reverted_from.as_ref() == Some(&id) {
            last_kept = Some(writer.chat.current());
        }
        writer.message(id, &kind, &message)?;
    }
    if let Some(turn) = last_kept {
        writer.chat.continue_from(turn);
    }
    for (kind, item) in inbox {
        writer.waiting(&kind, &item);
    }
    Ok(ParsedChat {
        facts: writer.facts,
        history: History {
            rewinds_by_removal: true,
            ..writer.chat.finish()
        },
        spawns: writer.spawns,
    })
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

impl Writer<'_> {
    fn message(
        &mut self,
        id: String,
        kind: &str,
        message: &stored::Message,
    ) -> Result<(), Problem> {
        let own = message.own.as_ref();
        for entity in own.into_iter().chain(message.parts()) {
            self.problems
                .check_memory(&entity.position.path, entity.data.len())?;
        }
        let json = message.json();
        let data = Object::leading(&json);
        let texts: Vec<_> = message
            .parts()
            .map(|it| (it.data.get(), &it.position))
            .collect();
        let mut parts: Vec<_> = texts
            .iter()
            .map(|(json, at)| (Object::leading(json), *at))
            .collect();
        // A response's parts have their own rows while it streams, and are inline afterwards.
        if let Some(own) = own.filter(|_| parts.is_empty()) {
            parts.extend(data.get("content").objects().map(|it| (it, &own.position)));
        }
        self.chat.set_time(message.created);
        // A message's own row has only settings in version 1, and has no `role` in version 2.
        let known = ["role", "text", "content", "files", "error"];
        let is_unread = parts.is_empty() && !known.iter().any(|it| data.has(it));
        let verdict = match kind {
            "user" => self.user(id, message.created, &data, &parts),
            "assistant" => self.assistant(&data, &parts),
            _ => {
                for (part, position) in &parts {
                    self.problems.add_verdict(position, part, Verdict::Unused);
                }
                self.entry(id, kind, &data)
            }
        };
        if let Some(own) = own {
            let is_message = matches!(kind, "user" | "assistant");
            let verdict = if is_message && is_unread {
                Verdict::Unused
            } else {
                verdict
            };
            self.problems.add_verdict(&own.position, &data, verdict);
        }
        Ok(())
    }

    /// Adds a queued message, which has not reached the agent and may never do so.
    fn waiting(&mut self, kind: &str, item: &Entity) {
        let json = item.data.get();
        let data = Object::leading(&json);
        let verdict = match (kind, data.text("text")) {
            ("user", Some(text)) => {
                self.chat.notice_from(MessageOrigin::User, text);
                Verdict::Used
            }
            ("synthetic", _) => Verdict::LeftOut(Rule::Queue),
            _ => Verdict::Unused,
        };
        self.problems.add_verdict(&item.position, &data, verdict);
    }

    /// Adds an entry of `session_message` that is neither a prompt nor a response.
    fn entry(&mut self, id: String, kind: &str, data: &Object<'_>) -> Verdict {
        match kind {
            "synthetic" => {
                let message = Message::new(MessageOrigin::Automation, data.str("text"));
                self.chat.offer_prompt(Some(id), message);
            }
            "shell" => {
                let output = data.text("output").or(data.object("output").text("output"));
                let (command, output) = (data.str("command"), output.unwrap_or_default());
                (self.chat).command_output(&format!("! {command}\n\n{output}"));
            }
            "compaction" if matches!(&*data.str("status"), "" | "completed") => {
                self.chat.notice(compaction_notice(&data.str("summary")));
            }
            "idle" if self.chat.is_running() => self.chat.end(match &*data.str("outcome") {
                "succeeded" => TurnState::Complete,
                "failed" => TurnState::Error,
                _ => TurnState::Cancelled,
            }),
            "idle" | "compaction" => return Verdict::LeftOut(Rule::Status),
            other => return skipped_verdict(other),
        }
        Verdict::Used
    }

    fn user(
        &mut self,
        id: String,
        at: Option<Timestamp>,
        data: &Object<'_>,
        parts: &[Part<'_>],
    ) -> Verdict {
        for diff in data.object("summary").get("diffs").objects() {
            let lines = LineCounts {
                added: diff.count("additions"),
                removed: diff.count("deletions"),
            };
            self.facts.changes.record(&id, &diff.str("file"), lines);
        }
        let inline = data.text("text").or_else(|| data.text("content"));
        let mut texts = Texts::default();
        let verdict = inline.map_or(Verdict::Used, |it| texts.add(&Object::default(), it));
        let files = data.get("files").objects();
        let mut attachments: Vec<_> = files.map(|it| attachment(&it)).collect();
        for (part, position) in parts {
            let verdict = match (&*part.str("type"), part.first_text(&["text", "prompt"])) {
                ("text" | "subtask", Some(text)) => texts.add(part, text),
                ("file", _) => {
                    attachments.push(attachment(part));
                    Verdict::Used
                }
                // A compaction's summary follows as a reply.
                ("compaction" | "text" | "subtask", _) => Verdict::Unused,
                (other, _) => skipped_verdict(other),
            };
            self.problems.add_verdict(position, part, verdict);
        }

        let mut message = Message::user(texts.typed.join("\n"));
        message.attachments = attachments;
        let is_compaction = parts.iter().any(|it| it.0.str("type") == "compaction");
        if !message.is_empty() && at < self.busy_until {
            self.chat.steer(Some(id), message);
        } else if !message.is_empty() {
            self.chat.prompt(Some(id), message);
        } else if !is_compaction && (texts.shown.is_empty() || !texts.injected.is_empty()) {
            let message = Message::new(MessageOrigin::Automation, texts.injected.join("\n"));
            self.chat.offer_prompt(Some(id), message);
        }
        (texts.shown.into_iter()).for_each(|text| self.chat.notice(text));
        verdict
    }

    fn assistant(&mut self, data: &Object<'_>, parts: &[Part<'_>]) -> Verdict {
        let usage = parts::usage(data, parts.iter().map(|(part, _)| part));
        self.busy_until = data.object("time").time("completed");
        if data.flag("summary") {
            self.compaction(data, parts);
            self.chat.usage(self.chat.current(), usage);
            return Verdict::Used;
        }

        self.chat.set_time(self.busy_until);
        self.chat.resume();
        if let Some(text) = data.first_text(&["text", "content"]) {
            self.chat.text(text);
        }
        for (part, position) in parts {
            let kind = part.str("type");
            let received = self.chat.received();
            match &*kind {
                "text" => self.chat.text(part.str("text").into_owned()),
                "reasoning" => self.chat.reasoning(part.str("text").into_owned()),
                "tool" if ["tool", "name", "state"].iter().any(|it| part.has(it)) => {
                    self.tool(part);
                }
                other => {
                    self.problems
                        .add_verdict(position, part, skipped_verdict(other));
                    continue;
                }
            }
            (self.problems).add_verdict(position, part, self.chat.verdict_since(received));
        }
        let error = data.object("error");
        let kind = error.first_text(&["name", "type"]);
        match (kind.as_deref(), &*data.str("finish")) {
            (Some("MessageAbortedError" | "aborted"), _) => self.chat.cancel(),
            (Some(kind), _) => {
                let nested = error.object("data").text("message");
                let message = nested.or(error.text("message"));
                (self.chat).fail(ErrorInfo::new(kind, message.unwrap_or_default()));
            }
            (None, "tool-calls") => {}
            (None, "") if self.busy_until.is_none() => {}
            (None, _) => self.chat.end(TurnState::Complete),
        }
        self.chat.usage(self.chat.current(), usage);
        Verdict::Used
    }

    /// Adds a response that summarizes the context. Its text is shown only if it finished.
    fn compaction(&mut self, data: &Object<'_>, parts: &[Part<'_>]) {
        let is_finished = self.busy_until.is_some() && !data.has("error");
        let mut summary = String::new();
        for (part, position) in parts {
            if is_finished && part.str("type") == "text" {
                summary.push_str(&part.str("text"));
            } else {
                self.problems.leave_out(position, Rule::Housekeeping);
            }
        }
        if is_finished {
            self.chat.notice(compaction_notice(&summary));
        }
    }

    fn tool(&mut self, part: &Object<'_>) {
        let id = part.first_text(&["callID", "id"]).unwrap_or_default();
        let name = part.first_text(&["tool", "name"]).unwrap_or_default();
        let state = part.object("state");
        let status = state.str("status");
        let details = state.object("metadata");
        (self.chat).tool_call(&id, &name, state.get("input").text_or_json());
        let child = details.first_text(&["sessionId", "sessionID"]);
        if let Some(child) = child.or_else(|| state.object("structured").text("sessionId")) {
            self.spawns.entry(child).or_insert(id.clone());
        }
        if matches!(&*status, "" | "streaming" | "pending" | "running") {
            return;
        }
        // A malformed call is recorded as a completed call of the tool `invalid`.
        let failed = status == "error"
            || name == "invalid"
            || details.integer("exit").is_some_and(|code: i64| code != 0);
        self.chat.tool_result(&id, parts::result(&state), !failed);
    }
}

/// The texts of a user message, grouped by who wrote them and who saw them.
#[derive(Default)]
struct Texts {
    typed: Vec<String>,
    /// Only the model saw these.
    injected: Vec<String>,
    /// Only the person saw these, as with a plugin's banner.
    shown: Vec<String>,
}

impl Texts {
    fn add(&mut self, part: &Object<'_>, text: String) -> Verdict {
        let words = without_context(&text, &["system-reminder"]);
        let words = words.strip_prefix(SUBAGENT_INTRODUCTION).unwrap_or(words);
        if part.flag("ignored") {
            self.shown.push(text);
        } else if words.is_empty() || part.flag("synthetic") && !words.starts_with(FILE_COMMENT) {
            self.injected.push(text);
            return Verdict::LeftOut(Rule::Injected);
        } else {
            self.typed.push(words.to_owned());
        }
        Verdict::Used
    }
}

/// The verdict on a part that is not read. A part without a type is damaged, and invalid JSON has
/// already been reported.
fn skipped_verdict(kind: &str) -> Verdict {
    match kind {
        "" => Verdict::Unused,
        kind if BOOKKEEPING.contains(&kind) => Verdict::LeftOut(Rule::Status),
        _ => Verdict::Unknown,
    }
}
