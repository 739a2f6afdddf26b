//! Decoders of the JSON lines that agents print while they work.

use chatalog_domain::stream::{AgentEvent, InvalidLine};
use chatalog_domain::{ProviderId, limits};

use crate::build::events::{DecodeError, LineDecoder};
use crate::json::Object;
use crate::providers::{self, claude, copilot};

/// Turns the lines of one run of an agent into events.
#[derive(Debug)]
pub struct Decoder {
    format: Box<dyn LineDecoder>,
    lines: usize,
}

impl Decoder {
    /// For `claude -p --output-format stream-json --verbose`, with or without partial messages.
    pub fn claude() -> Self {
        Self::new(Box::<claude::live::Claude>::default())
    }

    /// For `copilot --output-format json`.
    pub fn copilot() -> Self {
        Self::new(Box::<copilot::live::Copilot>::default())
    }

    /// The decoder for a provider's output, if there is one.
    pub fn for_provider(provider: &ProviderId) -> Option<Self> {
        let mut all = providers::ALL.iter();
        (all.find(|it| it.provider == provider.as_str())?.decoder)().map(Self::new)
    }

    /// Decodes the next line. A blank line or a line of an unknown type gives no events.
    ///
    /// After an error, decoding can continue with the next line. Invalid UTF-8 is replaced.
    pub fn decode(&mut self, line: impl AsRef<[u8]>) -> Result<Vec<AgentEvent>, InvalidLine> {
        self.lines += 1;
        (self.events(line.as_ref())).map_err(|cause| InvalidLine::new(self.lines, cause))
    }

    fn new(format: Box<dyn LineDecoder>) -> Self {
        Self { format, lines: 0 }
    }

    fn events(&mut self, line: &[u8]) -> Result<Vec<AgentEvent>, DecodeError> {
        if line.len() > limits::RECORD_BYTES {
            return Err("the line is longer than 64 MiB");
        }
        let text = String::from_utf8_lossy(line);
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let record = Object::parse(text).ok_or("the line is not a JSON object")?;
        let kind = record.text("type").ok_or("the line has no type")?;
        self.format.decode(&kind, &record)
    }
}
