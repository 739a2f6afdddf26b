//! Reads a chat from the editor's database. Cursor calls a message, or a piece of a reply, a bubble.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use chatalog_domain::{
    ErrorInfo, History, Message, MessageOrigin, Problem, Timestamp, TitleSource, Tokens,
    ToolContent, TurnState, Usage, limits,
};

use super::prompts;
use super::vocabulary::VOCABULARY;
use crate::build::{ChatBuilder, Facts, TurnRef, compaction_notice, file_attachment};
use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems, Within};
use crate::providers::vscodechat::editor::uri_path;
use crate::scan::database::{bytes, each_row, snapshot, text};
use crate::spill::{Spill, Text};

pub(super) const TABLE: &str = "cursorDiskKV";

/// The range of keys with the bubbles of the chat `?1`. A semicolon sorts right after a colon.
pub(super) const BUBBLE_KEYS: &str =
    "key > 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';'";

const PROMPT: u8 = 1;
const REPLY: u8 = 2;

/// A chat's rows.
#[derive(Default)]
struct Rows {
    composer: Document,
    /// The rowid and JSON of each bubble, by its id.
    bubbles: HashMap<String, (i64, Text)>,
}

struct Writer<'a> {
    chat: ChatBuilder,
    model: Option<String>,
    path: Arc<Path>,
    id: &'a str,
    problems: &'a mut ReadProblems,
}

/// The condition that selects all the rows of the chat `?1`.
pub(super) fn own_rows() -> String {
    format!("key = 'composerData:' || ?1 OR {BUBBLE_KEYS}")
}

pub(super) fn read(
    path: &Path,
    id: &str,
    is_subagent: bool,
    spill: &Spill,
    problems: &mut ReadProblems,
) -> Result<(Facts, History), Problem> {
    let mut writer = Writer {
        chat: ChatBuilder::new(is_subagent, VOCABULARY, spill),
        model: None,
        path: path.into(),
        id,
        problems,
    };
    let rows = writer.load(spill)?;
    let composer = rows.composer.fields();
    writer.model = composer.object("modelConfig").text("modelName");
    writer.chat.set_time(composer.time("createdAt"));
    writer.conversation(&composer, rows.bubbles)?;

    let mut history = writer.chat.finish();
    history.rewinds_by_removal = true;
    // Old bubbles have no times.
    if history.last_activity <= composer.time("createdAt") && !history.is_empty() {
        history.last_activity = history.last_activity.max(composer.time("lastUpdatedAt"));
    }
    let repository = composer.get("trackedGitRepos").objects().next();
    let branches = repository
        .iter()
        .flat_map(|it| it.get("branches").objects());
    let branch = branches.max_by_key(|it| it.time("lastInteractionAt"));
    let facts = Facts {
        started_at: composer.time("createdAt"),
        title: composer.text("name").map(|it| (it, TitleSource::Agent)),
        branch: branch.and_then(|it| it.text("branchName")),
        ..Facts::default()
    };
    Ok((facts, history))
}

