//! The trait and helpers shared by the decoders of live output.

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use chatalog_domain::stream::{AgentEvent, Fact, ToolRequest};
use chatalog_domain::{FolderUri, NativeId, ToolCallId};

use super::content::running_call;
use crate::json::Object;

/// Why a line could not be decoded.
pub(crate) type DecodeError = &'static str;

/// One provider's decoder. The bounds keep the auto traits of the public `Decoder`.
pub(crate) trait LineDecoder: Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Decodes a line whose `type` is `kind`.
    fn decode(&mut self, kind: &str, line: &Object<'_>) -> Result<Vec<AgentEvent>, DecodeError>;
}

pub(crate) fn native_id(text: Option<String>) -> Result<Option<NativeId>, DecodeError> {
    let id = text.map(NativeId::try_from).transpose();
    id.map_err(|_| "the line has an id that is too long or has control characters")
}

/// Checks the folder here, so that a bad one costs only its line and does not fail the recording.
pub(crate) fn working_directory(record: &Object<'_>) -> Result<Option<Fact>, DecodeError> {
    match record.text("cwd") {
        Some(folder) if FolderUri::parse(&folder).is_err() => {
            Err("the line's folder is neither an absolute path nor a URI")
        }
        folder => Ok(folder.map(Fact::WorkingDirectory)),
    }
}

pub(crate) fn call_id(record: &Object<'_>, key: &str) -> Result<ToolCallId, DecodeError> {
    (record.text(key).map(ToolCallId::new)).ok_or("the line names no tool call")
}

/// Creates a request with the same tool name and description that the transcript readers produce.
pub(crate) fn tool_request(id: ToolCallId, name: &str, input: Option<String>) -> ToolRequest {
    let call = running_call(id, name, input);
    ToolRequest::new(call.tool_call_id, call.tool_name)
        .with_description(Some(call.invocation_message))
        .with_input(call.tool_input)
}
