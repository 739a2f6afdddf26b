//! The model's responses, each of which Claude Code spreads over several `assistant` records.

use std::collections::HashMap;

use chatalog_domain::{ErrorInfo, Timestamp, Tokens, TurnState, Usage};

use super::content::Content;
use crate::build::{ChatBuilder, Checkpoint, TurnRef, add_usage, tool_output};
use crate::digest::digest;
use crate::json::Object;
use crate::problems::verdict::{Rule, Verdict, contains_prose};

/// The model name of a placeholder response, which the harness writes to keep the history valid for
/// the API.
pub(super) const SYNTHETIC: &str = "<synthetic>";

/// The iteration types whose tokens are missing from a response's totals.
const UNCOUNTED_STEPS: [&str; 2] = ["advisor_message", "compaction"];

#[derive(Default)]
pub(super) struct Responses {
    /// One entry for each API response, because all records of a response repeat its usage.
    counted: Vec<Response>,
    /// Indexes into `counted`, by the digest of the response id and the request id.
    by_id: HashMap<u64, usize>,
    inputs: Inputs,
}

struct Response {
    turn: TurnRef,
    usage: Usage,
    time: Option<Timestamp>,
    /// The input counts at the response's latest record.
    after: Inputs,
}

/// Counts of the `user` records read so far.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Inputs {
    messages: usize,
    results: usize,
}

impl Responses {
    pub(super) fn is_empty(&self) -> bool {
        self.counted.is_empty()
    }

    /// Counts a `user` record, as either a message or a tool result.
    pub(super) fn note_input(&mut self, is_message: bool) {
        self.inputs.messages += usize::from(is_message);
        self.inputs.results += usize::from(!is_message);
    }

    /// Whether the record is the first of a response that a model wrote.
    pub(super) fn is_new(&self, record: &Object<'_>, message: &Object<'_>) -> bool {
        message.str("model") != SYNTHETIC && self.find(record, message, &usage(message)).is_none()
    }

    pub(super) fn record(
        &mut self,
        chat: &mut ChatBuilder,
        record: &Object<'_>,
        message: &Object<'_>,
        content: &Content<'_>,
    ) -> Verdict {
        let all_text = || {
            let texts = content.blocks.iter().filter_map(|block| block.text("text"));
            content
                .json
                .str()
                .map_or_else(|| texts.collect::<Vec<_>>().join("\n"), Into::into)
        };
        if record.flag("isApiErrorMessage") {
            let kind = record.first_text(&["apiErrorType", "error"]);
            chat.fail(ErrorInfo::new(kind.as_deref().unwrap_or("api"), all_text()));
            return Verdict::Used;
        }
        if message.str("model") == SYNTHETIC {
            if all_text() == "No response requested." {
                return Verdict::LeftOut(Rule::Injected);
            }
            chat.notice(all_text());
            return Verdict::Used;
        }

        // A queued prompt can fall between two records of one response.
        let usage = usage(message);
        let response = self.find(record, message, &usage);
        let latest = response.filter(|at| at + 1 == self.counted.len());
        let current = chat.current();
        let steered = latest.map(|at| self.counted[at].turn);
        let steered = steered.filter(|turn| *turn != current && chat.was_steered(*turn));
        chat.continue_from(steered.unwrap_or(current));

        let (verdict, ends_with_text) = blocks(chat, content);
        match &*message.str("stop_reason") {
            _ if record.flag("isAbortedMidStream") => chat.cancel(),
            "tool_use" | "pause_turn" => {}
            // Older versions write each block before the stop reason is known.
            "" if !ends_with_text => {}
            _ => chat.end(TurnState::Complete),
        }
        if let Some(known) = response.map(|at| &mut self.counted[at]) {
            known.after = self.inputs;
            // The output token count grows with each record of a response, so keep the largest.
            if usage.output_tokens >= known.usage.output_tokens {
                known.usage = usage;
            }
        } else {
            (self.by_id).extend(ids(record, message).map(|ids| (ids, self.counted.len())));
            let (turn, after) = (chat.current(), self.inputs);
            self.counted.push(Response {
                turn,
                usage,
                time: chat.now(),
                after,
            });
        }
        if steered.is_some() {
            chat.continue_from(current);
        }
        verdict
    }

