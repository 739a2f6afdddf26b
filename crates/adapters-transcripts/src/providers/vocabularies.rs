//! The tool vocabularies that the built-in readers share.

use super::{claude, codex, copilot, gemini, opencode};
use crate::build::ToolVocabulary;

/// Each built-in reader accepts all of these, and the first matching phrase wins. A change to this
/// list can therefore change every reader's results. A new reader should use only its own
/// vocabulary.
pub(crate) const VOCABULARIES: &[ToolVocabulary] = &[
    claude::vocabulary::TOOLS,
    codex::vocabulary::TOOLS,
    copilot::vocabulary::TOOLS,
    opencode::vocabulary::TOOLS,
    gemini::vocabulary::TOOLS,
];

#[cfg(test)]
mod tests {
    use chatalog_domain::{ToolCall, ToolCallId, ToolContent};

    use super::*;
    use crate::build::answers::in_result;

    #[test]
    fn each_providers_dialogs_give_the_persons_answer() {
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
            assert_eq!(
                in_result(&call, VOCABULARIES).as_deref(),
                expected,
                "{result}"
            );
        }
    }
}
