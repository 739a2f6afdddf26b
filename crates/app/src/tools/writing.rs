//! The tools that change something. The dispatcher has had each call approved.

use chatalog_domain::keys;
use chatalog_domain::tools::{
    CreateChat, CreateSession, DeleteSession, InvalidArgument, SendMessage,
};
use chatalog_ports::AgentErrorKind;

use super::{Outcome, Refusal, ToolErrorKind, Tools};
use crate::{DeleteOutcome, Error, NewChat, NewSession};

impl Tools {
    pub(super) async fn create_session(&self, args: CreateSession) -> Outcome {
        let own = self.caller.as_ref().map(|it| it.session.uri.provider());
        let provider = (args.provider.map(|it| it.0))
            .or_else(|| own.or(self.default_provider.as_ref()).cloned())
            .ok_or_else(|| required_without_caller("provider"))?;
        let mut new = NewSession::new(provider)
            .workspace(args.workspace.0)
            .set(&keys::SPAWN_DEPTH, &self.next_depth().await?);
        if let Some(creator) = self.creator().await? {
            new = new.set(&keys::CREATED_BY, &creator);
        }
        let start = Box::pin(
            self.app
                .start_session(new, self.prompt(args.prompt.0).await?),
        );
        let sent = self.app.fan_out.sessions.spend(start).await;
        let link = sent.map_err(blame_argument)?.chat.link();
        Ok(format!("Created a session and sent the prompt ({link})."))
    }

    pub(super) async fn create_chat(&self, args: CreateChat) -> Outcome {
        let session = match (args.session, &self.caller) {
            (Some(link), _) => self.chat(&link.0).await?.session,
            (None, Some(caller)) => caller.session.clone(),
            (None, None) => return Err(required_without_caller("session").into()),
        };
        let new = (args.title.iter()).fold(NewChat::new(), |new, it| new.title(it.0.as_str()));
        let prompt = self.prompt(args.prompt.0).await?;
        let start = Box::pin(async {
            // Without an agent there would be an empty chat left over.
            let folder = session.row().await?.working_directory;
            let agents = self.app.agents()?;
            agents.check(session.uri.provider(), folder).await?;
            session.add_chat(new).await?.value.send(prompt).await
        });
        let link = self.app.fan_out.chats.spend(start).await?.chat.link();
        Ok(format!("Created a chat and sent the prompt ({link})."))
    }

    pub(super) async fn send_message(&self, args: SendMessage) -> Outcome {
        let chat = self.chat(&args.session.0).await?;
        self.check_recipient(&chat).await?;
        let delivery = Box::pin(chat.send(self.prompt(args.message.0).await?));
        let (sent, link) = (
            self.app.fan_out.messages.spend(delivery).await?,
            chat.link(),
        );
        Ok(if sent.queued {
            format!("The chat is busy, so the message is queued ({link}).")
        } else {
            format!("Sent the message ({link}).")
        })
    }

    pub(super) async fn delete_session(&self, args: DeleteSession) -> Outcome {
        let uri = args.session.0.session();
        if (self.caller.as_ref()).is_some_and(|caller| caller.session.uri == *uri) {
            return Err(Refusal::OwnSession.into());
        }

        // A host can delete an excluded session, but for an agent that does not exist.
        self.app.entry(uri).await?;
        Ok(match self.app.session(uri.clone()).delete().await? {
            DeleteOutcome::Removed => format!("Deleted the session {uri}."),
            DeleteOutcome::Unfinished(_) => {
                format!("Deleted the session {uri}. Some of its files will be removed later.")
            }
        })
    }
}

fn required_without_caller(field: &str) -> InvalidArgument {
    InvalidArgument::new(field, "it is required, because there is no current session")
}

/// Names the argument of `create_session` that no agent can be started with.
fn blame_argument(failure: ToolErrorKind) -> ToolErrorKind {
    if let ToolErrorKind::Failed(error) = &failure
        && let Error::Agent(error) = &**error
    {
        match error.kind() {
            AgentErrorKind::NotConfigured => return InvalidArgument::new("provider", error).into(),
            AgentErrorKind::NoFolder => return InvalidArgument::new("workspace", error).into(),
            _ => {}
        }
    }
    failure
}
