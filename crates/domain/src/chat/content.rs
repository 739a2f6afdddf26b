//! The size of a turn, and separating a turn from its content so that the content can leave memory.

use crate::{Attachment, Message, PartId, ResponsePart, ToolContent, Turn, TurnState};

/// About how many bytes a turn or a part takes apart from its texts.
const OVERHEAD_BYTES: usize = 256;

/// The longest message that stays in an outline.
const OUTLINE_MESSAGE_BYTES: usize = 64;

impl Message {
    pub(crate) fn size(&self) -> usize {
        let attached = self.attachments.iter().map(|it| match it {
            Attachment::EmbeddedResource { data, .. } => data.len(),
            Attachment::Resource { uri, .. } => uri.len(),
        });
        OVERHEAD_BYTES + self.text.len() + self.meta.size() + attached.sum::<usize>()
    }
}

impl ResponsePart {
    /// About how many bytes the part takes in memory.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        let text = match self {
            Self::Markdown { content, .. }
            | Self::Reasoning { content, .. }
            | Self::SystemNotification { content, .. } => content.len(),
            Self::ToolCall { tool_call: call } => {
                call.tool_input.as_ref().map_or(0, String::len) + call.result_size()
            }
            Self::Error { error, .. } => error.message.len(),
        };
        OVERHEAD_BYTES + text + self.meta().size()
    }
}

impl Turn {
    /// About how many bytes the turn takes in memory.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        let parts = self.response_parts.iter().map(ResponsePart::size);
        self.message.size() + self.meta.size() + parts.sum::<usize>()
    }

    /// Moves the answer and the message into the returned turn. The outline that remains has the
    /// ids, state, times and usage, and the message's text if that is short.
    #[doc(hidden)]
    #[must_use]
    pub fn take_content(&mut self) -> Self {
        let text = Some(&self.message.text).filter(|it| it.len() <= OUTLINE_MESSAGE_BYTES);
        let outline = Message::new(self.message.origin, text.cloned().unwrap_or_default());
        let message = std::mem::replace(&mut self.message, outline);
        Self {
            response_parts: std::mem::take(&mut self.response_parts),
            ..Self::new(self.id.clone(), message)
        }
    }

    /// Undoes [`take_content`](Self::take_content). A message that the outline has gained is kept.
    #[doc(hidden)]
    pub fn restore_content(&mut self, content: Self) {
        if !content.message.is_empty() || self.message.is_empty() {
            self.message = content.message;
        }
        self.response_parts = content.response_parts;
    }

    /// Like [`restore_content`](Self::restore_content), for a turn that may have ended meanwhile.
    pub(crate) fn restore_final_content(&mut self, content: Self) {
        self.restore_content(content);
        if self.state != TurnState::InProgress {
            self.close();
        }
    }

    /// The texts that can be long, in a fixed order.
    #[doc(hidden)]
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = vec![&mut self.message.text];
        texts.extend(self.message.attachments.iter_mut().map(|it| match it {
            Attachment::EmbeddedResource { data, .. } => data,
            Attachment::Resource { uri, .. } => uri,
        }));
        for part in &mut self.response_parts {
            match part {
                ResponsePart::Markdown { content, .. }
                | ResponsePart::Reasoning { content, .. }
                | ResponsePart::SystemNotification { content, .. } => texts.push(content),
                ResponsePart::ToolCall { tool_call: call } => {
                    texts.extend(&mut call.tool_input);
                    texts.extend(call.content.iter_mut().map(|it| match it {
                        ToolContent::Text { text } => text,
                        ToolContent::EmbeddedResource { data, .. } => data,
                        ToolContent::Subagent { title, .. } => title,
                    }));
                }
                ResponsePart::Error { error, .. } => texts.push(&mut error.message),
            }
        }
        texts
    }

    /// A copy of the turn without its first `count` parts.
    #[doc(hidden)]
    #[must_use]
    pub fn without_first_parts(&self, count: usize) -> Self {
        Self {
            id: self.id.clone(),
            aliases: self.aliases.clone(),
            message: self.message.clone(),
            response_parts: self.response_parts.iter().skip(count).cloned().collect(),
            usage: self.usage.clone(),
            meta: self.meta.clone(),
            ..*self
        }
    }

    /// Gives the parts the ids that they have in a turn with `earlier` parts before them.
    #[doc(hidden)]
    pub fn number_parts_after(&mut self, earlier: u32) {
        for (part, index) in self.response_parts.iter_mut().zip(earlier as usize..) {
            if let ResponsePart::Markdown { id, .. } | ResponsePart::Reasoning { id, .. } = part {
                *id = PartId::at(index);
            }
        }
    }
}

impl PartId {
    /// The id of the text part at this index of its turn.
    pub(crate) fn at(index: usize) -> Self {
        Self::new(format!("p{index}"))
    }
}
