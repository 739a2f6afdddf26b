//! The messages of Vibe 1 and 2.

use chatalog_domain::TurnState;

use crate::build::tool_output;
use crate::dialect::ChatReader;
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict};

pub(super) const MESSAGES: &str = "messages.jsonl";

pub(super) fn message(message: &Object<'_>, out: &mut ChatReader) -> Verdict {
    let (id, content) = (message.text("message_id"), message.get("content"));
    match &*message.str("role") {
        "system" => return Verdict::LeftOut(Rule::Injected),
        "user" if message.flag("injected") => {
            return out.inject(id, message.str("content").into_owned());
        }
        "user" => {
            let is_subagent = out.is_subagent();
            let typed = out.message(content, |text| {
                task_in(text).filter(|_| is_subagent).unwrap_or(text).into()
            });
            out.prompt(id, typed, false);
        }
        "assistant" => {
            out.chat
                .reasoning(message.str("reasoning_content").into_owned());
            out.reply(content);
            let calls = message
                .get("tool_calls")
                .objects()
                .map(|it| out.call(&it))
                .count();
            if calls == 0 {
                out.end_running(TurnState::Complete);
            }
        }
        "tool" => {
            let has_failed = ["<tool_error>", "<user_cancellation>"]
                .iter()
                .any(|it| message.str("content").starts_with(it));
            out.result(
                &message.str("tool_call_id"),
                tool_output(content),
                !has_failed,
            );
        }
        _ => return Verdict::Unknown,
    }
    Verdict::Unused
}

/// Vibe puts a paragraph before a subagent's task, whose first line ends in the name of a scratch folder.
fn task_in(text: &str) -> Option<&str> {
    let (introduction, task) = text
        .strip_prefix("Scratchpad directory: ")?
        .split_once("\n\n")?;
    let name = introduction.lines().next()?.rsplit(['/', '\\']).next()?;
    (!name.contains(' ')).then_some(task)
}
