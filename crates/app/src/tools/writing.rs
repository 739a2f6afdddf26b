//! The tools that change something. Each checks its call, and the dispatcher has the resulting
//! change approved before it is applied.

use chatalog_domain::keys;
use chatalog_domain::tools::{
    CreateChat, CreateSession, DeleteSession, InvalidArgument, SendMessage,
};
use chatalog_ports::{AgentError, AgentErrorKind, Quota};

use super::guards::{CHATS, MESSAGES, SESSIONS};
use super::{Outcome, Refusal, ToolErrorKind, Tools};
use crate::{ChatHandle, DeleteOutcome, Error, NewChat, NewSession, Prompt, Result, Session};

/// A call that has passed its guards.
pub(super) enum Change {
    CreateSession(Box<NewSession>, Prompt),
    CreateChat(Session, NewChat, Prompt),
    SendMessage(ChatHandle, Prompt),
    DeleteSession(Session),
}

impl Change {
    pub(super) fn quota(&self) -> Option<Quota> {
        match self {
            Self::CreateSession(..) => Some(SESSIONS),
            Self::CreateChat(..) => Some(CHATS),
            Self::SendMessage(..) => Some(MESSAGES),
            Self::DeleteSession(_) => None,
        }
    }
}

impl Tools {
    pub(super) async fn check_create_session(&self, args: CreateSession) -> Outcome<Change> {
        let own = self.caller.as_ref().map(|it| it.session().uri().provider());
        let provider = (args.provider.map(|it| it.0))
            .or_else(|| own.or(self.default_provider.as_ref()).cloned())
            .ok_or_else(|| required_without_caller("provider"))?;
        let mut new = NewSession::new(provider)
            .workspace(args.workspace.0)
            .set(&keys::SPAWN_DEPTH, &self.next_depth().await?);
        if let Some(creator) = self.creator().await? {
            new = new.set(&keys::CREATED_BY, &creator);
        }
        let prompt = self.prompt(args.prompt.0).await?;
        let continuation = &self.services.continuation;
        let usable = continuation.check_agent(new.provider(), new.folder()).await;
        usable.map_err(argument_error)?;
        Ok(Change::CreateSession(new.into(), prompt))
    }

    pub(super) async fn check_create_chat(&self, args: CreateChat) -> Outcome<Change> {
        let session = match (args.session, &self.caller) {
            (Some(link), _) => self.chat(&link.0).await?.session().clone(),
            (None, Some(caller)) => caller.session().clone(),
            (None, None) => return Err(required_without_caller("session").into()),
        };
        let new = (args.title.iter()).fold(NewChat::new(), |new, it| new.title(it.0.as_str()));
        let prompt = self.prompt(args.prompt.0).await?;
        // Check the agent first, or a failed send would leave an empty chat.
        let folder = session.row().await?.working_directory;
        let provider = session.uri().provider();
        let usable = self.services.continuation.check_agent(provider, folder);
        usable.await.map_err(Error::from)?;
        Ok(Change::CreateChat(session, new, prompt))
    }

    pub(super) async fn check_send_message(&self, args: SendMessage) -> Outcome<Change> {
        let chat = self.chat(&args.session.0).await?;
        self.check_recipient(&chat).await?;
        self.services.store.storage(&chat.chat).await?;
        let prompt = self.prompt(args.message.0).await?;
        Ok(Change::SendMessage(chat, prompt))
    }

    pub(super) async fn check_delete_session(&self, args: DeleteSession) -> Outcome<Change> {
        let uri = args.session.0.session().clone();
        let session = self.services.handles.session(uri);
        if (self.caller.as_ref()).is_some_and(|caller| caller.session().uri() == session.uri()) {
            return Err(Refusal::OwnSession.into());
        }
        // A host can delete an excluded session, but agents must see it as missing.
        self.services.store.entry(session.uri()).await?;
        let may_be_own = self.caller.is_none() || self.is_caller_guessed;
        if may_be_own && Box::pin(self.is_running(&session)).await? {
            return Err(Refusal::Running.into());
        }
        Ok(Change::DeleteSession(session))
    }

    pub(super) async fn apply(&self, change: Change) -> Result<String> {
        Ok(match change {
            Change::CreateSession(new, prompt) => {
                let sent = Box::pin(self.services.handles.start_session(*new, prompt)).await?;
                let link = sent.chat.link();
                format!("Created a session and sent the prompt ({link}).")
            }
            Change::CreateChat(session, new, prompt) => {
                let chat = Box::pin(session.add_chat(new)).await?.value;
                Box::pin(chat.send(prompt)).await?;
                format!("Created a chat and sent the prompt ({}).", chat.link())
            }
            Change::SendMessage(chat, prompt) => {
                let link = chat.link();
                let sent = Box::pin(chat.send(prompt)).await?;
                if sent.elsewhere {
                    format!(
                        "The message is queued for a machine that has the chat's agent and folder ({link})."
                    )
                } else if sent.queued {
                    format!("The chat is busy, so the message is queued ({link}).")
                } else {
                    format!("Sent the message ({link}).")
                }
            }
            Change::DeleteSession(session) => {
                let later = match session.delete().await? {
                    DeleteOutcome::Removed => "",
                    DeleteOutcome::Unfinished(_) => " Some of its files will be removed later.",
                };
                format!("Deleted the session {}.{later}", session.uri())
            }
        })
    }
}

fn required_without_caller(field: &str) -> InvalidArgument {
    InvalidArgument::new(field, "it is required, because there is no current session")
}

/// Converts an agent's error into an error about the argument of `create_session` that caused it.
fn argument_error(error: AgentError) -> ToolErrorKind {
    match error.kind() {
        AgentErrorKind::NotConfigured => InvalidArgument::new("provider", error).into(),
        AgentErrorKind::NoFolder => InvalidArgument::new("workspace", error).into(),
        _ => Error::from(error).into(),
    }
}
