//! The history entries of Vibe 3.

use chatalog_domain::{ErrorInfo, Tokens, ToolContent, TurnState};

use crate::build::{compaction_notice, tool_output};
use crate::dialect::ChatReader;
use crate::json::{Json, Object};
use crate::problems::verdict::{Rule, Verdict};

pub(super) fn entry(entry: &Object<'_>, out: &mut ChatReader) -> Verdict {
    match (&*entry.str("type"), &*entry.str("role")) {
        // A response that Vibe threw away and asked for again.
        _ if entry.object("outcome").str("type") == "discarded" => {
            return Verdict::LeftOut(Rule::Duplicate);
        }
        ("message", "assistant") => {
            out.reply(entry.get("content"));
            out.end_running(TurnState::Complete);
        }
        ("message", role) => {
            let (message, source) = (out.whole_message(entry.get("content")), entry.str("source"));
            if role != "user" || source == "harness" {
                return out.inject(entry.text("id"), message.text);
            }
            out.prompt(entry.text("id"), message, source == "turn_steer");
        }
        ("reasoning", _) => {
            let summary = || {
                entry
                    .get("summary")
                    .items()
                    .filter_map(Json::str)
                    .collect::<Vec<_>>()
                    .join("\n\n")
            };
            out.chat
                .reasoning(entry.text("text").unwrap_or_else(summary));
        }
        ("effect", _) => effect(entry, out),
        ("checkpoint", _) if entry.str("kind") == "compaction" => out
            .chat
            .notice(compaction_notice(&entry.object("details").str("summary"))),
        ("callback" | "checkpoint" | "notice", _) => return Verdict::LeftOut(Rule::Status),
        _ => return Verdict::Unknown,
    }
    Verdict::Unused
}

/// Adds how the latest turn ended, which is all that Vibe keeps of that. Returns the session's tokens.
pub(super) fn finish(snapshot: &Object<'_>, out: &mut ChatReader) -> Tokens {
    let (turn, session) = (snapshot.object("latestTurn"), snapshot.object("session"));
    match &*turn.str("status") {
        _ if out.chat.turn_count() == 0 => {}
        "completed" => out.chat.end(TurnState::Complete),
        "in_progress" => out.chat.end(TurnState::InProgress),
        "interrupted" => out.chat.cancel(),
        "failed" => out
            .chat
            .fail(ErrorInfo::new("error", turn.object("error").str("message"))),
        _ => {}
    }
    out.title(
        session.text("title"),
        session.str("titleSource") == "manual",
    );
    let usage = session.object("tokenUsage");
    Tokens::new([
        usage.count("inputTokens"),
        usage.count("outputTokens"),
        usage.count("cachedInputTokens"),
        0,
    ])
}

/// Adds a tool call and its result.
fn effect(entry: &Object<'_>, out: &mut ChatReader) {
    let (id, detail, state) = (
        entry.str("id"),
        entry.object("detail"),
        entry.object("state"),
    );
    out.chat.tool_call(
        &id,
        &detail.str("toolName"),
        detail.get("input").text_or_json(),
    );
    out.spawned(detail.text("childSessionId"), entry.text("id"));
    let status = state.str("status");
    if matches!(&*status, "" | "pending" | "running" | "blocked") {
        return;
    }
    let output = state.object("output");
    let details = output.object("structured_content");
    let printed = ["stdout", "stderr"]
        .iter()
        .filter_map(|it| details.text(it))
        .map(ToolContent::text);
    let mut content: Vec<_> = printed.collect();
    let others = [
        state.get("outputText"),
        output.get("content"),
        output.get("structured_content"),
        state.object("error").get("message"),
        state.get("reason"),
        state.get("output"),
    ];
    if content.is_empty() {
        content = others
            .into_iter()
            .map(tool_output)
            .find(|it| !it.is_empty())
            .unwrap_or_default();
    }
    out.result(
        &id,
        content,
        status == "completed"
            && details
                .integer::<i64>("returncode")
                .is_none_or(|it| it == 0),
    );
}
