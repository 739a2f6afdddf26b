//! The link in a tool's result, for hosts that show calls.

use serde_json::Value;

use crate::SessionLink;

/// The session or chat that a tool's result links to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenLink {
    /// The link.
    pub link: SessionLink,
    /// What the link opens.
    pub kind: LinkKind,
}

/// What a link opens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkKind {
    /// A session, at its default chat.
    Session,
    /// A chat other than the default chat.
    Chat,
}

impl OpenLink {
    /// Extracts a result's own link. Lists have no such link, and links inside a quoted
    /// conversation are ignored.
    pub fn in_result(result: &str) -> Option<Self> {
        let link: SessionLink = match serde_json::from_str::<Value>(result) {
            Ok(document) => document.get("openLink")?.as_str()?.parse().ok()?,
            Err(_) => (result.split(['(', ')']).skip(1)).find_map(|it| it.parse().ok())?,
        };
        let kind = link.chat().map_or(LinkKind::Session, |_| LinkKind::Chat);
        Some(Self { link, kind })
    }
}
