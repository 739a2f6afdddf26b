//! The tool names and result phrases of Codex.

use crate::build::ToolVocabulary;

pub(crate) const TOOLS: ToolVocabulary = ToolVocabulary {
    refusals: &[],
    dialogs: &["request_user_input"],
    answer_phrases: &[],
    trailers: &[],
    spawning_tools: &[("spawn_agent", "message")],
};
