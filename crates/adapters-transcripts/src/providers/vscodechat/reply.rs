//! Joins the pieces of a reply. VS Code splits a sentence at each file name, and a code block at each edit.

use super::editor::uri_path;
use crate::build::ChatBuilder;
use crate::json::{Json, Object};

/// The text since the last part of another kind.
#[derive(Default)]
pub(super) struct Reply {
    text: String,
    /// Whether the text starts inside a code block that an edit interrupted.
    is_in_empty_block: bool,
}

impl Reply {
    pub(super) fn push(&mut self, piece: &str) {
        self.text.push_str(piece);
    }

    /// Adds the name of a file or symbol.
    pub(super) fn push_reference(&mut self, part: &Object<'_>) {
        let target = part.object("inlineReference");
        let name = part.text("name").or_else(|| target.text("name"));
        let name = name.or_else(|| {
            let path = uri_path(&target).or_else(|| uri_path(&target.object("uri")))?;
            let name = path.rsplit(['/', '\\']).find(|it| !it.is_empty());
            name.map(str::to_owned)
        });
        if let Some(name) = name {
            self.text.extend(["`", &name, "`"]);
        }
    }

    /// Adds the text to `chat`, without the empty code blocks in which the editor shows its edits.
    pub(super) fn flush(&mut self, chat: &mut ChatBuilder) {
        let mut kept = String::new();
        // Where the content of the open code block starts in `kept`, and where its fence does.
        let mut open = self.is_in_empty_block.then_some((0, 0));
        let is_empty = |kept: &str, content: usize| kept[content..].trim().is_empty();
        for line in std::mem::take(&mut self.text).split_inclusive('\n') {
            let after_fence = line.trim_start().strip_prefix("```");
            let is_fence = after_fence.is_some_and(|it| !it.trim_start_matches('`').contains('`'));
            match open.take_if(|_| is_fence) {
                Some((content, fence)) if is_empty(&kept, content) => {
                    kept.truncate(fence);
                    continue;
                }
                None if is_fence => open = Some((kept.len() + line.len(), kept.len())),
                _ => {}
            }
            kept.push_str(line);
        }
        let unclosed = open.filter(|(content, _)| is_empty(&kept, *content));
        self.is_in_empty_block = unclosed.is_some();
        kept.truncate(unclosed.map_or(kept.len(), |(_, fence)| fence));
        chat.text(kept.trim_start_matches(['\r', '\n']).trim_end().to_owned());
    }
}

/// The text of a value that is either a string or Markdown in `value`.
pub(super) fn markdown(value: Json<'_>) -> String {
    let text = value.str().unwrap_or_else(|| value.object().str("value"));
    text.into_owned()
}
