//! Runs turns in an open conversation, and answers the agent's permission requests.

use std::collections::VecDeque;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CancelNotification, PermissionOption, PermissionOptionKind, PromptCapabilities, PromptRequest,
    RequestPermissionOutcome, RequestPermissionResponse, SelectedPermissionOutcome, SessionId,
};
use async_trait::async_trait;
use chatalog_domain::{Message, NativeId, ProviderId, ToolCallId, TurnId};
use chatalog_ports::{Agent, AgentOutput};

use crate::connection::{Connection, Incoming, is_lost, respond};
use crate::prompt::blocks;
use crate::translation::Translation;

pub(crate) struct AcpAgent {
    connection: Connection,
    id: NativeId,
    accepted: PromptCapabilities,
    translation: Translation,
    pending: VecDeque<PendingPermission>,
    is_cancelling: bool,
}

/// A permission request that has not been answered yet.
struct PendingPermission {
    call: ToolCallId,
    options: Vec<PermissionOption>,
    responder: Responder<RequestPermissionResponse>,
}

impl AcpAgent {
    pub(crate) fn new(
        connection: Connection,
        id: NativeId,
        provider: &ProviderId,
        accepted: PromptCapabilities,
    ) -> Self {
        Self {
            connection,
            id,
            accepted,
            translation: Translation::new(provider),
            pending: VecDeque::new(),
            is_cancelling: false,
        }
    }

    fn session(&self) -> SessionId {
        SessionId::new(self.id.as_str())
    }

    fn cancel_pending(&mut self) {
        for request in self.pending.drain(..) {
            self.translation.withdraw(request.call);
            respond(request.responder, RequestPermissionOutcome::Cancelled);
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
        self.connection.discard_incoming();
        self.translation.begin(turn.clone());
        self.is_cancelling = false;
        let (blocks, notices) = blocks(message, &self.accepted);
        for notice in notices {
            self.translation.notice(notice);
        }
        (self.connection).prompt(&PromptRequest::new(self.session(), blocks));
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
                    if single_call_option(&request.options, true).is_none() =>
                {
                    respond(responder, choose(&request.options, false));
                    self.translation.refuse(request.tool_call);
                }
                Some(Incoming::Permission(request, responder)) => {
                    let call = self.translation.permission(request.tool_call);
                    self.pending.push_back(PendingPermission {
                        call,
                        options: request.options,
                        responder,
                    });
                }
                Some(Incoming::Reply(reply)) if !reply.as_ref().is_err_and(is_lost) => {
                    self.cancel_pending();
                    let reply = reply.map_err(|error| self.connection.explain(&error));
                    self.translation.end(reply);
                }
                Some(Incoming::Reply(_)) | None => {
                    let error = self.connection.lost().await;
                    self.translation.connection_lost(error);
                }
            }
        }
    }

    fn answer(&mut self, call: &ToolCallId, is_granted: bool) {
        let at = self.pending.iter().position(|it| it.call == *call);
        if let Some(request) = at.and_then(|at| self.pending.remove(at)) {
            respond(request.responder, choose(&request.options, is_granted));
            if !is_granted {
                self.translation.deny(request.call);
            }
        }
    }

    fn cancel(&mut self) {
        self.is_cancelling = true;
        // A failure means that the agent has exited, which `next` reports.
        let _ = (self.connection.agent).send_notification(CancelNotification::new(self.session()));
        self.cancel_pending();
    }

    async fn close(&mut self) {
        self.connection.close().await;
    }
}

/// Finds the option that allows or rejects a single call, by its kind, since ids and order differ
/// between agents. An "always" option is never chosen: the answer is about one call, and the agent
/// may keep such a rule beyond this session.
fn single_call_option(options: &[PermissionOption], is_granted: bool) -> Option<&PermissionOption> {
    let kind = if is_granted {
        PermissionOptionKind::AllowOnce
    } else {
        PermissionOptionKind::RejectOnce
    };
    options.iter().find(|it| it.kind == kind)
}

fn choose(options: &[PermissionOption], is_granted: bool) -> RequestPermissionOutcome {
    single_call_option(options, is_granted).map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}

#[cfg(test)]
mod tests {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};

    use super::*;

    #[test]
    fn an_always_option_is_never_chosen() {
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
        let mut agent = AcpAgent::new(
            connection,
            "a".parse().unwrap(),
            &ProviderId::claude(),
            PromptCapabilities::new(),
        );
        assert!(!agent.is_gone());
        // The fake agent exits when it reads any line.
        agent.cancel();
        assert!(agent.connection.incoming.recv().await.is_none());
        assert!(agent.is_gone());
    }
}
