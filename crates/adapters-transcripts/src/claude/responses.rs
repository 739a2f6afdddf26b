//! The model's responses, each of which Claude Code spreads over several `assistant` records.

use std::collections::HashMap;

use chatalog_domain::{ErrorInfo, TurnState, Usage};

use crate::json::{Json, Object};
use crate::session::{ChatBuilder, TurnRef, tool_output};

#[derive(Default)]
pub(super) struct Responses {
    /// Each API response once, since its records repeat its usage.
    counted: Vec<(TurnRef, Usage)>,
    by_id: HashMap<String, usize>,
}

impl Responses {
    pub(super) fn record(
        &mut self,
        chat: &mut ChatBuilder,
        record: &Object<'_>,
        message: &Object<'_>,
        content: Json<'_>,
    ) {
        let all_text = || {
            let texts = content.objects().filter_map(|block| block.text("text"));
            content
                .str()
                .map_or_else(|| texts.collect::<Vec<_>>().join("\n"), Into::into)
        };
        if record.flag("isApiErrorMessage") {
            let kind = record.first_text(&["apiErrorType", "error"]);
            return chat.fail(ErrorInfo::new(kind.as_deref().unwrap_or("api"), all_text()));
        }
        // The harness wrote it, to fill a gap that the API would not accept.
        if message.str("model") == "<synthetic>" {
            if all_text() != "No response requested." {
                chat.notice(all_text());
            }
            return;
        }

        // A queued prompt can fall between two records of one response.
        let response = self.by_id.get(&*message.str("id")).copied();
        let latest = response.filter(|at| at + 1 == self.counted.len());
        let current = chat.current();
        let steered = latest.map(|at| self.counted[at].0);
        let steered = steered.filter(|turn| *turn != current && chat.was_steered(*turn));
        chat.continue_from(steered.unwrap_or(current));

        let ends_with_text = blocks(chat, content);
        match &*message.str("stop_reason") {
            _ if record.flag("isAbortedMidStream") => chat.cancel(),
            "tool_use" | "pause_turn" => {}
            // Older versions write each block before the reason is known.
            "" if !ends_with_text => {}
            _ => chat.end(TurnState::Complete),
        }
        self.usage(chat.current(), message, response);
        if steered.is_some() {
            chat.continue_from(current);
        }
    }

    /// Gives each turn the tokens of its responses.
    pub(super) fn finish(self, chat: &mut ChatBuilder) {
        for (turn, usage) in self.counted {
            chat.usage(turn, usage);
        }
    }

    /// Keeps the largest output that any record of the response reports.
    fn usage(&mut self, turn: TurnRef, message: &Object<'_>, response: Option<usize>) {
        let (counts, mut usage) = (message.object("usage"), Usage::default());
        usage.output_tokens = counts.count("output_tokens");
        usage.cache_read_tokens = counts.count("cache_read_input_tokens");
        usage.cache_write_tokens = counts.count("cache_creation_input_tokens");
        usage.input_tokens = (counts.count("input_tokens"))
            .saturating_add(usage.cache_read_tokens)
            .saturating_add(usage.cache_write_tokens);
        usage.model = message.text("model");

        if let Some((_, known)) = response.map(|at| &mut self.counted[at]) {
            if usage.output_tokens >= known.output_tokens {
                *known = usage;
            }
        } else {
            let id = message.text("id");
            self.by_id.extend(id.map(|id| (id, self.counted.len())));
            self.counted.push((turn, usage));
        }
    }
}

/// Adds a response's blocks, and returns whether the last one is text.
fn blocks(chat: &mut ChatBuilder, content: Json<'_>) -> bool {
    chat.resume();
    if let Some(text) = content.str() {
        chat.text(text.into_owned());
        return true;
    }
    let mut ends_with_text = false;
    for block in content.objects() {
        let kind = block.str("type");
        ends_with_text = kind == "text";
        match &*kind {
            "text" => chat.text(block.str("text").into_owned()),
            "thinking" => chat.reasoning(block.str("thinking").into_owned()),
            kind if kind.ends_with("tool_use") => {
                let input = block.get("input").text_or_json();
                chat.tool_call(&block.str("id"), &block.str("name"), input);
            }
            // The results of tools that run on the server.
            kind if kind.ends_with("tool_result") => {
                let output = tool_output(block.get("content"));
                chat.tool_result(&block.str("tool_use_id"), output, true);
            }
            _ => {}
        }
    }
    ends_with_text
}
