//! What Qwen Code's records mean.

use std::borrow::Cow;

use chatalog_domain::{
    ErrorInfo, Message, MessageOrigin, Timestamp, TitleSource, Tokens, TurnState,
};
use serde::{Deserialize, Serialize};

use crate::build::{ToolVocabulary, compaction_notice, tool_output, without_context};
use crate::dialect::{ChatReader, Dialect};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

/// What precedes the files that a prompt names with `@`.
const ATTACHED_FILES: &str = "\n--- Content from referenced files ---";

/// The part of a prompt's id that marks a request of the main conversation.
const MAIN_REQUEST: &str = "########";

#[derive(Default, Clone, Serialize, Deserialize)]
pub(crate) struct Records {
    /// Whether the telemetry has reported the end of a response that has no record yet.
    has_response: bool,
}

impl Dialect for Records {
    const READER_VERSION: u32 = 1;

    const TOOLS: &[ToolVocabulary] = &[ToolVocabulary {
        dialogs: &["ask_user_question"],
        answer_phrases: &["User has provided the following answers:"],
        spawning_tools: &[("agent", "prompt"), ("task", "prompt")],
        ..ToolVocabulary::EMPTY
    }];

    const READS_TAILS: bool = true;

    fn time(record: &Object<'_>) -> Option<Timestamp> {
        record.time("timestamp")
    }

    fn is_unique(record: &Object<'_>) -> bool {
        record.has("uuid")
    }

    fn record(&mut self, record: &Object<'_>, out: &mut ChatReader) -> Verdict {
        out.facts.folder = record.text("cwd").or(out.facts.folder.take());
        out.facts.note_branch(record.text("gitBranch"));
        let verdict = match &*record.str("type") {
            "user" => user(record, out),
            "assistant" => assistant(record, std::mem::take(&mut self.has_response), out),
            "tool_result" => results(record, out),
            "system" => {
                let event = record.object("systemPayload").object("uiEvent");
                self.has_response |= event.str("event.name") == "qwen-code.api_response";
                system(record, out)
            }
            _ => Verdict::Unknown,
        };
        out.remember(&record.str("uuid"));
        verdict
    }

    fn details(&mut self, details: &Object<'_>, out: &mut ChatReader) {
        out.as_child.call = details.text("toolUseId");
        out.as_child.title = details.text("description");
    }
}

fn user(record: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let (id, subtype) = (record.text("uuid"), record.str("subtype"));
    let mut has_files = false;
    let mut message = out.message(record.object("message").get("parts"), |text| {
        let (typed, files) = text
            .split_once(ATTACHED_FILES)
            .map_or((text, false), |it| (it.0, true));
        let typed = if has_files { "" } else { typed };
        has_files |= files;
        Cow::from(without_context(
            typed,
            &["system-reminder", "qwen:user-prompt-submit-context"],
        ))
    });
    message.text = record
        .object("systemPayload")
        .text("displayText")
        .unwrap_or(message.text);
    let is_typed = out.is_subagent() || matches!(&*record.str("provenance"), "" | "real_user");
    match &*subtype {
        "cron" => out
            .chat
            .offer_prompt(id, Message::new(MessageOrigin::Automation, message.text)),
        "notification" => out.chat.offer_prompt(
            id,
            Message::new(MessageOrigin::SystemNotification, message.text),
        ),
        _ if !is_typed || message.is_empty() => return out.inject(id, message.text),
        _ => out.prompt(id, message, subtype == "mid_turn_user_message"),
    }
    Verdict::Unused
}

fn assistant(record: &Object<'_>, has_response: bool, out: &mut ChatReader) -> Verdict {
    let mut has_call = false;
    out.chat.resume();
    for part in record.object("message").get("parts").objects() {
        match part.text("text") {
            Some(text) if part.flag("thought") => out.chat.reasoning(text),
            Some(text) => out.chat.text(text),
            None if part.has("functionCall") => {
                has_call = true;
                out.call(&part.object("functionCall"));
            }
            None => out.skip_part(&part),
        }
    }
    // Versions that write a provenance also keep an interrupted response, without its tokens.
    if record.has("provenance")
        && !(has_response || record.has("usageMetadata") || out.is_subagent())
    {
        out.chat.cancel();
    } else if !has_call {
        out.chat.end(TurnState::Complete);
    }
    let usage = record.object("usageMetadata");
    let input = usage.count("promptTokenCount");
    // Whether the candidates' count includes the thoughts depends on the model's vendor.
    let output = usage
        .count("totalTokenCount")
        .saturating_sub(input)
        .max(usage.count("candidatesTokenCount"));
    out.usage(
        Tokens::new([input, output, usage.count("cachedContentTokenCount"), 0]),
        record.text("model"),
    );
    Verdict::Unused
}

fn results(record: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let status = record.object("toolCallResult").str("status");
    let parts = record.object("message").get("parts").objects();
    for result in parts
        .filter(|it| it.has("functionResponse"))
        .map(|it| it.object("functionResponse"))
    {
        let response = result.object("response");
        let known = ["output", "error"]
            .iter()
            .map(|it| response.get(it))
            .find(|it| !it.is_null());
        let mut content = tool_output(known.unwrap_or(result.get("response")));
        content.extend(
            result
                .get("parts")
                .objects()
                .flat_map(|it| tool_output(it.get("inlineData"))),
        );
        out.result(
            &result.str("id"),
            content,
            !response.has("error") && !matches!(&*status, "error" | "cancelled"),
        );
    }
    Verdict::Unused
}

fn system(record: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let payload = record.object("systemPayload");
    match &*record.str("subtype") {
        "chat_compression" => out.chat.notice(compaction_notice("")),
        "slash_command" if payload.str("phase") == "invocation" => {
            out.chat.notice(payload.str("rawCommand").into_owned());
        }
        "custom_title" => {
            let source = if payload.str("titleSource") == "auto" {
                TitleSource::Agent
            } else {
                TitleSource::User
            };
            out.facts.title = payload
                .text("customTitle")
                .map(|it| (it, source))
                .or(out.facts.title.take());
        }
        "rewind" => {
            // Only a whole read can tell whether this goes back before the first record of a tail.
            out.chat.refer_back();
            out.continue_after(record.text("parentUuid").as_deref());
        }
        "turn_result" if payload.str("state") == "cancelled" => {
            out.end_running(TurnState::Cancelled);
        }
        "ui_telemetry" => {
            let event = payload.object("uiEvent");
            if event.str("event.name") == "qwen-code.api_error"
                && event.str("prompt_id").contains(MAIN_REQUEST)
                && out.chat.is_running()
            {
                match &*event.str("error_type") {
                    "APIUserAbortError" | "AbortError" => out.chat.cancel(),
                    kind => out.chat.fail(ErrorInfo::new(
                        if kind.is_empty() { "error" } else { kind },
                        event
                            .first_text(&["error_message", "error"])
                            .unwrap_or_default(),
                    )),
                }
            }
        }
        _ => {}
    }
    Verdict::LeftOut(Rule::Status)
}
