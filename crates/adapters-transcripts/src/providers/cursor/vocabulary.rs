//! The tool names of Cursor.

use crate::build::ToolVocabulary;

pub(super) const VOCABULARY: &[ToolVocabulary] = &[ToolVocabulary {
    spawning_tools: &[
        ("Task", "prompt"),
        ("Subagent", "prompt"),
        ("task_v2", "prompt"),
    ],
    ..ToolVocabulary::EMPTY
}];
