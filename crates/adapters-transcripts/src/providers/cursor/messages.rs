//! Builds a chat from the messages that were sent to the model, as the command line's databases and the
//! transcripts hold them.

use chatalog_domain::{
    Attachment, ErrorInfo, History, Message, Timestamp, ToolContent, TurnId, TurnState,
};
use twox_hash::XxHash64;

use super::prompts;
use super::vocabulary::VOCABULARY;
use crate::build::{ChatBuilder, block_attachment, tool_output};
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict, contains_prose};
use crate::spill::Spill;

/// What a transcript has in place of hidden reasoning.
const REDACTED: &str = "[REDACTED]";

/// The tools after which the agent waits for the next prompt.
const FINAL_TOOLS: [&str; 2] = ["AskQuestion", "CreatePlan"];

pub(super) struct Messages {
    pub(super) chat: ChatBuilder,
    /// The folder that the harness told the model.
    pub(super) folder: Option<String>,
    /// Whether this version marks what a person typed, so that all other text is injected.
    marks_queries: bool,
    unnamed_calls: usize,
}

impl Messages {
    pub(super) fn new(is_subagent: bool, spill: &Spill) -> Self {
        Self {
            chat: ChatBuilder::new(is_subagent, VOCABULARY, spill),
            folder: None,
            marks_queries: false,
            unnamed_calls: 0,
        }
    }

    pub(super) fn finish(self) -> History {
        History {
            rewinds_by_removal: true,
            ..self.chat.finish()
        }
    }

    pub(super) fn record(&mut self, record: &Object<'_>) -> Verdict {
        let wrapped = record.object("message").get("content");
        let content = if wrapped.is_null() {
            record.get("content")
        } else {
            wrapped
        };
        match (&*record.str("role"), &*record.str("type")) {
            ("user" | "assistant" | "tool", _) if !content.raw().starts_with(['"', '[']) => {
                Verdict::NO_CONTENT
            }
            ("system", _) => {
                self.note_folder(&content.str().unwrap_or_default());
                Verdict::LeftOut(Rule::Injected)
            }
            ("user", _) => self.user_blocks(content),
            ("assistant" | "tool", _) => self.reply_blocks(content),
            ("", "turn_ended" | "error") => self.end(record),
            _ => Verdict::Unknown,
        }
    }

    fn note_folder(&mut self, text: &str) {
        self.folder = prompts::folder(text).or(self.folder.take());
    }

    fn user_blocks(&mut self, content: Json<'_>) -> Verdict {
        let mut texts: Vec<_> = content
            .items()
            .chain([content])
            .filter_map(Json::str)
            .collect();
        let (mut attachments, mut has_unknown) = (Vec::new(), false);
        for block in content.objects() {
            if let Some(text) = block.get("text").str() {
                texts.push(text);
            } else if let Some(attachment) = block_attachment(&block) {
                attachments.push(attachment);
            } else {
                has_unknown |= contains_prose(&block);
            }
        }
        let verdict = self.user(&texts.join("\n"), attachments);
        if has_unknown {
            Verdict::UNKNOWN_PART
        } else {
            verdict
        }
    }

    pub(super) fn user(&mut self, text: &str, mut attachments: Vec<Attachment>) -> Verdict {
        let (query, time) = (prompts::query(text), prompts::time(text));
        let is_plain = !self.marks_queries && !prompts::is_context(text);
        let typed = query.or(is_plain.then_some(text.trim()));
        self.marks_queries |= query.is_some();
        self.chat.set_time(time);
        let Some(typed) = typed.filter(|it| !prompts::is_continuation(it)) else {
            self.note_folder(text);
            let text = query.unwrap_or(text);
            self.chat.inject(Some(turn_id(text, time)), text.to_owned());
            return Verdict::LeftOut(Rule::Injected);
        };
        attachments.extend(prompts::images(text));
        let mut message = Message::user(typed);
        message.attachments = attachments;
        self.chat.prompt(Some(turn_id(typed, time)), message);
        Verdict::Used
    }

