//! The turns that clients have started, and their requests for permission.

use std::time::Duration;

use async_trait::async_trait;
use chatalog_app::{Prompt, Sent};
use chatalog_domain::stream::Permission;
use chatalog_domain::{ChatId, Message, SessionLink, ToolCallId, TurnId};
use chatalog_ports::{Approval, ApprovalRequest};
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::limits;

/// How long an answer waits for its request, since a client can see the call a moment earlier.
const REQUEST_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Turns {
    questions: Questions,
    running: TaskTracker,
    stopping: CancellationToken,
}

#[derive(Default, Clone)]
struct Questions(watch::Sender<Vec<Question>>);

struct Question {
    request: ApprovalRequest,
    answer: oneshot::Sender<Permission>,
}

impl Turns {
    /// A prompt whose turn runs in this process, and asks the clients for permission.
    pub(crate) fn prompt(&self, message: Message, id: Option<TurnId>) -> Prompt {
        id.into_iter().fold(
            Prompt::new(message).approval(self.questions.clone()),
            Prompt::id,
        )
    }

    /// Cancels the turn if the server stops first, since nobody could answer its requests then.
    pub(crate) fn track(&self, mut sent: Sent) {
        let stopping = self.stopping.clone();
        self.running.spawn(async move {
            let mut ended = stopping.run_until_cancelled(sent.wait()).await;
            if ended.is_none() {
                let cancelled = sent.chat.cancel_turn(&sent.turn).await;
                ended = Some(cancelled.and(sent.wait().await));
            }
            if let Some(Err(error)) = ended {
                tracing::debug!(%error, "a client's message left no turn");
            }
        });
    }

    /// Answers a call. Returns `false` if no turn of this server waits for that.
    pub(crate) async fn answer(
        &self,
        chat: &SessionLink,
        call: &ToolCallId,
        permission: Permission,
    ) -> bool {
        let is_asked = |it: &Question| it.is_about(chat, call);
        let mut questions = self.questions.0.subscribe();
        drop(
            timeout(
                REQUEST_DELAY,
                questions.wait_for(|all| all.iter().any(is_asked)),
            )
            .await,
        );
        let mut found = None;
        self.questions
            .0
            .send_modify(|all| found = all.iter().position(is_asked).map(|it| all.remove(it)));
        found.is_some_and(|it| it.answer.send(permission).is_ok())
    }

    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        self.running.close();
        if timeout(limits::STOP_TIME, self.running.wait())
            .await
            .is_err()
        {
            tracing::warn!("some turns did not end before the server stopped");
        }
    }
}

impl Question {
    /// An agent asks in the name of its own chat, even for a call of one of its subagents.
    fn is_about(&self, chat: &SessionLink, call: &ToolCallId) -> bool {
        let is_subagent = chat.chat().is_some_and(ChatId::is_subagent);
        let is_asker =
            |asker: &SessionLink| asker == chat || is_subagent && asker.session() == chat.session();
        self.request.call.id == *call
            && self.request.chat.as_ref().is_some_and(is_asker)
            && !self.answer.is_closed()
    }
}

#[async_trait]
impl Approval for Questions {
    async fn approve(&self, request: ApprovalRequest) -> Permission {
        let (answer, answered) = oneshot::channel();
        self.0.send_modify(|all| {
            all.retain(|it| !it.answer.is_closed());
            all.push(Question { request, answer });
        });
        answered.await.unwrap_or(Permission::Denied)
    }
}
