//! What to export, and how.

use chatalog_domain::reading::TurnRange;

/// The kind of document that an [`Export`](crate::Export) gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// The Markdown that [`Conversation::markdown`](crate::Conversation::markdown) gives, in pieces
    /// of whole lines.
    Markdown,
    /// The JSON of a [`Conversation`](crate::Conversation), on one line.
    Json,
    /// A web page that has no script and loads nothing, in pieces of whole lines.
    Html,
}

/// What an [`Export`](crate::Export) holds. A format alone converts to the options for everything.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct ExportOptions {
    pub(super) format: ExportFormat,
    pub(super) turns: Option<TurnRange>,
    pub(super) redact: bool,
    pub(super) tool_output: bool,
}

impl ExportOptions {
    /// The whole conversation, unchanged.
    pub fn new(format: ExportFormat) -> Self {
        Self {
            format,
            turns: None,
            redact: false,
            tool_output: true,
        }
    }

    /// Only these turns of the linked chat, and the subagents that they started.
    pub fn turns(mut self, turns: TurnRange) -> Self {
        self.turns = Some(turns);
        self
    }

    /// Replaces what looks like a key, a token or a password with `[REDACTED]`. This goes by
    /// patterns, so it can miss a secret.
    pub fn redact(mut self) -> Self {
        self.redact = true;
        self
    }

    /// Leaves out what tools returned. Their input and their subagents stay.
    pub fn without_tool_output(mut self) -> Self {
        self.tool_output = false;
        self
    }
}

impl From<ExportFormat> for ExportOptions {
    fn from(format: ExportFormat) -> Self {
        Self::new(format)
    }
}