    /// The chat's checkpoint, with the usage that [`finish`](Self::finish) would add to its turn.
    pub(super) fn checkpoint(&self, chat: &ChatBuilder) -> Option<Checkpoint> {
        let mut checkpoint = chat.checkpoint()?;
        let own = self
            .counted
            .iter()
            .rev()
            .take_while(|it| it.turn == chat.current())
            .count();
        for Response { usage, time, .. } in &self.counted[self.counted.len() - own..] {
            add_usage(&mut checkpoint.turn, usage.clone(), *time);
        }
        Some(checkpoint)
    }

    /// Adds each response's usage to its turn.
    pub(super) fn finish(self, chat: &mut ChatBuilder) {
        for Response {
            turn, usage, time, ..
        } in self.counted
        {
            chat.usage_at(turn, usage, time);
        }
    }

    /// The index of the response that a record continues. A gateway can give all responses the same
    /// id, so after a `user` record the input token count must match too.
    fn find(&self, record: &Object<'_>, message: &Object<'_>, usage: &Usage) -> Option<usize> {
        let at = *self.by_id.get(&ids(record, message)?)?;
        let known = &self.counted[at];
        let inputs = [known.usage.input_tokens, usage.input_tokens];
        let is_same_request = (inputs[0] == inputs[1] || inputs.contains(&0))
            && (record.has("requestId") || known.after.messages == self.inputs.messages);
        (known.after == self.inputs || is_same_request).then_some(at)
    }
}

fn ids(record: &Object<'_>, message: &Object<'_>) -> Option<u64> {
    Some(digest(&(message.text("id")?, record.str("requestId"))))
}

fn usage(message: &Object<'_>) -> Usage {
    let counts = message.object("usage");
    let steps = counts.get("iterations").objects();
    let mut usage = Usage::default();
    // An advisor is another model.
    for step in steps.filter(|step| UNCOUNTED_STEPS.contains(&&*step.str("type"))) {
        usage += Usage::of_call(
            tokens(&step),
            step.text("model").or_else(|| message.text("model")),
        );
    }
    let answer = Usage::of_call(tokens(&counts), message.text("model"));
    if usage == Usage::default() {
        return answer;
    }
    usage += answer;
    usage
}

fn tokens(counts: &Object<'_>) -> Tokens {
    let mut usage = Tokens::default();
    usage.output_tokens = counts.count("output_tokens");
    usage.cache_read_tokens = counts.count("cache_read_input_tokens");
    usage.cache_write_tokens = counts.count("cache_creation_input_tokens");
    usage.cache_write_hour_tokens = counts
        .object("cache_creation")
        .count("ephemeral_1h_input_tokens");
    usage.input_tokens = (counts.count("input_tokens"))
        .saturating_add(usage.cache_read_tokens)
        .saturating_add(usage.cache_write_tokens);
    usage
}

/// Adds a response's blocks. Also returns whether the last one is text.
fn blocks(chat: &mut ChatBuilder, content: &Content<'_>) -> (Verdict, bool) {
    chat.resume();
    if let Some(text) = content.json.str() {
        chat.text(text.into_owned());
        return (Verdict::Used, true);
    }
    let mut verdict = Verdict::Used;
    let mut ends_with_text = false;
    // A bare string is rare, so the items are split again only as far as one may be.
    let mut items = content.json.items().enumerate();
    for (at, block) in content.blocks.iter().enumerate() {
        let bare_text = || Some(items.find(|it| it.0 == at)?.1.str()?.into_owned());
        let kind = block.str("type");
        ends_with_text = kind == "text";
        if kind.ends_with("tool_use") {
            let (id, name) = (block.str("id"), block.str("name"));
            chat.tool_call(&id, &name, block.get("input").text_or_json());
            // When this tool is enabled, calling it is the agent's only way to address the person.
            if name == "SendUserMessage" {
                chat.text(block.object("input").str("message").into_owned());
            }
        } else if kind.ends_with("tool_result") {
            // The result of a tool that runs on the server.
            let output = tool_output(block.get("content"));
            chat.tool_result(&block.str("tool_use_id"), output, true);
        } else if let Some(thinking) = block.text("thinking") {
            chat.reasoning(thinking);
        } else if let Some(text) = block.text("text").or_else(bare_text) {
            chat.text(text);
        } else if contains_prose(block) {
            verdict = Verdict::UNKNOWN_PART;
        }
    }
    (verdict, ends_with_text)
}
