//! A tool call, assembled from its updates. Any update may be missing, even the first.

use std::collections::BTreeSet;

use agent_client_protocol::v1::schema::{
    ContentBlock, Diff, Meta, ToolCallContent, ToolCallStatus, ToolCallUpdateFields, ToolKind,
};
use chatalog_domain::stream::ToolRequest;
use chatalog_domain::{FileEdit, ToolCallId, ToolContent, TurnId};
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Call {
    /// The latest value of each field but the content.
    fields: ToolCallUpdateFields,
    /// The content sent before the call returned, which is often just a description of the call.
    interim_content: Vec<ToolContent>,
    result: Vec<ToolContent>,
    /// A command's output, which Codex streams in a protocol extension.
    terminal: String,
    diffs: Vec<Diff>,
    pub(crate) is_withdrawn: bool,
    pub(crate) is_denied: bool,
}

impl Call {
    pub(crate) fn update(&mut self, update: ToolCallUpdateFields, meta: Option<&Meta>) {
        let had_returned = self.has_returned();
        let known = &mut self.fields;
        let has_new_raw_output =
            update.raw_output.is_some() && update.raw_output != known.raw_output;
        known.name = update.name.or(known.name.take());
        known.kind = update.kind.or(known.kind);
        known.title = update.title.or(known.title.take());
        let is_allowed = |it: &ToolCallStatus| !had_returned || !is_unfinished(*it);
        known.status = update.status.filter(is_allowed).or(known.status);
        known.raw_input = update.raw_input.or(known.raw_input.take());
        known.locations = update.locations.or(known.locations.take());
        known.raw_output = update.raw_output.or(known.raw_output.take());
        let output = meta.and_then(|meta| meta.get("terminal_output_delta")?["data"].as_str());
        self.terminal.push_str(output.unwrap_or_default());

        let (mut blocks, mut diffs) = (Vec::new(), Vec::new());
        for content in update.content.into_iter().flatten() {
            match content {
                ToolCallContent::Content(content) => blocks.extend(block(content.content)),
                ToolCallContent::Diff(diff) => diffs.push(diff),
                _ => {}
            }
        }
        if !diffs.is_empty() {
            self.diffs = diffs;
        }
        match self.success() {
            None if blocks.is_empty() => {}
            Some(_) if blocks.is_empty() => {
                if had_returned && (output.is_some() || has_new_raw_output) {
                    self.prefer_longer_output();
                }
            }
            Some(_) => self.result = blocks,
            None => self.interim_content = blocks,
        }
    }

    /// Replaces a text result with the raw or terminal output if that is longer. Late output can
    /// arrive in a different field than the result did.
    fn prefer_longer_output(&mut self) {
        let raw = self.fields.raw_output.as_ref().map(raw_text);
        let outputs = raw.into_iter().chain([self.terminal.clone()]);
        if let [ToolContent::Text { text, .. }] = &mut self.result[..] {
            let longest = outputs.max_by_key(String::len).unwrap_or_default();
            if longest.len() > text.len() {
                *text = longest;
            }
        }
    }

    /// Whether an update starts a new call with the same id, rather than reporting progress.
    pub(crate) fn is_new_call(&self, update: &ToolCallUpdateFields) -> bool {
        let has_other_title = update.title.is_some() && update.title != self.fields.title;
        update.status.is_some_and(is_unfinished) && (has_other_title || update.raw_input.is_some())
    }

    pub(crate) fn has_returned(&self) -> bool {
        self.success().is_some()
    }

    /// `None` until the call has returned.
    pub(crate) fn success(&self) -> Option<bool> {
        match self.fields.status? {
            ToolCallStatus::Completed => Some(true),
            ToolCallStatus::Failed => Some(false),
            _ => None,
        }
    }

    /// The call as a request. Most agents send no tool name, so the tool's kind stands in for it.
    pub(crate) fn request(&self, id: ToolCallId) -> ToolRequest {
        let fields = &self.fields;
        let kind = fields.kind.filter(|kind| *kind != ToolKind::Other);
        let kind =
            kind.and_then(|kind| Some(serde_json::to_value(kind).ok()?.as_str()?.to_owned()));
        let name = fields.name.clone().or(kind).or(fields.title.clone());
        ToolRequest::new(id, name.unwrap_or_else(|| "tool".to_owned()))
            .with_description(fields.title.clone())
            .with_input(self.input().as_ref().map(Value::to_string))
    }

    /// The call's arguments or, if the agent sent none, the paths that the call touches.
    fn input(&self) -> Option<Value> {
        let located = self.fields.locations.iter().flatten().map(|it| &it.path);
        let paths = located.chain(self.diffs.iter().map(|it| &it.path));
        let paths: BTreeSet<_> = paths.map(|it| it.to_string_lossy()).collect();
        let files = || (!paths.is_empty()).then(|| serde_json::json!({"paths": paths}));
        self.fields.raw_input.clone().or_else(files)
    }

    /// What the call returned, from the first field that is not empty.
    pub(crate) fn result(&self) -> Vec<ToolContent> {
        let text = |text: String| (!text.is_empty()).then(|| vec![ToolContent::text(text)]);
        (Some(self.result.clone()).filter(|it| !it.is_empty()))
            .or_else(|| text(self.terminal.clone()))
            .or_else(|| text(raw_text(self.fields.raw_output.as_ref()?)))
            .unwrap_or_else(|| self.interim_content.clone())
    }

    /// One edit for each file. Some agents report only the changed pieces, which are joined.
    pub(crate) fn take_edits(&mut self, turn: &TurnId, id: &ToolCallId) -> Vec<FileEdit> {
        let mut edits = Vec::<FileEdit>::new();
        for diff in std::mem::take(&mut self.diffs) {
            let path = diff.path.to_string_lossy();
            if let Some(edit) = edits.iter_mut().find(|it| it.path == path) {
                join(&mut edit.before, diff.old_text);
                join(&mut edit.after, Some(diff.new_text));
            } else {
                let mut edit = FileEdit::new(turn.clone(), id.clone(), path).after(diff.new_text);
                edit.before = diff.old_text.map(String::into_bytes);
                edits.push(edit);
            }
        }
        edits
    }
}

fn is_unfinished(status: ToolCallStatus) -> bool {
    matches!(status, ToolCallStatus::Pending | ToolCallStatus::InProgress)
}

fn join(content: &mut Option<Vec<u8>>, piece: Option<String>) {
    if let Some(piece) = piece {
        let content = content.get_or_insert_default();
        if content.last().is_some_and(|last| *last != b'\n') {
            content.push(b'\n');
        }
        content.extend(piece.into_bytes());
    }
}

fn block(content: ContentBlock) -> Option<ToolContent> {
    Some(match content {
        ContentBlock::Image(image) => ToolContent::embedded(image.mime_type, image.data),
        other => ToolContent::text(text_of(other)?),
    })
}

/// A block as Markdown, if it has such a form.
pub(crate) fn text_of(content: ContentBlock) -> Option<String> {
    use agent_client_protocol::v1::schema::EmbeddedResourceResource::TextResourceContents;
    match content {
        ContentBlock::Text(text) => Some(text.text),
        ContentBlock::ResourceLink(link) => Some(format!("[{}]({})", link.name, link.uri)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            TextResourceContents(text) => Some(text.text),
            _ => None,
        },
        _ => None,
    }
}

fn raw_text(output: &Value) -> String {
    let mut fields = ["content", "output", "message", "error"].into_iter();
    let text = (output.as_str()).or_else(|| fields.find_map(|field| output[field].as_str()));
    text.map_or_else(|| output.to_string(), str::to_owned)
}
