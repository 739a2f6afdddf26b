//! The content blocks and token counts that most agents have taken over from the models' APIs.

use std::borrow::Cow;

use chatalog_domain::{Attachment, Message, Tokens, ToolContent};

use super::ChatReader;
use crate::build::{block_attachment, tool_output};
use crate::json::{Json, Object};
use crate::problems::verdict::contains_prose;

impl ChatReader {
    /// Reads a user message's content, which is a string or a list of blocks. `typed` gives the part of a
    /// text that a person wrote. Tool results among the blocks are added to the chat.
    pub(crate) fn message(
        &mut self,
        content: Json<'_>,
        mut typed: impl FnMut(&str) -> Cow<'_, str>,
    ) -> Message {
        let (mut texts, mut attachments) = (Vec::from_iter(content.str()), Vec::new());
        for block in content.items() {
            let fields = block.object();
            if fields.str("type") == "tool_result" {
                self.result_block(&fields);
            } else if let Some(text) = block.str().or_else(|| fields.get("text").str()) {
                texts.push(text);
            } else if let Some(attachment) = attachment(&fields) {
                attachments.push(attachment);
            } else {
                self.skip_part(&fields);
            }
        }
        let texts: Vec<_> = texts
            .iter()
            .map(|it| typed(it))
            .filter(|it| !it.trim().is_empty())
            .collect();
        let mut message = Message::user(texts.join("\n"));
        message.attachments = attachments;
        message
    }

    /// Reads a message's content without taking anything out.
    pub(crate) fn whole_message(&mut self, content: Json<'_>) -> Message {
        self.message(content, |text| text.into())
    }

    /// Adds a reply's content, which is a string, a block or a list of blocks. Returns whether it calls a tool.
    pub(crate) fn reply(&mut self, content: Json<'_>) -> bool {
        let mut has_call = false;
        for part in content.items().chain([content]) {
            let block = part.object();
            match &*block.str("type") {
                "thinking" | "think" | "reasoning" => {
                    self.chat.reasoning(
                        block
                            .first_text(&["thinking", "think", "text"])
                            .unwrap_or_default(),
                    );
                }
                "tool_use" | "toolCall" => {
                    has_call = true;
                    self.call(&block);
                }
                "tool_result" => self.result_block(&block),
                _ => match part.str().or_else(|| block.get("text").str()) {
                    Some(text) => self.chat.text(text.into_owned()),
                    None => self.skip_part(&block),
                },
            }
        }
        has_call
    }

    /// Adds a call, whose name and arguments are its own members or those of its `function`.
    pub(crate) fn call(&mut self, call: &Object<'_>) {
        let nested = call.object("function");
        let function = if nested.has("name") { &nested } else { call };
        let input = ["input", "arguments", "args"]
            .iter()
            .find_map(|it| function.get(it).text_or_json());
        let id = call.first_text(&["toolCallId", "id"]).unwrap_or_default();
        let name = function.str("name");
        if name.is_empty() {
            self.skip_part(call);
        }
        self.chat.tool_call(&id, &name, input);
        self.last_call = id;
    }

    /// Passes over a part that is not understood. If it has words, its record is reported.
    pub(crate) fn skip_part(&mut self, part: &Object<'_>) {
        self.has_unknown_part |= contains_prose(part);
    }

    /// Adds a shell command that the person ran, with its output.
    pub(crate) fn shell_command(&mut self, command: &str, output: &str) {
        self.chat
            .command_output(&format!("! {command}\n\n{output}"));
    }

    fn result_block(&mut self, block: &Object<'_>) {
        // Cline's tools take several queries at once, and give a result for each.
        let (content, mut output) = (block.get("content"), Vec::<ToolContent>::new());
        let mut success = !block.flag("is_error");
        for query in content.objects().filter(|it| it.has("query")) {
            success &= query.bool("success") != Some(false);
            output.extend(
                ["result", "error"]
                    .iter()
                    .flat_map(|it| tool_output(query.get(it))),
            );
        }
        if output.is_empty() {
            output = tool_output(content);
        }
        self.result(&block.str("tool_use_id"), output, success);
    }
}

/// Reads the counts of an agent whose input count leaves out the cache, and adds the cache to it.
/// `names` are the members for input, output, cache reads and cache writes.
pub(crate) fn tokens_with_cache(usage: &Object<'_>, names: [&str; 4]) -> Tokens {
    let [input, output, read, written] = names.map(|it| usage.count(it));
    let input = input.saturating_add(read).saturating_add(written);
    Tokens::new([input, output, read, written])
}

/// Some agents wrap an attachment in a member that is named after its kind.
fn attachment(block: &Object<'_>) -> Option<Attachment> {
    block_attachment(block).or_else(|| {
        block
            .members()
            .find_map(|(_, inner)| block_attachment(&inner.object()))
    })
}