impl Writer<'_> {
    fn position(&self, key: String) -> Position {
        Position {
            path: Arc::clone(&self.path),
            within: Within::Row(key),
        }
    }

    fn load(&mut self, spill: &Spill) -> Result<Rows, Problem> {
        let path = Arc::clone(&self.path);
        let connection = snapshot(&path).map_err(|error| Problem::new(&*path, error))?;
        let (mut rows, mut memory) = (Rows::default(), Ok(()));
        let is_huge = format!("octet_length(value) > {}", limits::RECORD_BYTES);
        let sql = format!(
            "SELECT key, rowid AS place, {is_huge} AS is_huge, iif({is_huge}, NULL, value) AS value
             FROM {TABLE} WHERE {}",
            own_rows()
        );
        let prefix = format!("bubbleId:{}:", self.id);
        let loaded = each_row(&connection, TABLE, &sql, [self.id], |row| {
            let key = text(row, "key").unwrap_or_default();
            let value = bytes(row, "value").unwrap_or_default();
            if memory.is_ok() {
                memory = self.problems.check_memory(&path, value.len());
            }
            let position = self.position(key.clone());
            let mut report = |_, cause: &str| self.problems.damaged_record(&position, cause);
            if row.get("is_huge").unwrap_or(false) {
                report(1, "the record is over 64 MiB, and was left out");
            } else if memory.is_ok() && !value.is_empty() {
                let document = Document::new(value, report);
                if let Some(id) = key.strip_prefix(&prefix) {
                    let json = spill.offer_text(document.into_text().into());
                    let place = row.get("place").unwrap_or_default();
                    rows.bubbles.insert(id.to_owned(), (place, json));
                } else {
                    rows.composer = document;
                }
            }
        });
        if let Err(error) = loaded {
            self.problems.unreadable(&path, error);
        }
        memory.map(|()| rows)
    }

    fn conversation(
        &mut self,
        composer: &Object<'_>,
        mut bubbles: HashMap<String, (i64, Text)>,
    ) -> Result<(), Problem> {
        let headers: Vec<_> = composer
            .get("fullConversationHeadersOnly")
            .objects()
            .collect();
        let mut texts = Vec::new();
        for id in headers.iter().map(|it| it.str("bubbleId")) {
            texts.extend(bubbles.remove_entry(&*id).map(|(id, (_, json))| (id, json)));
        }
        let missing = headers.len() - texts.len();
        if texts.is_empty() {
            for inline in composer.get("conversation").items() {
                let id = inline.object().str("bubbleId").into_owned();
                bubbles.remove(&id);
                texts.push((id, Text::Kept(inline.raw().to_owned())));
            }
        }
        if missing > 0 && texts.len() < headers.len() {
            let position = self.position(format!("composerData:{}", self.id));
            let cause = format!("messages of the chat that are not in the database: {missing}");
            self.problems.damaged_record(&position, &cause);
        }
        let mut unlisted: Vec<_> = bubbles.into_iter().collect();
        unlisted.sort_by_key(|(_, (rowid, _))| *rowid);
        let mut unlisted: Vec<_> = unlisted.into_iter().map(|(id, it)| (id, it.1)).collect();
        // Without its list, as in a damaged row, a chat is read in the order in which it was written.
        if texts.is_empty() {
            texts = std::mem::take(&mut unlisted);
        }
        self.bubbles(&texts)?;
        // A chat that is still running is stored as aborted. Only a finished reply has its tokens counted.
        let is_unfinished = matches!(&*composer.str("status"), "aborted" | "generating");
        let is_counted = texts.last().is_some_and(|(_, json)| {
            Object::leading(&json.get())
                .object("tokenCount")
                .count("outputTokens")
                > 0
        });
        if is_unfinished && !is_counted && self.chat.state() == Some(TurnState::Complete) {
            self.chat.end(TurnState::InProgress);
        }
        self.rewound(&unlisted)
    }

    /// Adds the bubbles that the chat no longer lists as rewound turns. Unlisted bubbles before the
    /// first unlisted prompt are replies that were generated again, and are left out.
    fn rewound(&mut self, unlisted: &[(String, Text)]) -> Result<(), Problem> {
        let is_prompt = |(_, json): &(String, Text)| {
            Object::leading(&json.get()).integer("type") == Some(PROMPT)
        };
        let first = unlisted.iter().position(is_prompt);
        let (replaced, rewound) = unlisted.split_at(first.unwrap_or(unlisted.len()));
        for _ in replaced {
            self.problems.leave_out_file(&self.path, Rule::Duplicate);
        }
        let last = self.chat.current();
        self.chat.continue_from(TurnRef::default());
        self.bubbles(rewound)?;
        self.chat.continue_from(last);
        Ok(())
    }

    fn bubbles(&mut self, texts: &[(String, Text)]) -> Result<(), Problem> {
        for (index, (id, json)) in texts.iter().enumerate() {
            self.problems.check_memory(&self.path, json.len())?;
            let json = json.get();
            let bubble = Object::leading(&json);
            let named = bubble.object("modelInfo").text("modelName");
            self.model = named.or(self.model.take());
            let verdict = match bubble.integer("type") {
                Some(PROMPT) => {
                    let sent = || sent_at(&texts.get(index + 1)?.1);
                    self.chat.set_time(bubble.time("createdAt").or_else(sent));
                    self.prompt(id, &bubble)
                }
                Some(REPLY) => self.reply(id, &bubble),
                _ => Verdict::Unknown,
            };
            let position = self.position(format!("bubbleId:{}:{id}", self.id));
            self.problems.add_verdict(&position, &bubble, verdict);
        }
        Ok(())
    }

    fn prompt(&mut self, id: &str, bubble: &Object<'_>) -> Verdict {
        let id = Some(id.to_owned()).filter(|it| !it.is_empty());
        let context = bubble.object("context");
        let mut text = bubble.str("text").trim().to_owned();
        if bubble.flag("isSimulatedMsg") || prompts::is_continuation(&text) {
            self.chat.inject(id, text);
            return Verdict::LeftOut(Rule::Injected);
        }
        // A person can send a selection without any words.
        if text.is_empty() {
            let lists = ["selections", "terminalSelections"].map(|it| context.get(it));
            let selections = lists.iter().flat_map(|it| it.objects());
            let texts: Vec<_> = selections.map(|it| it.str("text")).collect();
            text = texts.join("\n");
        }
        let files = context.get("fileSelections").objects();
        let files = files.filter(|it| !it.flag("addedWithoutMention"));
        let files = files.filter_map(|it| uri_path(&it.object("uri")));
        let images = context.get("selectedImages").objects();
        let paths = files.chain(images.filter_map(|it| it.text("path")));
        let mut message = Message::new(MessageOrigin::User, text);
        message.attachments = paths.map(file_attachment).collect();
        self.chat.prompt(id, message);
        Verdict::Used
    }

    fn reply(&mut self, id: &str, bubble: &Object<'_>) -> Verdict {
        let received = self.chat.received();
        let ended = bubble.object("timingInfo").time("clientEndTime");
        self.chat.set_time(bubble.time("createdAt").max(ended));
        (self.chat).reasoning(bubble.object("thinking").str("text").into_owned());
        self.chat.text(bubble.str("text").trim_end().to_owned());
        let tool = bubble.object("toolFormerData");
        let is_open = tool.has("name") && !self.tool(id, &tool);
        if self.chat.received() > received && !is_open {
            self.chat.end(TurnState::Complete);
        }

        let count = bubble.object("tokenCount");
        let counts = [
            count.count("inputTokens"),
            count.count("outputTokens"),
            0,
            0,
        ];
        let model = self.model.clone().filter(|it| it != "default");
        let usage = Usage::of_call(Tokens::new(counts), model);
        self.chat.usage(self.chat.current(), usage);

        let summary = bubble.get("conversationSummary").text_or_json();
        if let Some(summary) = summary.and_then(|it| Object::leading(&it).text("summary")) {
            self.chat.notice(compaction_notice(&summary));
        }
        if bubble.has("errorDetails") {
            self.chat.fail(error(&bubble.object("errorDetails")));
        }
        if bubble.has("thinking") || bubble.has("text") {
            // An empty bubble is a placeholder, and its other members are the editor's state.
            return (self.chat.verdict_since(received)).or_left_out(Rule::Status);
        }
        self.chat.verdict_since(received)
    }

    /// Adds a call, and returns whether it has finished.
    fn tool(&mut self, bubble: &str, tool: &Object<'_>) -> bool {
        let id = tool.text("toolCallId").unwrap_or_else(|| bubble.to_owned());
        let mut inputs = ["rawArgs", "params"].into_iter();
        let input = inputs.find_map(|it| {
            let input = tool.get(it).text_or_json();
            input.filter(|it| !matches!(it.as_str(), "" | "{}"))
        });
        self.chat.tool_call(&id, &tool.str("name"), input);
        let status = tool.str("status");
        let json = tool.get("result").text_or_json().unwrap_or_default();
        if matches!(&*status, "loading" | "cancelled") || status.is_empty() && json.is_empty() {
            return false;
        }
        let error = tool.get("error").text_or_json().unwrap_or_default();
        let result = Object::leading(&json);
        let mut codes = ["exitCode", "exitCodeV2"].into_iter();
        let has_failed = status == "error"
            || tool.str("userDecision") == "rejected"
            || codes.any(|it| result.integer(it).is_some_and(|code: i64| code != 0));
        let output = (Object::leading(&error).text("clientVisibleErrorMessage"))
            .or_else(|| result.first_text(&["output", "contents", "markdown"]))
            .or_else(|| {
                [&json, &error]
                    .into_iter()
                    .find(|it| !it.is_empty())
                    .cloned()
            })
            .filter(|it| it != "{}");
        let content = Vec::from_iter(output.map(ToolContent::text));
        self.chat.tool_result(&id, content, !has_failed);
        true
    }
}

/// When the request that this reply answers was sent. Older prompts have no time of their own.
fn sent_at(reply: &Text) -> Option<Timestamp> {
    let json = reply.get();
    let timing = Object::leading(&json).object("timingInfo");
    timing.time("clientRpcSendTime")
}

fn error(details: &Object<'_>) -> ErrorInfo {
    let json = details.get("error").text_or_json().unwrap_or_default();
    let shown = Object::leading(&json).object("details");
    let texts: Vec<_> = ["title", "detail"]
        .iter()
        .filter_map(|it| shown.text(it))
        .collect();
    if texts.is_empty() {
        return ErrorInfo::new("error", details.text("message").unwrap_or(json.clone()));
    }
    ErrorInfo::new("error", texts.join("\n"))
}
