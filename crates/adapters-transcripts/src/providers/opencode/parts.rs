//! The parts of OpenCode's messages: attachments, tool calls and token counts.

use chatalog_domain::{Attachment, ToolContent, Usage};

use crate::build::{file_attachment, tool_output};
use crate::json::Object;

/// A file given by URL or, in OpenCode 2, embedded.
pub(super) fn attachment(file: &Object<'_>) -> Attachment {
    match file.text("mime").zip(file.text("data")) {
        Some((mime, data)) => {
            Attachment::embedded(file.text("name").unwrap_or(mime.clone()), mime, data)
        }
        None => file_attachment(file.first_text(&["url", "uri"]).unwrap_or_default()),
    }
}

/// The output of a finished call, including any error.
pub(super) fn result(state: &Object<'_>) -> Vec<ToolContent> {
    let error = state.get("error");
    let error = Some(error.object().get("message"))
        .filter(|it| !it.is_null())
        .unwrap_or(error);
    let embedded = |file: &Object<'_>| match attachment(file) {
        Attachment::EmbeddedResource {
            data, content_type, ..
        } => Some(ToolContent::embedded(content_type, data)),
        _ => None,
    };
    let mut content = tool_output(state.get("output"));
    let blocks = state.get("content");
    for block in blocks.items().chain(blocks.str().map(|_| blocks)) {
        content.extend(embedded(&block.object()).map_or_else(|| tool_output(block), |it| vec![it]));
    }
    content.extend(tool_output(error));
    let files = state.get("attachments").objects();
    content.extend(files.filter_map(|file| embedded(&file)));
    content
}

/// A message records only the tokens of its last step, so the steps are summed if that gives more.
pub(super) fn usage<'a>(
    message: &Object<'_>,
    parts: impl Iterator<Item = &'a Object<'a>>,
) -> Usage {
    let mut steps = Usage::default();
    for step in parts.filter(|part| part.str("type") == "step-finish") {
        steps += tokens(&step.object("tokens"));
    }
    let own = tokens(&message.object("tokens"));
    let total = |it: &Usage| it.input_tokens.saturating_add(it.output_tokens);
    let mut usage = if total(&steps) > total(&own) {
        steps
    } else {
        own
    };
    usage.model = (message.text("modelID")).or_else(|| message.object("model").text("id"));
    usage
}

fn tokens(tokens: &Object<'_>) -> Usage {
    let mut usage = Usage::default();
    usage.cache_read_tokens = tokens.object("cache").count("read");
    usage.cache_write_tokens = tokens.object("cache").count("write");
    usage.input_tokens = (tokens.count("input"))
        .saturating_add(usage.cache_read_tokens)
        .saturating_add(usage.cache_write_tokens);
    // Some versions include reasoning in the output count. Only the total shows which kind this is.
    usage.output_tokens = tokens.count("output");
    if tokens.count("total") != usage.input_tokens.saturating_add(usage.output_tokens) {
        usage.output_tokens = (usage.output_tokens).saturating_add(tokens.count("reasoning"));
    }
    usage
}