    fn reply_blocks(&mut self, content: Json<'_>) -> Verdict {
        let (mut verdict, mut goes_on) = (Verdict::Used, false);
        content
            .items()
            .chain([content])
            .filter_map(Json::str)
            .for_each(|it| self.text(&it));
        for block in content.objects() {
            let kind = block.str("type");
            goes_on |= kind.starts_with("tool") && !FINAL_TOOLS.contains(&&*block.str("name"));
            match &*kind {
                "text" if block.get("text").str().is_some() => self.text(&block.str("text")),
                "reasoning" | "thinking" => {
                    let text = block.first_text(&["text", "thinking"]);
                    self.chat.reasoning(text.unwrap_or_default());
                }
                "redacted-reasoning" => {}
                "tool_use" => {
                    self.call_without_result(&block.str("name"), block.get("input").text_or_json());
                }
                "tool-call" => {
                    let input = block.get("args").text_or_json();
                    (self.chat).tool_call(&block.str("toolCallId"), &block.str("toolName"), input);
                }
                "tool-result" => {
                    let output = tool_output(block.get("result"));
                    let success = !block.flag("isError") && !reports_failure(&output);
                    self.chat
                        .tool_result(&block.str("toolCallId"), output, success);
                }
                _ if contains_prose(&block) => verdict = Verdict::UNKNOWN_PART,
                _ => {}
            }
        }
        if !goes_on {
            self.chat.end(TurnState::Complete);
        }
        verdict
    }

    /// Adds a reply's text, which can start with reasoning.
    pub(super) fn text(&mut self, text: &str) {
        let thought = text.trim_start().strip_prefix("<think>");
        let (thought, text) = thought
            .and_then(|it| it.split_once("</think>"))
            .unwrap_or(("", text));
        self.chat.reasoning(thought.trim().to_owned());
        let text = text.trim_end();
        let rest = text.strip_suffix(REDACTED);
        let text = rest
            .filter(|it| it.is_empty() || it.ends_with('\n'))
            .unwrap_or(text);
        self.chat
            .text(text.trim_start_matches(['\r', '\n']).trim_end().to_owned());
    }

    /// Adds a call of a transcript, which records neither an id nor an outcome.
    pub(super) fn call_without_result(&mut self, name: &str, input: Option<String>) {
        self.unnamed_calls += 1;
        let id = format!("call-{}", self.unnamed_calls);
        self.chat.tool_call(&id, name, input);
        self.chat.tool_result(&id, Vec::new(), true);
    }

    fn end(&mut self, record: &Object<'_>) -> Verdict {
        if self.chat.turn_count() == 0 {
            return Verdict::LeftOut(Rule::Status);
        }
        let error = record.get("error").text_or_json().unwrap_or_default();
        match &*record.str("status") {
            "success" => self.chat.end(TurnState::Complete),
            "aborted" | "cancelled" => self.chat.cancel(),
            _ if error.starts_with("User aborted") => self.chat.cancel(),
            _ => self.chat.fail(ErrorInfo::new("error", error)),
        }
        Verdict::Used
    }
}

/// Names a turn after its prompt, so that it keeps its id if earlier turns are summarized or undone. The
/// id is provisional because the editor's database may give the turn its real one.
fn turn_id(prompt: &str, time: Option<Timestamp>) -> String {
    let seed = time.map_or(0, Timestamp::as_millis).cast_unsigned();
    let hash = XxHash64::oneshot(seed, prompt.as_bytes()) >> 24;
    TurnId::provisional(hash.cast_signed()).to_string()
}

/// A result says only in words that its call failed.
fn reports_failure(output: &[ToolContent]) -> bool {
    let Some(ToolContent::Text { text, .. }) = output.first() else {
        return false;
    };
    let labels = ["Finished with exit code ", "Exit code: "];
    let code = labels.iter().find_map(|it| text.strip_prefix(it));
    text.starts_with("Error: ") || code.is_some_and(|it| !it.starts_with('0'))
}
