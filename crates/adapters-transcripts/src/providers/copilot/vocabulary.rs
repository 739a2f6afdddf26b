//! The tool names and result phrases of Copilot CLI.

use crate::build::ToolVocabulary;

pub(crate) const TOOLS: ToolVocabulary = ToolVocabulary {
    refusals: &[("The user rejected", "User feedback:")],
    dialogs: &["ask_user", "exit_plan_mode"],
    answer_phrases: &["User responded:", "User selected:"],
    trailers: &["\n\nPlease update the plan"],
    spawning_tools: &[("task", "prompt")],
};
