//! A request's tool calls. The response has a part for each call, in its place among the text but
//! usually without arguments or a result. Those are in the result's metadata, under other names.

use std::borrow::Cow;

use chatalog_domain::{Message, Timestamp, ToolContent, TurnState};
use serde_json::json;

use super::editor::uri_path;
use super::reply::markdown;
use crate::build::{ChatBuilder, ChildChat, tool_output};
use crate::json::{Json, Object};
use crate::spill::Spill;

pub(super) const TOOL_PART: &str = "toolInvocationSerialized";

/// The editor's ids of tools whose name for the model is not simply the id in snake case.
const RENAMED: [(&str, &str); 10] = [
    ("copilot_editNotebook", "edit_notebook_file"),
    ("copilot_fetchWebPage", "fetch_webpage"),
    ("copilot_findFiles", "file_search"),
    ("copilot_findTestFiles", "test_search"),
    ("copilot_findTextInFiles", "grep_search"),
    ("copilot_insertEdit", "insert_edit_into_file"),
    ("copilot_listDirectory", "list_dir"),
    ("copilot_multiReplaceString", "multi_replace_string_in_file"),
    ("copilot_replaceString", "replace_string_in_file"),
    ("copilot_searchCodebase", "semantic_search"),
];

/// The prefixes of the result of a call that could not be carried out.
const ERRORS: [&str; 2] = ["ERROR while calling tool", "ERROR: Your input to the tool"];

/// How deep the tree of a rendered result is searched for text.
const MAX_DEPTH: u8 = 64;

pub(super) struct Calls<'a> {
    parts: &'a [Object<'a>],
    /// The calls as the model made them, each with the index of its part.
    made: Vec<(Object<'a>, Option<usize>)>,
    /// How many of `made`, from the start, need no more writing unless they have a part.
    written: usize,
    results: Object<'a>,
    has_parts: bool,
}

impl<'a> Calls<'a> {
    pub(super) fn new(parts: &'a [Object<'a>], metadata: &Object<'a>) -> Self {
        let rounds = metadata.get("toolCallRounds").objects();
        let made = rounds.flat_map(|it| it.get("toolCalls").objects());
        let mut made: Vec<_> = made.map(|it| (it, None)).collect();
        let own = parts.iter().enumerate();
        let own = own.filter(|(_, it)| is_tool(it) && !it.has("subAgentInvocationId"));
        let mut unpaired: Vec<_> = own.filter(|(_, it)| !is_internal(it)).collect();
        // Older versions give a part an id of its own, and there the order must decide.
        let tests: [fn(&Object<'_>, &Object<'_>) -> bool; 2] = [
            |call, part| call.str("id").split("__vscode").next() == Some(&part.str("toolCallId")),
            |call, part| call.str("name") == tool_name(part),
        ];
        for is_same in tests {
            unpaired.retain(|(index, part)| {
                let mut free = made.iter_mut().filter(|it| it.1.is_none());
                let found = free.find(|(call, _)| is_same(call, part));
                found.map(|it| it.1 = Some(*index)).is_none()
            });
        }
        // A tool can have a name that `RENAMED` lacks.
        let free: Vec<_> = made.iter_mut().filter(|it| it.1.is_none()).collect();
        if free.len() == unpaired.len() {
            (free.into_iter().zip(unpaired)).for_each(|(call, part)| call.1 = Some(part.0));
        }
        Self {
            parts,
            made,
            written: 0,
            results: metadata.object("toolCallResults"),
            has_parts: parts.iter().any(is_tool),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.made.is_empty() && !self.has_parts
    }

    /// Adds the call of the part at `index`, after any earlier calls that have no part.
    pub(super) fn write(&mut self, index: usize, chat: &mut ChatBuilder) {
        let part = &self.parts[index];
        if let Some(at) = self.made.iter().position(|it| it.1 == Some(index)) {
            self.write_without_part(at, chat);
            self.write_call(&self.made[at].0, part, chat);
        } else if !is_internal(part) && self.parent_of(part).is_none() {
            self.write_call(&Object::default(), part, chat);
        }
    }

