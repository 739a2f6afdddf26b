//! Decodes one agent's model responses. Each block arrives first as deltas and then complete.

use std::collections::HashMap;

use chatalog_domain::stream::EventKind;
use chatalog_domain::{ErrorInfo, ToolCallId, Usage};

use crate::build::events::{DecodeError, call_id, tool_request};
use crate::build::tool_output;
use crate::json::Object;
use crate::providers::claude::responses::SYNTHETIC;

/// The state of an agent's latest response.
#[derive(Debug, Default)]
pub(super) struct Responses {
    id: Option<String>,
    /// The call that each block makes, by the block's index.
    calls: HashMap<u64, ToolCallId>,
    /// The token counts already emitted. Every line of a response repeats the running totals.
    counted: [u64; 4],
    is_final: bool,
}

impl Responses {
    /// Whether the response's latest block is text and not a tool call.
    pub(super) fn is_final(&self) -> bool {
        self.is_final
    }

    /// Decodes an event of the model's API stream.
    pub(super) fn partial(&mut self, event: &Object<'_>) -> Result<Vec<EventKind>, DecodeError> {
        let index = event.count("index");
        let delta = event.object("delta");
        let text = |key| (delta.get(key).str().map(String::from)).ok_or("the delta has no text");
        let kind = match (&*event.str("type"), &*delta.str("type")) {
            ("message_start", _) => return Ok(self.enter(&event.object("message"))),
            ("message_delta", _) => self.usage(event),
            ("content_block_start", _) => self.start_call(index, &event.object("content_block"))?,
            (_, "text_delta") => Some(EventKind::TextDelta(text("text")?)),
            (_, "thinking_delta") => Some(EventKind::ReasoningDelta(text("thinking")?)),
            (_, "input_json_delta") => {
                let call = self.calls.get(&index).cloned();
                let delta = text("partial_json")?;
                call.map(|call| EventKind::tool_input(call, None, delta))
            }
            _ => None,
        };
        Ok(Vec::from_iter(kind))
    }

    /// Decodes an `assistant` line, which holds complete blocks.
    pub(super) fn block(&mut self, line: &Object<'_>) -> Result<Vec<EventKind>, DecodeError> {
        let message = line.object("message");
        let content = message.get("content");
        if content.is_null() {
            return Err("the message has no content");
        }
        let mut kinds = Vec::from_iter(content.str().map(|text| EventKind::Text(text.into())));
        for block in content.objects() {
            kinds.extend(whole_block(&block)?);
        }
        // A synthetic message comes from the harness, not the model.
        if message.str("model") == SYNTHETIC {
            let Some(EventKind::Text(text)) = kinds.into_iter().next() else {
                return Ok(Vec::new());
            };
            return Ok(vec![match line.text("error") {
                Some(error) => EventKind::Failed(ErrorInfo::new(error, text)),
                None => EventKind::Notice(text),
            }]);
        }

        let mut events = self.enter(&message);
        self.is_final = matches!(kinds.last(), Some(EventKind::Text(_)));
        for kind in kinds {
            // Each block is a separate part, and directly follows its own deltas.
            events.extend([kind, EventKind::MessageEnded]);
        }
        Ok(events)
    }

    fn enter(&mut self, message: &Object<'_>) -> Vec<EventKind> {
        let id = message.text("id");
        let is_new = id != self.id;
        if is_new {
            *self = Self {
                id,
                ..Self::default()
            };
        }
        let round = is_new.then_some(EventKind::RoundStarted);
        round.into_iter().chain(self.usage(message)).collect()
    }

    fn start_call(
        &mut self,
        index: u64,
        block: &Object<'_>,
    ) -> Result<Option<EventKind>, DecodeError> {
        if !block.str("type").ends_with("tool_use") {
            return Ok(None);
        }
        let call = call_id(block, "id")?;
        self.calls.insert(index, call.clone());
        let name = block.text("name");
        Ok(Some(EventKind::tool_input(call, name, String::new())))
    }

    /// The tokens that no earlier line of the response has reported.
    fn usage(&mut self, message: &Object<'_>) -> Option<EventKind> {
        const KEYS: [&str; 4] = [
            "input_tokens",
            "output_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
        ];
        let counts = message.object("usage");
        let more @ [input, output, read, written] = std::array::from_fn(|at| {
            let more = counts.count(KEYS[at]).saturating_sub(self.counted[at]);
            self.counted[at] += more;
            more
        });
        let mut usage = Usage::default();
        usage.input_tokens = input.saturating_add(read).saturating_add(written);
        (usage.output_tokens, usage.model) = (output, message.text("model"));
        (usage.cache_read_tokens, usage.cache_write_tokens) = (read, written);
        (more != [0; 4]).then_some(EventKind::Usage(usage))
    }
}

fn whole_block(block: &Object<'_>) -> Result<Option<EventKind>, DecodeError> {
    Ok(Some(match &*block.str("type") {
        "text" => EventKind::Text(block.str("text").into_owned()),
        "thinking" => EventKind::Reasoning(block.str("thinking").into_owned()),
        kind if kind.ends_with("tool_use") => {
            let input = block.get("input").text_or_json();
            let call = call_id(block, "id")?;
            EventKind::ToolReady(tool_request(call, &block.str("name"), input))
        }
        // The result of a tool that ran on the server.
        kind if kind.ends_with("tool_result") => EventKind::tool_finished(
            call_id(block, "tool_use_id")?,
            true,
            tool_output(block.get("content")),
        ),
        _ => return Ok(None),
    }))
}
