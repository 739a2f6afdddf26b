//! The inputs and outputs of tools, and attachments.

use std::borrow::Cow;

use chatalog_domain::{Attachment, FolderUri, Title, ToolCall, ToolCallId, ToolContent};

use crate::json::{Json, Object};

/// The tool name of a call for which the transcript has only the result.
pub(super) const UNKNOWN_TOOL: &str = "unknown";

/// The arguments that best describe a call, in order of preference.
const DESCRIPTIVE_ARGUMENTS: [&str; 23] = [
    "command",
    "commands",
    "cmd",
    "pattern",
    "file_path",
    "filePath",
    "absolute_path",
    "dir_path",
    "path",
    "notebook_path",
    "query",
    "url",
    "skill",
    "description",
    "task_name",
    "prompt",
    "target_file",
    "relativeWorkspacePath",
    "relative_workspace_path",
    "glob_pattern",
    "globPattern",
    "search_term",
    "searchTerm",
];

/// Creates a running call, with a description derived from its input.
pub(crate) fn running_call(id: ToolCallId, name: &str, input: Option<String>) -> ToolCall {
    let mut call = ToolCall::running(id, if name.is_empty() { UNKNOWN_TOOL } else { name });
    call.invocation_message =
        (input.as_deref().and_then(describe_input)).unwrap_or(call.invocation_message);
    call.tool_input = input;
    call
}

/// Summarizes a call's input in one line.
fn describe_input(input: &str) -> Option<String> {
    let subject = match Object::parse(input) {
        Some(arguments) => DESCRIPTIVE_ARGUMENTS.iter().find_map(|name| {
            let value = arguments.get(name);
            value.str().or_else(|| command_line(value))
        })?,
        None => input.into(),
    };
    let line = if subject.starts_with("*** Begin Patch") {
        let files = subject.lines().filter_map(super::changes::patched_file);
        Title::from_prompt(&files.collect::<Vec<_>>().join(", "))
    } else {
        Title::from_prompt(&subject)
    };
    line.map(|line| line.to_string())
}

/// Joins an argument vector into a command line, dropping a wrapper such as `bash -c`.
fn command_line(arguments: Json<'_>) -> Option<Cow<'_, str>> {
    let mut words: Vec<_> = arguments.items().filter_map(Json::str).collect();
    match words.as_slice() {
        [] => None,
        [_, flag, _] if matches!(&**flag, "-c" | "-lc") => words.pop(),
        _ => Some(words.join(" ").into()),
    }
}

/// A tool's output, whether it is a string, a list of blocks or any other JSON.
pub(crate) fn tool_output(output: Json<'_>) -> Vec<ToolContent> {
    let block = |json: Json<'_>| {
        let block = json.object();
        if let Some((content_type, data)) = embedded(&block) {
            return Some(ToolContent::embedded(content_type, data));
        }
        let text = block.get("text").str().map(Cow::into_owned);
        let text = text.or_else(|| json.text_or_json())?;
        (!text.is_empty()).then_some(ToolContent::text(text))
    };
    if output.raw().starts_with('[') {
        output.items().filter_map(block).collect()
    } else {
        block(output).into_iter().collect()
    }
}

/// The image or document that a message block attaches, whether embedded or given by path or URL.
pub(crate) fn block_attachment(block: &Object<'_>) -> Option<Attachment> {
    if let Some((content_type, data)) = embedded(block) {
        let label = block.first_text(&["displayName", "title"]);
        let label = label.unwrap_or(content_type.clone());
        return Some(Attachment::embedded(label, content_type, data));
    }
    let location = block.first_text(&["path", "filePath", "image_url", "url"]);
    location
        .or_else(|| block.object("source").first_text(&["url", "path"]))
        .map(file_attachment)
}

/// An attachment that is given as a path or a URL.
pub(crate) fn file_attachment(location: String) -> Attachment {
    if let Some((content_type, data)) = data_url(&location) {
        return Attachment::embedded(content_type.clone(), content_type, data);
    }
    let name = location.rsplit(['/', '\\']).next().unwrap_or_default();
    let uri = FolderUri::parse(&location).map(|uri| uri.to_string());
    Attachment::resource(name.to_owned(), uri.unwrap_or(location))
}

/// The media type and Base64 data of a block, which can come in three shapes.
fn embedded(block: &Object<'_>) -> Option<(String, String)> {
    let source = block.object("source");
    if source.str("type") == "base64" {
        return source.text("media_type").zip(source.text("data"));
    }
    let direct = block
        .first_text(&["mimeType", "mediaType"])
        .and_then(|kind| Some((kind, block.text("data").or_else(|| source.text("data"))?)));
    direct.or_else(|| data_url(&block.str("image_url")))
}

fn data_url(url: &str) -> Option<(String, String)> {
    let (content_type, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
    Some((content_type.to_owned(), data.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_described_by_its_most_descriptive_argument() {
        for (input, expected) in [
            (
                r#"{"description":"List","command":"ls\n-l"}"#,
                Some("ls -l"),
            ),
            (r#"{"command":["bash","-lc","ls src"]}"#, Some("ls src")),
            (r#"{"command":["git","status"]}"#, Some("git status")),
            (
                "*** Begin Patch\n*** Add File: a\n+x\n*** Delete File: b",
                Some("a, b"),
            ),
            ("free text", Some("free text")),
            (r#"{"timeout":3}"#, None),
        ] {
            assert_eq!(describe_input(input).as_deref(), expected);
        }
    }

    #[test]
    fn output_of_any_shape_is_kept() {
        let json = r#"{"out":[{"text":"a"},{"image_url":"data:image/png;base64,AA"},{"n":1},""]}"#;
        let text = ToolContent::text;
        let image = ToolContent::embedded("image/png", "AA");
        let output = tool_output(Object::parse(json).unwrap().get("out"));
        assert_eq!(output, [text("a"), image, text(r#"{"n":1}"#)]);
    }
}