    /// Adds the remaining calls that have no part.
    pub(super) fn write_rest(&mut self, chat: &mut ChatBuilder) {
        self.write_without_part(self.made.len(), chat);
    }

    /// The subagents that the request started. Their calls are parts of the same response.
    pub(super) fn subagents(&self, time: Option<Timestamp>, spill: &Spill) -> Vec<ChildChat> {
        let subagent = |(index, part): (usize, &Object<'a>)| {
            let data = part.object("toolSpecificData");
            let id = part.text("toolCallId").filter(|_| is_subagent(part))?;
            let mut chat = ChatBuilder::new(true, &[], spill);
            chat.set_time(time);
            chat.prompt(Some(id.clone()), Message::user(data.str("prompt")));
            for own in self
                .parts
                .iter()
                .filter(|it| is_tool(it) && !is_internal(it))
            {
                if self.parent_of(own) == Some(index) {
                    self.write_call(&Object::default(), own, &mut chat);
                }
            }
            if let Some(result) = data.text("result") {
                chat.text(result);
                chat.end(TurnState::Complete);
            }
            Some(ChildChat {
                title: data.first_text(&["description", "agentName"]),
                call: Some(id.clone()),
                history: chat.finish(),
                id,
                ..ChildChat::default()
            })
        };
        self.parts.iter().enumerate().filter_map(subagent).collect()
    }

    /// The index of the part whose subagent made this call.
    fn parent_of(&self, part: &Object<'_>) -> Option<usize> {
        let id = part.text("subAgentInvocationId")?;
        let is_parent = |it: &Object<'_>| it.str("toolCallId") == id && is_subagent(it);
        let parent = self.parts.iter().position(is_parent);
        parent.filter(|_| part.str("toolCallId") != id)
    }

    fn write_without_part(&mut self, end: usize, chat: &mut ChatBuilder) {
        let earlier = self.made.iter().take(end).skip(self.written);
        for (call, _) in earlier.filter(|it| it.1.is_none()) {
            self.write_call(call, &Object::default(), chat);
        }
        self.written = self.written.max(end);
    }

    /// Either `call` or `part` can be empty.
    fn write_call(&self, call: &Object<'_>, part: &Object<'_>, chat: &mut ChatBuilder) {
        let id = part.text("toolCallId").or_else(|| call.text("id"));
        let id = id.unwrap_or_default();
        let name = call.text("name").unwrap_or_else(|| tool_name(part));
        let input = call.get("arguments").text_or_json();
        chat.tool_call(&id, &name, input.or_else(|| shown_input(part)));

        let result = self.results.object(&call.str("id"));
        let mut content: Vec<_> = result
            .get("content")
            .items()
            .flat_map(result_item)
            .collect();
        if content.is_empty() {
            content = shown_output(part);
        }
        let is_open = part.bool("isComplete") == Some(false) || !part.has("isConfirmed");
        if !content.is_empty() || !is_open || has_failed(part) {
            let is_error = matches!(content.first(), Some(ToolContent::Text { text, .. })
                if ERRORS.iter().any(|it| text.starts_with(it)));
            chat.tool_result(&id, content, !is_error && !has_failed(part));
        }
    }
}

/// Adds an edit that no tool made, as in the editor's edit mode.
pub(super) fn write_edit(id: &str, part: &Object<'_>, chat: &mut ChatBuilder) {
    let edits = part.get("edits").items().flat_map(Json::objects);
    let text: String = edits.map(|it| it.str("text")).collect();
    let input = json!({"filePath": uri_path(&part.object("uri")), "newText": text});
    chat.tool_call(id, "textEdit", Some(input.to_string()));
    chat.tool_result(id, Vec::new(), true);
}

fn is_tool(part: &Object<'_>) -> bool {
    part.str("kind") == TOOL_PART
}

