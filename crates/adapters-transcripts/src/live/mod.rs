//! Decoders of the JSON lines that agents print while they work.

mod claude;
mod copilot;

use chatalog_domain::stream::{AgentEvent, InvalidLine, ToolRequest};
use chatalog_domain::{NativeId, ProviderId, ToolCallId, limits};

use crate::json::Object;
use crate::session::running_call;

/// Turns the lines of one run of an agent into events.
#[derive(Debug)]
pub struct Decoder {
    format: Format,
    lines: usize,
}

#[derive(Debug)]
enum Format {
    Claude(Box<claude::Claude>),
    Copilot(Box<copilot::Copilot>),
}

/// What is wrong with a line.
type Fault = &'static str;

impl Decoder {
    /// For `claude -p --output-format stream-json --verbose`, with or without partial messages.
    pub fn claude() -> Self {
        Self::new(Format::Claude(Box::default()))
    }

    /// For `copilot --output-format json`.
    pub fn copilot() -> Self {
        Self::new(Format::Copilot(Box::default()))
    }

    /// The decoder for a provider's output, if there is one.
    pub fn for_provider(provider: &ProviderId) -> Option<Self> {
        if *provider == ProviderId::claude() {
            return Some(Self::claude());
        }
        (*provider == ProviderId::copilot()).then(Self::copilot)
    }

    /// The events of the next line. A blank line, or one of an unknown type, has none.
    ///
    /// An error costs only its own line. Bytes that are not UTF-8 are replaced.
    pub fn decode(&mut self, line: impl AsRef<[u8]>) -> Result<Vec<AgentEvent>, InvalidLine> {
        self.lines += 1;
        (self.events(line.as_ref())).map_err(|fault| InvalidLine::new(self.lines, fault))
    }

    fn new(format: Format) -> Self {
        Self { format, lines: 0 }
    }

    fn events(&mut self, line: &[u8]) -> Result<Vec<AgentEvent>, Fault> {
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
        match &mut self.format {
            Format::Claude(claude) => claude.decode(&kind, &record),
            Format::Copilot(copilot) => copilot.decode(&kind, &record),
        }
    }
}

fn native_id(text: Option<String>) -> Result<Option<NativeId>, Fault> {
    let id = text.map(NativeId::try_from).transpose();
    id.map_err(|_| "the line has an id that is too long or has control characters")
}

fn call_id(record: &Object<'_>, key: &str) -> Result<ToolCallId, Fault> {
    (record.text(key).map(ToolCallId::new)).ok_or("the line names no tool call")
}

/// A call, named and described as the transcript readers do it.
fn tool_request(id: ToolCallId, name: &str, input: Option<String>) -> ToolRequest {
    let call = running_call(id, name, input);
    ToolRequest::new(call.tool_call_id, call.tool_name)
        .with_description(Some(call.invocation_message))
        .with_input(call.tool_input)
}
