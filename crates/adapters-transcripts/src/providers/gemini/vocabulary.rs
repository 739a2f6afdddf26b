//! The tool names and result phrases of Gemini CLI.

use crate::build::ToolVocabulary;

pub(crate) const TOOLS: ToolVocabulary = ToolVocabulary {
    refusals: &[("[Operation Cancelled]", "User feedback:")],
    dialogs: &["ask_user", "exit_plan_mode"],
    answer_phrases: &["User feedback:"],
    trailers: &["\n\nThe plan is stored at"],
    spawning_tools: &[
        ("invoke_agent", "prompt"),
        ("cli_help", "question"),
        ("codebase_investigator", "objective"),
        ("delegate_to_agent", "objective"),
        ("generalist", "request"),
    ],
};
