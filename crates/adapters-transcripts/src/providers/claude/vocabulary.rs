//! The tool names and result phrases of Claude Code.

use crate::build::ToolVocabulary;

pub(crate) const TOOLS: ToolVocabulary = ToolVocabulary {
    refusals: &[
        ("The user doesn't want to", "user said:"),
        ("The user doesn't want to", "reason for the rejection:"),
        ("Permission for this tool use was denied", "user said:"),
    ],
    dialogs: &["AskUserQuestion"],
    answer_phrases: &[
        "User has answered your questions:",
        "Your questions have been answered:",
        "The user answered:",
    ],
    trailers: &[
        ". You can now continue with",
        ". Read the answers carefully",
        "\n\nNote: The user's next message",
        "\n<system-reminder>",
    ],
    spawning_tools: &[("Agent", "prompt"), ("Task", "prompt")],
};