fn is_subagent(part: &Object<'_>) -> bool {
    part.object("toolSpecificData").str("kind") == "subagent"
}

/// Whether the part is a step that another tool took, and no call of the model.
fn is_internal(part: &Object<'_>) -> bool {
    part.str("toolId").ends_with("_internal")
}

/// The name under which the model knows the part's tool.
fn tool_name(part: &Object<'_>) -> String {
    let id = part.str("toolId");
    if let Some((_, name)) = RENAMED.iter().find(|it| it.0 == id) {
        return (*name).to_owned();
    }
    let Some(camel_case) = id.strip_prefix("copilot_") else {
        return id.into_owned();
    };
    let mut name = String::new();
    for letter in camel_case.chars() {
        name.extend(letter.is_ascii_uppercase().then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn has_failed(part: &Object<'_>) -> bool {
    /// The kinds of confirmation with which a person denies or skips a call.
    const REFUSALS: [u8; 2] = [0, 5];
    let confirmation = part.object("isConfirmed").integer("type");
    let state = part
        .object("toolSpecificData")
        .object("terminalCommandState");
    part.bool("isConfirmed") == Some(false)
        || confirmation.is_some_and(|it| REFUSALS.contains(&it))
        || part.object("resultDetails").flag("isError")
        || state.integer("exitCode").is_some_and(|it: i64| it != 0)
}

/// What the part shows of its arguments. A cancelled or running request has nothing else.
fn shown_input(part: &Object<'_>) -> Option<String> {
    let data = part.object("toolSpecificData");
    let command = data
        .object("commandLine")
        .first_text(&["userEdited", "original"]);
    if let Some(command) = command.or_else(|| data.text("command")) {
        return Some(json!({"command": command}).to_string());
    }
    if is_subagent(part) {
        let task = json!({"description": data.str("description"), "prompt": data.str("prompt")});
        return Some(task.to_string());
    }
    let file = || {
        let uris = part.object("invocationMessage").object("uris");
        let path = uri_path(&uris.members().next()?.1.object())?;
        Some(json!({"filePath": path}).to_string())
    };
    (data.get("rawInput").text_or_json())
        .or_else(|| part.object("resultDetails").text("input"))
        .or_else(file)
        .or_else(|| Some(markdown(part.get("invocationMessage"))).filter(|it| !it.is_empty()))
}

fn shown_output(part: &Object<'_>) -> Vec<ToolContent> {
    let data = part.object("toolSpecificData");
    let output = part.object("resultDetails").get("output");
    let texts = output
        .objects()
        .filter(|it| it.flag("isText") || !it.has("mimeType"));
    let mut text: String = texts.map(|it| it.str("value")).collect();
    if text.is_empty() {
        let terminal = data.object("terminalCommandOutput").str("text");
        let terminal = anstream::adapter::strip_str(&terminal).to_string();
        let others = [output.str().map(Cow::into_owned), data.text("result")];
        text = others.into_iter().flatten().next().unwrap_or(terminal);
    }
    Vec::from_iter((!text.is_empty()).then(|| ToolContent::text(text)))
}

/// An item of a result is text, an image, or the tree of elements from which a prompt is rendered.
fn result_item(item: Json<'_>) -> Vec<ToolContent> {
    let value = item.object().get("value");
    if value.is_null() {
        return tool_output(item);
    }
    if !value.object().has("node") {
        return tool_output(value);
    }
    let mut text = String::new();
    collect_text(&value.object().object("node"), MAX_DEPTH, &mut text);
    Vec::from_iter((!text.is_empty()).then(|| ToolContent::text(text)))
}

fn collect_text(node: &Object<'_>, depth: u8, text: &mut String) {
    if node.flag("lineBreakBefore") && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(&node.str("text"));
    if let Some(depth) = depth.checked_sub(1) {
        for child in node.get("children").objects() {
            collect_text(&child, depth, text);
        }
    }
}
