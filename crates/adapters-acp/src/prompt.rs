//! Converts a message to the content blocks that its agent accepts.

use agent_client_protocol::v1::schema::{
    AudioContent, BlobResourceContents, ContentBlock, EmbeddedResource, EmbeddedResourceResource,
    ImageContent, PromptCapabilities, ResourceLink, TextContent,
};
use chatalog_domain::{Attachment, Message};

/// Returns the blocks, and a notice for each attachment that the agent does not accept. In the
/// blocks, the notice replaces the attachment.
pub(crate) fn blocks(
    message: &Message,
    accepted: &PromptCapabilities,
) -> (Vec<ContentBlock>, Vec<String>) {
    let text = |text: &str| ContentBlock::Text(TextContent::new(text));
    let mut blocks = Vec::from_iter((!message.text.is_empty()).then(|| text(&message.text)));
    let mut notices = Vec::new();
    for attachment in &message.attachments {
        blocks.push(block(attachment.clone(), accepted).unwrap_or_else(|| {
            let label = attachment.label();
            let notice =
                format!("The attachment {label} was left out: the agent does not accept its type.");
            notices.push(notice.clone());
            text(&notice)
        }));
    }
    (blocks, notices)
}

fn block(attachment: Attachment, accepted: &PromptCapabilities) -> Option<ContentBlock> {
    match attachment {
        Attachment::EmbeddedResource {
            label,
            data,
            content_type,
            ..
        } => {
            if content_type.starts_with("image/") && accepted.image {
                return Some(ContentBlock::Image(ImageContent::new(data, content_type)));
            }
            if content_type.starts_with("audio/") && accepted.audio {
                return Some(ContentBlock::Audio(AudioContent::new(data, content_type)));
            }
            let blob = BlobResourceContents::new(data, label).mime_type(content_type);
            let resource = EmbeddedResourceResource::BlobResourceContents(blob);
            (accepted.embedded_context)
                .then(|| ContentBlock::Resource(EmbeddedResource::new(resource)))
        }
        Attachment::Resource { label, uri, .. } => {
            Some(ContentBlock::ResourceLink(ResourceLink::new(label, uri)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_agent_gets_only_the_kinds_of_content_that_it_accepts() {
        let mut message = Message::user("Look");
        let embedded = |kind| Attachment::embedded(kind, kind, "AA==");
        message.attachments = ["image/png", "audio/wav", "text/csv"].map(embedded).into();
        (message.attachments).push(Attachment::resource("cart.js", "file:///cart.js"));
        let none = PromptCapabilities::new;
        for (accepted, expected, left_out) in [
            (none(), ["text", "text", "text"], 3),
            (
                none().image(true).audio(true),
                ["image", "audio", "text"],
                1,
            ),
            (none().embedded_context(true), ["resource"; 3], 0),
        ] {
            let (blocks, notices) = blocks(&message, &accepted);
            let kinds: Vec<_> = blocks.iter().map(|it| json!(it)["type"].take()).collect();
            assert_eq!(
                kinds,
                [&["text"][..], &expected, &["resource_link"]].concat()
            );
            assert_eq!(notices.len(), left_out);
        }
    }
}
