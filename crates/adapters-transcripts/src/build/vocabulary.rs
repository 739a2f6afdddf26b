//! The tool names and result phrases that a provider describes to the shared code.

/// How one provider's tools ask a person for an answer, and start subagents.
pub(crate) struct ToolVocabulary {
    /// The prefix of a refused call's result, and the phrase that precedes the person's reason.
    pub(crate) refusals: &'static [(&'static str, &'static str)],
    /// The tools that ask a person a question, or for approval of a plan.
    pub(crate) dialogs: &'static [&'static str],
    /// The phrases that precede the person's answer in a dialog's result.
    pub(crate) answer_phrases: &'static [&'static str],
    /// The prefixes of the text that the harness appends to the person's answer.
    pub(crate) trailers: &'static [&'static str],
    /// Each tool that starts a subagent, and the argument that holds the subagent's task.
    pub(crate) spawning_tools: &'static [(&'static str, &'static str)],
}

impl ToolVocabulary {
    pub(crate) const EMPTY: Self = Self {
        refusals: &[],
        dialogs: &[],
        answer_phrases: &[],
        trailers: &[],
        spawning_tools: &[],
    };
}
