//! Extracting what a person answered in a tool's dialog. Agents record that only in the tool's
//! result.

use chatalog_domain::{ToolCall, ToolContent};

use crate::json::{Json, Object};

/// The opening of a refused call's result, and the phrase after which the person's reason follows.
const REFUSALS: [(&str, &str); 7] = [
    // Claude Code
    ("The user doesn't want to", "user said:"),
    ("The user doesn't want to", "reason for the rejection:"),
    ("Permission for this tool use was denied", "user said:"),
    // Copilot CLI
    ("The user rejected", "User feedback:"),
    // OpenCode
    ("The user rejected", "following feedback:"),
    ("Error: The user rejected", "following feedback:"),
    // Gemini CLI
    ("[Operation Cancelled]", "User feedback:"),
];

/// The tools that ask a person a question, or for approval of a plan.
const DIALOGS: [&str; 6] = [
    "AskUserQuestion",
    "ask_user",
    "exit_plan_mode",
    "plan_exit",
    "question",
    "request_user_input",
];

/// The phrases after which a dialog's result has the person's answer.
const ANSWER_PHRASES: [&str; 6] = [
    "User has answered your questions:",
    "Your questions have been answered:",
    "The user answered:",
    "User responded:",
    "User selected:",
    "User feedback:",
];

/// The openings of what a harness adds after the person's words.
const TRAILERS: [&str; 6] = [
    ". You can now continue with",
    ". Read the answers carefully",
    "\n\nThe plan is stored at",
    "\n\nPlease update the plan",
    "\n\nNote: The user's next message",
    "\n<system-reminder>",
];

/// Returns the person's answer or reason for refusing. Only dialogs and failed calls are examined,
/// since any other tool might merely print a matching phrase.
pub(super) fn in_result(call: &ToolCall) -> Option<String> {
    let ToolContent::Text { text, .. } = call.content.first()? else {
        return None;
    };
    let is_dialog = DIALOGS.contains(&call.tool_name.as_str());
    let refusals = REFUSALS.iter().filter(|it| text.starts_with(it.0));
    let refusals = refusals.filter(|_| is_dialog || call.has_failed());
    let answers = ANSWER_PHRASES.iter().filter(|_| is_dialog);
    let mut phrases = refusals.map(|(_, phrase)| phrase).chain(answers);
    let words = match is_dialog.then(|| Object::parse(text)).flatten() {
        Some(result) => listed_answers(&result),
        None => without_trailers(phrases.find_map(|it| text.split_once(it))?.1).to_owned(),
    };
    (!words.is_empty()).then_some(words)
}

/// Joins the answers of a JSON result, in which each question has a string or a list of strings.
fn listed_answers(result: &Object<'_>) -> String {
    let by_question = result.object("answers");
    let answers = by_question.members().flat_map(|(_, answer)| {
        let listed = answer.object().get("answers").items();
        listed.chain([answer]).filter_map(Json::str)
    });
    answers.collect::<Vec<_>>().join("\n")
}

fn without_trailers(words: &str) -> &str {
    let end = TRAILERS.iter().filter_map(|it| words.rfind(it)).min();
    words[..end.unwrap_or(words.len())].trim()
}

#[cfg(test)]
mod tests {
    use chatalog_domain::ToolCallId;

    use super::*;

    #[test]
    fn each_agents_dialogs_give_the_persons_words() {
        let refusal = "The user doesn't want to proceed. To go on, the user said:\nUse tea";
        #[rustfmt::skip]
        let cases = [
            ("Edit", false, refusal, Some("Use tea")),
            ("Bash", true, refusal, None),
            ("Edit", false, "The user doesn't want to proceed.", None),
            ("bash", false, "The user rejected this tool call. User feedback: Use tea", Some("Use tea")),
            ("edit", false, "The user rejected it with the following feedback: Use tea", Some("Use tea")),
            ("question", true, "User has answered your questions: \"Q\"=\"Tea\". You can now continue with it.", Some("\"Q\"=\"Tea\"")),
            ("ask_user", true, "User responded: Tea", Some("Tea")),
            ("ask_user", true, r#"{"answers":{"0":"Tea","1":"Two"}}"#, Some("Tea\nTwo")),
            ("request_user_input", true, r#"{"answers":{"q":{"answers":["Tea"]}}}"#, Some("Tea")),
            ("exit_plan_mode", true, "Plan rejected. User feedback: Tea\n\nThe plan is stored at: p", Some("Tea")),
            ("ask_user", true, r#"{"answers":{}}"#, None),
            ("cat", true, "User responded: Tea", None),
        ];
        for (tool, success, result, expected) in cases {
            let mut call = ToolCall::running(ToolCallId::new("c"), tool);
            call.content.push(ToolContent::text(result));
            call.complete(success);
            assert_eq!(in_result(&call).as_deref(), expected, "{result}");
        }
    }
}
