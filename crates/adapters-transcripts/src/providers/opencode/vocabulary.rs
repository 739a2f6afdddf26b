//! The tool names and result phrases of OpenCode.

use crate::build::ToolVocabulary;

pub(crate) const TOOLS: ToolVocabulary = ToolVocabulary {
    refusals: &[
        ("The user rejected", "following feedback:"),
        ("Error: The user rejected", "following feedback:"),
    ],
    dialogs: &["plan_exit", "question"],
    answer_phrases: &["User has answered your questions:"],
    trailers: &[". You can now continue with"],
    spawning_tools: &[("task", "prompt"), ("subagent", "prompt")],
};
