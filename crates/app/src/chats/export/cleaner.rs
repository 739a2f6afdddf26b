//! Removing what an export's options leave out.

use chatalog_domain::secrets::Redactor;
use chatalog_domain::{ResponsePart, ToolContent, Turn};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::options::ExportOptions;
use crate::Result;

/// Applies an export's options to its values. Secrets are counted even if they are not redacted.
pub(super) struct Cleaner {
    options: ExportOptions,
    redactor: Redactor,
}

impl Cleaner {
    pub(super) fn new(options: ExportOptions) -> Result<Self> {
        let redactor = Redactor::new()?;
        Ok(Self { options, redactor })
    }

    pub(super) fn secrets(&self) -> usize {
        self.redactor.count()
    }

    pub(super) fn clean<T: Serialize + DeserializeOwned>(&mut self, value: &mut T) -> Result<()> {
        if self.options.redact {
            self.redactor.redact(value)?;
        } else {
            self.redactor.scan(value)?;
        }
        Ok(())
    }

    pub(super) fn clean_turn(&mut self, turn: &mut Turn) -> Result<()> {
        for part in &mut turn.response_parts {
            if let ResponsePart::ToolCall { tool_call, .. } = part
                && !self.options.tool_output
            {
                (tool_call.content).retain(|it| matches!(it, ToolContent::Subagent { .. }));
            }
        }
        self.clean(turn)
    }
}
