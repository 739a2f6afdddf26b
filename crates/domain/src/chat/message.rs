//! The message that starts a turn.

use serde::{Deserialize, Serialize};

use crate::Meta;

/// The message that starts a turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The text, without any context that the agent's harness wrapped around it.
    pub text: String,
    /// Who sent the message.
    pub origin: MessageOrigin,
    /// Attached images and files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The host's own data.
    #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
    pub meta: Meta,
}

impl Message {
    /// A message without attachments.
    pub fn new(origin: MessageOrigin, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            origin,
            attachments: Vec::new(),
            meta: Meta::new(),
        }
    }

    /// A message that a person typed.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(MessageOrigin::User, text)
    }

    /// Whether the message has neither text nor attachments.
    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.attachments.is_empty()
    }

    /// Whether the message starts with a slash command, such as `/review`, rather than a path.
    #[doc(hidden)]
    pub fn is_command(&self) -> bool {
        let word = self.text.split_whitespace().next().unwrap_or_default();
        word.strip_prefix('/').is_some_and(|it| !it.contains('/'))
    }
}

/// Who sent a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
#[non_exhaustive]
pub enum MessageOrigin {
    /// A person.
    User,
    /// Another agent, such as the parent of a subagent.
    Agent,
    /// A tool.
    Tool,
    /// A hook, a schedule or an autopilot.
    Automation,
    /// The agent's harness, such as when a background task ends.
    SystemNotification,
}

/// An image or file attached to a message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum Attachment {
    /// Content included in the message.
    #[non_exhaustive]
    EmbeddedResource {
        /// The display name.
        label: String,
        /// The content in Base64.
        data: String,
        /// The media type.
        content_type: String,
    },
    /// A reference to content elsewhere, which Chatalog never follows.
    #[non_exhaustive]
    Resource {
        /// The display name.
        label: String,
        /// The content's location.
        uri: String,
    },
}

impl Attachment {
    /// Content of this media type, given in Base64.
    pub fn embedded(
        label: impl Into<String>,
        content_type: impl Into<String>,
        data: impl Into<String>,
    ) -> Self {
        Self::EmbeddedResource {
            label: label.into(),
            data: data.into(),
            content_type: content_type.into(),
        }
    }

    /// A reference to content elsewhere.
    pub fn resource(label: impl Into<String>, uri: impl Into<String>) -> Self {
        let label = label.into();
        let uri = uri.into();
        Self::Resource { label, uri }
    }

    /// The display name.
    pub fn label(&self) -> &str {
        match self {
            Self::EmbeddedResource { label, .. } | Self::Resource { label, .. } => label,
        }
    }
}
