//! Tool calls and their results.

use serde::{Deserialize, Serialize};

use crate::{ChatUri, Meta, ToolCallId};

/// One call of a tool, with its result if it has returned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for the call.
    pub tool_call_id: ToolCallId,
    /// The name that the model called.
    pub tool_name: String,
    /// The name to show.
    pub display_name: String,
    /// A one-line description of the call, such as its command or path.
    pub invocation_message: String,
    /// The arguments, usually as JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_input: Option<String>,
    /// The call's state.
    #[serde(flatten)]
    pub status: ToolStatus,
    /// The call's output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<ToolContent>,
    /// The host's own data.
    #[serde(rename = "_meta", default, skip_serializing_if = "Meta::is_empty")]
    pub meta: Meta,
}

/// The state of a tool call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "status",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum ToolStatus {
    /// The model is still writing the arguments.
    #[non_exhaustive]
    Streaming {
        /// The arguments so far.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        partial_input: String,
    },
    /// The call is waiting for approval.
    PendingConfirmation,
    /// The call has no result yet.
    #[non_exhaustive]
    Running {
        /// Why the call was allowed to run.
        confirmed: Confirmation,
    },
    /// The call returned. A failed call is completed with `success: false`.
    #[non_exhaustive]
    Completed {
        /// Whether the call succeeded.
        success: bool,
        /// A one-line summary of what the call did.
        past_tense_message: String,
        /// Why the call was allowed to run.
        confirmed: Confirmation,
    },
    /// The call never returned.
    #[non_exhaustive]
    Cancelled {
        /// Why the call never returned.
        reason: CancelReason,
    },
}

/// Why a tool call was allowed to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Confirmation {
    /// No approval was requested, or none was recorded.
    NotNeeded,
    /// A person approved the call.
    UserAction,
    /// A configured rule approved the call.
    Setting,
}

/// Why a tool call never returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CancelReason {
    /// The turn ended before the call returned.
    Skipped,
    /// Approval was refused.
    Denied,
}

/// One block of a tool's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
#[non_exhaustive]
pub enum ToolContent {
    /// Text.
    #[non_exhaustive]
    Text {
        /// The full text.
        text: String,
    },
    /// An image or other binary content.
    #[non_exhaustive]
    EmbeddedResource {
        /// The content in Base64.
        data: String,
        /// The media type.
        content_type: String,
    },
    /// The chat of a subagent that the call started.
    #[non_exhaustive]
    Subagent {
        /// The subagent's chat.
        resource: ChatUri,
        /// The subagent's title.
        title: String,
    },
}

impl ToolContent {
    /// A block of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// Content of this media type, given in Base64.
    pub fn embedded(content_type: impl Into<String>, data: impl Into<String>) -> Self {
        let content_type = content_type.into();
        let data = data.into();
        Self::EmbeddedResource { data, content_type }
    }

    /// A block that links to a subagent's chat.
    pub fn subagent(resource: ChatUri, title: impl Into<String>) -> Self {
        let title = title.into();
        Self::Subagent { resource, title }
    }
}

impl ToolCall {
    /// A call that has started.
    pub fn running(id: ToolCallId, name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            tool_call_id: id,
            display_name: name.clone(),
            invocation_message: name.clone(),
            tool_name: name,
            tool_input: None,
            status: ToolStatus::Running {
                confirmed: Confirmation::NotNeeded,
            },
            content: Vec::new(),
            meta: Meta::new(),
        }
    }

    /// Whether the call still awaits its result.
    pub fn is_running(&self) -> bool {
        use ToolStatus::{Cancelled, Completed};
        !matches!(self.status, Completed { .. } | Cancelled { .. })
    }

    /// Whether approval for the call was refused.
    pub fn was_denied(&self) -> bool {
        let reason = CancelReason::Denied;
        self.status == ToolStatus::Cancelled { reason }
    }

    /// Whether the call returned and reported a failure.
    pub fn has_failed(&self) -> bool {
        matches!(self.status, ToolStatus::Completed { success: false, .. })
    }

    /// Records that the call returned.
    pub fn complete(&mut self, success: bool) {
        self.status = ToolStatus::Completed {
            success,
            past_tense_message: format!("Ran {}", self.display_name),
            confirmed: Confirmation::NotNeeded,
        };
    }

    /// Records that the call never returned.
    pub fn cancel(&mut self, reason: CancelReason) {
        self.status = ToolStatus::Cancelled { reason };
    }

    /// Replaces the result with `content`, unless `content` is shorter. Links to subagents are
    /// kept.
    #[doc(hidden)]
    pub fn keep_longer_result(&mut self, mut content: Vec<ToolContent>) {
        let is_link = |it: &ToolContent| matches!(it, ToolContent::Subagent { .. });
        if size(&content) >= self.result_size() {
            std::mem::swap(&mut self.content, &mut content);
        }
        if !self.content.iter().any(is_link) {
            self.content.extend(content.into_iter().filter(is_link));
        }
    }

    pub(crate) fn result_size(&self) -> usize {
        size(&self.content)
    }

    pub(crate) fn skip_if_running(&mut self) {
        if self.is_running() {
            self.cancel(CancelReason::Skipped);
        }
    }
}

fn size(result: &[ToolContent]) -> usize {
    let bytes = |content: &ToolContent| match content {
        ToolContent::Text { text } => text.len(),
        ToolContent::EmbeddedResource { data, .. } => data.len(),
        ToolContent::Subagent { .. } => 0,
    };
    result.iter().map(bytes).sum()
}
