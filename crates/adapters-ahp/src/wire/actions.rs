//! The actions that clients may dispatch, and what the protocol adds to stored actions.

use ahp_types::actions as ahp;
use ahp_types::state::{self, MessageAttachment};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use chatalog_domain::{Attachment, Message, MessageOrigin};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Result, RpcError, require};

/// Every action that the server accepts.
#[derive(Deserialize)]
#[serde(tag = "type")]
pub(crate) enum ClientAction {
    #[serde(rename = "session/titleChanged")]
    Rename(ahp::SessionTitleChangedAction),
    #[serde(rename = "session/isReadChanged")]
    MarkSessionRead(ahp::SessionIsReadChangedAction),
    #[serde(rename = "session/isArchivedChanged")]
    ArchiveSession(ahp::SessionIsArchivedChangedAction),
    #[serde(rename = "session/activeClientSet")]
    SetActiveClient(ahp::SessionActiveClientSetAction),
    #[serde(rename = "session/activeClientRemoved")]
    RemoveActiveClient(ahp::SessionActiveClientRemovedAction),
    #[serde(rename = "chat/turnStarted")]
    StartTurn(ahp::ChatTurnStartedAction),
    #[serde(rename = "chat/turnCancelled")]
    CancelTurn(ahp::ChatTurnCancelledAction),
    #[serde(rename = "chat/toolCallConfirmed")]
    ConfirmCall(ahp::ChatToolCallConfirmedAction),
    #[serde(rename = "chat/truncated")]
    Truncate(ahp::ChatTruncatedAction),
    #[serde(rename = "chat/draftChanged")]
    SetDraft(ahp::ChatDraftChangedAction),
    #[serde(rename = "chat/pendingMessageSet")]
    SetPending(ahp::ChatPendingMessageSetAction),
    #[serde(rename = "chat/pendingMessageRemoved")]
    RemovePending(ahp::ChatPendingMessageRemovedAction),
    #[serde(rename = "chat/queuedMessagesReordered")]
    ReorderQueue(ahp::ChatQueuedMessagesReorderedAction),
    #[serde(rename = "chat/isReadChanged")]
    MarkChatRead(ahp::ChatIsReadChangedAction),
    #[serde(rename = "chat/isArchivedChanged")]
    ArchiveChat(ahp::ChatIsArchivedChangedAction),
    #[serde(other)]
    Other,
}

impl ClientAction {
    /// Whether the action changes anything that is stored.
    pub(crate) fn is_write(&self) -> bool {
        !matches!(
            self,
            Self::SetActiveClient(_) | Self::RemoveActiveClient(_) | Self::Other
        )
    }
}

pub(crate) fn unsupported() -> RpcError {
    RpcError::invalid("a client cannot dispatch this action on this channel")
}

/// A message to send to an agent.
pub(crate) fn message(sent: &state::Message) -> Result<Message> {
    let origin: MessageOrigin = serde_json::from_value(json!(sent.origin))?;
    require(
        origin == MessageOrigin::User,
        "a client's message must come from the user",
    )?;
    let message = draft(sent)?;
    let is_whole = message.attachments.len() == sent.attachments.iter().flatten().count();
    require(
        is_whole,
        "an attachment must be a resource, an embedded resource or text",
    )?;
    Ok(message)
}

/// What can be stored of a draft. A rejection would erase what the user is typing, so an attachment that
/// cannot be stored is only left out.
pub(crate) fn draft(sent: &state::Message) -> Result<Message> {
    let mut message = Message::user(&sent.text);
    message.attachments = sent
        .attachments
        .iter()
        .flatten()
        .filter_map(attachment)
        .collect();
    for (name, value) in sent.meta.iter().flatten() {
        message.meta.insert(name, value.clone())?;
    }
    Ok(message)
}

fn attachment(sent: &MessageAttachment) -> Option<Attachment> {
    Some(match sent {
        MessageAttachment::Resource(it) => Attachment::resource(&it.label, &it.uri),
        MessageAttachment::EmbeddedResource(it) => {
            Attachment::embedded(&it.label, &it.content_type, &it.data)
        }
        MessageAttachment::Simple(it) => {
            let text = it.model_representation.as_ref().unwrap_or(&it.label);
            Attachment::embedded(&it.label, "text/plain", STANDARD.encode(text))
        }
        _ => return None,
    })
}

/// Adds the two answers to a call that waits, or to the action that makes it wait. Without them, the
/// editor's button promises to allow the tool for the whole session.
pub(crate) fn with_options(mut waiting: Value) -> Value {
    waiting["confirmationTitle"] = json!("Allow this call?");
    waiting["options"] = json!([
        {"id": "allow", "label": "Allow once", "kind": "approve"},
        {"id": "deny", "label": "Deny", "kind": "deny"},
    ]);
    waiting
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(origin: &str, attachment: &Value) -> state::Message {
        serde_json::from_value(
            json!({"text": "Look", "origin": {"kind": origin}, "attachments": [attachment]}),
        )
        .unwrap()
    }

    #[test]
    fn a_message_loses_nothing_and_a_draft_is_never_refused() {
        let text = json!({"type": "simple", "label": "Selection", "modelRepresentation": "let a"});
        let expected = Attachment::embedded("Selection", "text/plain", "bGV0IGE=");
        assert_eq!(
            message(&sent("user", &text)).unwrap().attachments,
            [expected]
        );
        assert!(message(&sent("agent", &text)).is_err());

        let unknown = sent("user", &json!({"type": "hologram", "label": "Cube"}));
        assert!(message(&unknown).is_err());
        assert_eq!(draft(&unknown).unwrap(), Message::user("Look"));
    }
}
