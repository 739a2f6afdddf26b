//! The turns of an open conversation.

use std::collections::VecDeque;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    BlobResourceContents, CancelNotification, ContentBlock, EmbeddedResource,
    EmbeddedResourceResource, ImageContent, PermissionOption, PermissionOptionKind, PromptRequest,
    RequestPermissionOutcome, RequestPermissionResponse, ResourceLink, SelectedPermissionOutcome,
    SessionId, TextContent,
};
use async_trait::async_trait;
use chatalog_domain::{Attachment, Message, NativeId, ProviderId, ToolCallId, TurnId};
use chatalog_ports::{Agent, AgentOutput};

use crate::connection::{Connection, Incoming, is_lost};
use crate::translation::Translation;

pub(crate) struct AcpAgent {
    connection: Connection,
    id: NativeId,
    translation: Translation,
    questions: VecDeque<Question>,
    is_cancelling: bool,
}

/// A request for permission that is still open.
struct Question {
    call: ToolCallId,
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse>,
}

impl AcpAgent {
    pub(crate) fn new(connection: Connection, id: NativeId, provider: &ProviderId) -> Self {
        Self {
            connection,
            id,
            translation: Translation::new(provider),
            questions: VecDeque::new(),
            is_cancelling: false,
        }
    }

    fn session(&self) -> SessionId {
        SessionId::new(self.id.as_str())
    }

    fn withdraw_questions(&mut self) {
        for question in self.questions.drain(..) {
            self.translation.withdraw(question.call);
            respond(question.responder, RequestPermissionOutcome::Cancelled);
        }
    }
}

#[async_trait]
impl Agent for AcpAgent {
    fn conversation(&self) -> NativeId {
        self.id.clone()
    }

    fn is_gone(&self) -> bool {
        self.connection.incoming.is_closed()
    }

    fn prompt(&mut self, turn: &TurnId, message: &Message) {
        // What came outside a turn, such as the replay of a loaded conversation, belongs to none.
        while let Ok(stale) = self.connection.incoming.try_recv() {
            if let Incoming::Permission(_, responder) = stale {
                respond(responder, RequestPermissionOutcome::Cancelled);
            }
        }
        self.translation.begin(turn.clone());
        self.is_cancelling = false;
        (self.connection).prompt(&PromptRequest::new(self.session(), blocks(message)));
    }

    async fn next(&mut self) -> AgentOutput {
        loop {
            if let Some(output) = self.translation.pop() {
                return output;
            }
            match self.connection.incoming.recv().await {
                Some(Incoming::Update(update)) if *update.session_id.0 == *self.id.as_str() => {
                    self.translation.update(update.update);
                }
                Some(Incoming::Update(_)) => {}
                Some(Incoming::Permission(_, responder)) if self.is_cancelling => {
                    respond(responder, RequestPermissionOutcome::Cancelled);
                }
                Some(Incoming::Permission(request, responder))
                    if option(&request.options, true).is_none() =>
                {
                    respond(responder, choose(&request.options, false));
                    self.translation.refuse(request.tool_call);
                }
                Some(Incoming::Permission(request, responder)) => {
                    let call = self.translation.permission(request.tool_call);
                    let options = request.options;
                    self.questions.push_back(Question {
                        call,
                        options,
                        responder,
                    });
                }
                Some(Incoming::Reply(reply)) if !reply.as_ref().is_err_and(is_lost) => {
                    self.withdraw_questions();
                    self.translation.end(reply, &self.connection.words.borrow());
                }
                Some(Incoming::Reply(_)) | None => {
                    let error = self.connection.lost().await;
                    self.translation.lose(error);
                }
            }
        }
    }

    fn answer(&mut self, call: &ToolCallId, is_granted: bool) {
        let at = self.questions.iter().position(|it| it.call == *call);
        if let Some(question) = at.and_then(|at| self.questions.remove(at)) {
            respond(question.responder, choose(&question.options, is_granted));
        }
    }

