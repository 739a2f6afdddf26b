//! The records of Kimi Code.

use chatalog_domain::{ErrorInfo, Message, MessageOrigin, Timestamp, TurnState};

use crate::build::{between_tags, compaction_notice, tool_output};
use crate::dialect::{ChatReader, tokens_with_cache};
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

/// The families of record types that hold no conversation, apart from those that [`record`] names.
#[rustfmt::skip]
const BOOKKEEPING: [&str; 29] = [
    "config", "context", "cron", "file_history", "forked", "full_compaction", "goal", "interaction", "llm", "mcp",
    "metadata", "micro_compaction", "permission", "plan", "plan_mode", "plugin", "profile", "prompt", "runtime",
    "skill", "subagent", "swarm_mode", "task", "todo", "token_counting", "tools", "tower", "tower_mode", "turn",
];

/// The `agent.*` records repeat the others, and are written out of order.
pub(super) fn time(record: &Object<'_>) -> Option<Timestamp> {
    record
        .time("time")
        .filter(|_| !record.str("type").starts_with("agent."))
}

pub(super) fn record(
    record: &Object<'_>,
    model: &mut Option<String>,
    out: &mut ChatReader,
) -> Verdict {
    let kind = record.str("type");
    match &*kind {
        "turn.prompt" | "turn.steer" => return prompt(record, kind == "turn.steer", out),
        "context.append_loop_event" => return loop_event(&record.object("event"), out),
        "context.append_message" => return message(&record.object("message"), out),
        "context.apply_compaction" => {
            let summary = record.first_text(&["summary", "contextSummary"]);
            let summary = summary.unwrap_or_else(|| {
                out.whole_message(record.object("summary").get("content"))
                    .text
            });
            out.chat.notice(compaction_notice(&summary));
            return Verdict::Used;
        }
        "context.undo" => {
            out.chat.refer_back();
            let kept = out
                .undo_points
                .len()
                .saturating_sub(record.integer("count").unwrap_or(0));
            if let Some(turn) = out.undo_points.split_off(kept).first() {
                out.chat.continue_from(*turn);
            }
        }
        "turn.cancel" if record.str("target") != "queued" => out.end_running(TurnState::Cancelled),
        "turn.ended" if out.chat.turn_count() > 0 => match &*record.str("reason") {
            "completed" => out.chat.end(TurnState::Complete),
            "failed" => {
                let error = record.object("error");
                out.chat.fail(ErrorInfo::new(
                    error.text("code").unwrap_or_else(|| "error".to_owned()),
                    error.str("message"),
                ));
            }
            _ => out.chat.cancel(),
        },
        "llm.request" => *model = record.text("model"),
        "usage.record" => {
            let names = [
                "inputOther",
                "output",
                "inputCacheRead",
                "inputCacheCreation",
            ];
            // The record's own `model` is an alias from the configuration.
            out.usage(
                tokens_with_cache(&record.object("usage"), names),
                model.clone().or_else(|| record.text("model")),
            );
        }
        "subagent.spawned" => {
            out.spawned(record.text("subagentId"), record.text("parentToolCallId"));
        }
        _ => match kind.split('.').next().unwrap_or_default() {
            "agent" => return Verdict::LeftOut(Rule::Duplicate),
            family if BOOKKEEPING.contains(&family) => {}
            _ => return Verdict::Unknown,
        },
    }
    Verdict::LeftOut(Rule::Status)
}

fn prompt(record: &Object<'_>, steers: bool, out: &mut ChatReader) -> Verdict {
    let (id, origin) = (
        record.first_text(&["promptId", "messageId"]),
        record.object("origin"),
    );
    // The texts of the skills that a prompt mentions come before it.
    let mut skills = origin.get("skillActivations").items();
    let mut message = out.message(record.get("input"), |text| {
        skills.next().map_or(text, |_| "").into()
    });
    let is_command = origin.str("trigger") == "user-slash";
    if is_command {
        let [name, arguments] = [["skillName", "commandName"], ["skillArgs", "commandArgs"]]
            .map(|it| origin.first_text(&it).unwrap_or_default());
        format!("/{name} {arguments}")
            .trim_end()
            .clone_into(&mut message.text);
    }
    match &*origin.str("kind") {
        kind if is_command
            || matches!(kind, "" | "user")
            || out.is_subagent() && kind == "system_trigger" =>
        {
            out.undo_points
                .extend((!origin.flag("inTurn")).then(|| out.chat.current()));
            out.prompt(id, message, steers);
        }
        "retry" => out.chat.resume(),
        "cron_job" => out
            .chat
            .offer_prompt(id, Message::new(MessageOrigin::Automation, message.text)),
        _ => out.chat.offer_prompt(
            id,
            Message::new(MessageOrigin::SystemNotification, message.text),
        ),
    }
    Verdict::Unused
}

fn loop_event(event: &Object<'_>, out: &mut ChatReader) -> Verdict {
    match &*event.str("type") {
        "content.part" => _ = out.reply(event.get("part")),
        "tool.call" => out.call(event),
        "tool.result" => {
            let result = event.object("result");
            out.result(
                &event.str("toolCallId"),
                tool_output(result.get("output")),
                !result.flag("isError"),
            );
        }
        // Early versions have no `turn.ended`.
        "step.end" if event.str("finishReason") == "end_turn" => {
            out.end_running(TurnState::Complete);
        }
        "step.begin" | "step.end" => {}
        _ => return Verdict::Unknown,
    }
    Verdict::Unused
}

/// Adds a message of the model's context. Only a migrated session has its replies in this form.
fn message(message: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let (content, origin) = (message.get("content"), message.object("origin"));
    match (&*message.str("role"), &*origin.str("kind")) {
        ("assistant", _) => {
            out.reply(content);
            message
                .get("toolCalls")
                .objects()
                .for_each(|it| out.call(&it));
        }
        ("tool", _) => out.result(
            &message.str("toolCallId"),
            tool_output(content),
            !message.flag("isError"),
        ),
        ("user", "shell_command") => {
            let text = out.whole_message(content).text;
            let output = ["bash-stdout", "bash-stderr"]
                .map(|it| between_tags(&text, it).unwrap_or_default())
                .concat();
            let text =
                between_tags(&text, "bash-input").map_or(output, |it| format!("! {}", it.trim()));
            out.chat.command_output(
                &text
                    .replace("&lt;", "<")
                    .replace("&gt;", ">")
                    .replace("&quot;", "\"")
                    .replace("&amp;", "&"),
            );
        }
        ("user", "" | "user") => return Verdict::LeftOut(Rule::Duplicate),
        ("user" | "system", _) => return Verdict::LeftOut(Rule::Injected),
        _ => return Verdict::Unknown,
    }
    Verdict::Unused
}
