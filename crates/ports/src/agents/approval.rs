//! Asking whether a tool may run.

use async_trait::async_trait;
use chatalog_domain::SessionLink;
use chatalog_domain::stream::{Permission, ToolRequest};

/// Decides whether a tool may run, usually by asking a person.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Approval: Send + Sync {
    /// Whether the call may run, and who decided. Answering can take any time, and several requests
    /// can be open at once. If the turn ends first, the future is dropped.
    async fn approve(&self, request: ApprovalRequest) -> Permission;
}

/// A call that needs approval.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The chat whose agent makes the call, if that is known.
    pub chat: Option<SessionLink>,
    /// The call. A model wrote its text.
    pub call: ToolRequest,
}

impl ApprovalRequest {
    /// A request for this call.
    pub fn new(chat: Option<SessionLink>, call: ToolRequest) -> Self {
        Self { chat, call }
    }
}
