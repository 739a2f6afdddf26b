//! The link in a tool's result, for hosts that show calls.

use serde_json::Value;

use crate::SessionLink;

/// What a tool's result offers to open.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenLink {
    /// The link.
    pub link: SessionLink,
    /// What it opens.
    pub kind: LinkKind,
}

/// What a link opens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkKind {
    /// A session, at its default chat.
    Session,
    /// One of its other chats.
    Chat,
}

impl OpenLink {
    /// The link that a result is about. Lists have none, and one in a quoted conversation never
    /// counts.
    pub fn in_result(result: &str) -> Option<Self> {
        let link: SessionLink = match serde_json::from_str::<Value>(result) {
            Ok(document) => document.get("openLink")?.as_str()?.parse().ok()?,
            Err(_) => (result.split(['(', ')']).skip(1)).find_map(|it| it.parse().ok())?,
        };
        let kind = link.chat().map_or(LinkKind::Session, |_| LinkKind::Chat);
        Some(Self { link, kind })
    }
}