    fn cancel(&mut self) {
        self.is_cancelling = true;
        // If this fails the agent is gone, which `next` tells.
        let _ = (self.connection.agent).send_notification(CancelNotification::new(self.session()));
        self.withdraw_questions();
    }

    async fn close(&mut self) {
        self.connection.close().await;
    }
}

/// Options are told by their kind, since ids and order differ between agents. A lasting one is never
/// taken: the answer is about one call, and the agent may keep such a rule beyond this session.
fn option(options: &[PermissionOption], is_granted: bool) -> Option<&PermissionOption> {
    let kind = if is_granted {
        PermissionOptionKind::AllowOnce
    } else {
        PermissionOptionKind::RejectOnce
    };
    options.iter().find(|it| it.kind == kind)
}

fn choose(options: &[PermissionOption], is_granted: bool) -> RequestPermissionOutcome {
    option(options, is_granted).map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}

fn respond(responder: Responder<RequestPermissionResponse>, outcome: RequestPermissionOutcome) {
    // If this fails the agent is gone, which `next` tells.
    let _ = responder.respond(RequestPermissionResponse::new(outcome));
}

fn blocks(message: &Message) -> Vec<ContentBlock> {
    let attachment = |attachment: &Attachment| match attachment.clone() {
        Attachment::EmbeddedResource {
            data, content_type, ..
        } if content_type.starts_with("image/") => {
            ContentBlock::Image(ImageContent::new(data, content_type))
        }
        Attachment::EmbeddedResource {
            label,
            data,
            content_type,
            ..
        } => {
            let blob = BlobResourceContents::new(data, label).mime_type(content_type);
            ContentBlock::Resource(EmbeddedResource::new(
                EmbeddedResourceResource::BlobResourceContents(blob),
            ))
        }
        Attachment::Resource { label, uri, .. } => {
            ContentBlock::ResourceLink(ResourceLink::new(label, uri))
        }
        other => ContentBlock::Text(TextContent::new(other.label())),
    };
    let text =
        (!message.text.is_empty()).then(|| ContentBlock::Text(TextContent::new(&*message.text)));
    text.into_iter()
        .chain(message.attachments.iter().map(attachment))
        .collect()
}

#[cfg(test)]
mod tests {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};

    use super::*;

    #[test]
    fn a_lasting_option_is_never_chosen() {
        for (kinds, expected) in [
            (
                &[AllowAlways, RejectAlways, RejectOnce, AllowOnce][..],
                [Some("AllowOnce"), Some("RejectOnce")],
            ),
            (&[AllowAlways, RejectOnce], [None, Some("RejectOnce")]),
            (&[AllowAlways, RejectAlways], [None, None]),
        ] {
            let offer = |kind: &_| PermissionOption::new(format!("{kind:?}"), "", *kind);
            let options: Vec<_> = kinds.iter().map(offer).collect();
            let outcome = |id: Option<&'static str>| {
                let selected = id.map(SelectedPermissionOutcome::new);
                selected.map_or(
                    RequestPermissionOutcome::Cancelled,
                    RequestPermissionOutcome::Selected,
                )
            };
            let chosen = [true, false].map(|is_granted| choose(&options, is_granted));
            assert_eq!(chosen, expected.map(outcome));
        }
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn an_agent_is_gone_once_its_process_has_exited() {
        let mut command = crate::AgentCommand::new("sh");
        command.args = vec!["-c".into(), "read line".into()];
        let (process, pipes) =
            crate::process::Process::start("sh".as_ref(), &command, "/".as_ref()).unwrap();
        let connection = Connection::open(process, pipes).await.unwrap();
        let mut agent = AcpAgent::new(connection, "a".parse().unwrap(), &ProviderId::claude());
        assert!(!agent.is_gone());
        // Any line makes it exit.
        agent.cancel();
        assert!(agent.connection.incoming.recv().await.is_none());
        assert!(agent.is_gone());
    }
}
