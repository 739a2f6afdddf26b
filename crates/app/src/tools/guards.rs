//! The guards that keep agents from starting unlimited work, and from deleting their own session.
//!
//! Each turn may run in a new process, so every guard uses only stored state.

use std::time::Duration;

use chatalog_domain::tools::Tool;
use chatalog_domain::{
    ChatKind, CreatedBy, Message, MessageOrigin, QueuedMessage, ToolCall, TurnState, keys,
};
use chatalog_ports::{Quota, StoreErrorKind, TurnScope};

use super::error::SPAWN_DEPTH;
use super::{Outcome, Refusal, Tools};
use crate::{ChatHandle, Error, Prompt, Result, Session, TurnQuery};

/// The maximum length of a chain of turns in which each turn's agent starts the next turn.
pub(super) const HOPS: u32 = 16;

/// Two chats cannot message each other once each has had this many consecutive messages from
/// agents. Unlike the hop limit, this also stops conversations that fan out, or whose turns do not
/// come from a queue.
pub(super) const AGENT_MESSAGES: u32 = HOPS / 2;

/// These quotas are shared by all callers of one data directory.
pub(super) const SESSIONS: Quota = hourly("created sessions", 25);
pub(super) const CHATS: Quota = hourly("created chats", 25);
pub(super) const MESSAGES: Quota = hourly("sent messages", 50);

const fn hourly(name: &'static str, limit: u32) -> Quota {
    Quota {
        name,
        limit,
        window: Duration::from_hours(1),
    }
}

impl Tools {
    /// Reserves one use of the quota before `work` begins, and releases it if the work fails. Work
    /// that is dropped still counts, because it may have taken effect.
    pub(super) async fn with_quota(
        &self,
        quota: Quota,
        work: impl Future<Output = Outcome>,
    ) -> Outcome {
        let quotas = &self.services.quotas;
        let now = self.services.clock.now();
        if !quotas.reserve(quota, now).await.map_err(Error::from)? {
            let Quota { name, limit, .. } = quota;
            return Err(Refusal::FanOut { what: name, limit }.into());
        }
        let done = work.await;
        if done.is_err()
            && let Err(error) = quotas.release(quota, now).await
        {
            tracing::warn!(%error, "a failed call counts against its limit");
        }
        done
    }

    /// Whether any chat of a session is running, in Chatalog or in its agent's own interface.
    pub(super) async fn is_running(&self, session: &Session) -> Result<bool> {
        use StoreErrorKind::{Damaged, Missing};
        for chat in session.chats().await? {
            match self.is_chat_running(&session.chat(chat.id)).await {
                Ok(false) => {}
                // A session whose files are lost must stay deletable.
                Err(Error::Store(error)) if matches!(error.kind(), Missing | Damaged) => {}
                running => return running,
            }
        }
        Ok(false)
    }

    async fn is_chat_running(&self, chat: &ChatHandle) -> Result<bool> {
        let store = &self.services.store;
        let continuation = &self.services.continuation;
        let storage = store.storage(&chat.chat).await?;
        if store.is_leased(&storage).await? {
            return Ok(true);
        }
        let mut record = store.read_chat(&storage, TurnScope::None).await?.record;
        if record.entry.kind == ChatKind::Subagent {
            // Finding a transcript lists all the agent's files, which is too slow for each subagent.
            record.entry.backing = None;
        }
        let (Some(last), record) = continuation.latest(&record).await? else {
            return Ok(false);
        };
        // A deletion can wait for approval so long that its turn no longer counts as running, so a
        // pending deletion is checked separately.
        let is_deleting = |call: &ToolCall| {
            call.is_running() && call.tool_name.ends_with(Tool::DeleteSession.name())
        };
        let awaits_deletion =
            last.turn.state == TurnState::InProgress && last.turn.tool_calls().any(is_deleting);
        Ok(awaits_deletion || continuation.is_running(last.turn, record))
    }

    /// The depth of a session that the caller creates.
    pub(super) async fn next_depth(&self) -> Outcome<u32> {
        let depth = match &self.caller {
            Some(caller) => default_if_missing(caller.session().get(&keys::SPAWN_DEPTH).await)?,
            None => None,
        };
        match depth.unwrap_or(0) {
            depth if depth < SPAWN_DEPTH => Ok(depth + 1),
            _ => Err(Refusal::TooDeep.into()),
        }
    }

    pub(super) async fn creator(&self) -> Result<Option<CreatedBy>> {
        let Some(caller) = &self.caller else {
            return Ok(None);
        };
        let mut creator = CreatedBy::new(caller.session().uri().clone());
        creator.chat = caller.link().chat().cloned();
        creator.turn_id = self.running_message().await?.map(|it| it.id);
        Ok(Some(creator))
    }

    /// Builds the caller's prompt, with one more hop than the caller's own turn. The caller's
    /// permissions are not passed on.
    pub(super) async fn prompt(&self, text: String) -> Outcome<Prompt> {
        let hops = self.running_message().await?.map_or(0, |it| it.hops);
        if hops >= HOPS {
            return Err(Refusal::Loop.into());
        }
        let prompt = Prompt::new(Message::new(MessageOrigin::Agent, text)).hops(hops + 1);
        Ok(prompt.sender(self.caller.as_ref().map(ChatHandle::link)))
    }

    pub(super) async fn check_recipient(&self, recipient: &ChatHandle) -> Outcome<()> {
        let Some(caller) = &self.caller else {
            return Ok(());
        };
        if caller.link() == recipient.link() {
            return Err(Refusal::OwnChat.into());
        }
        if default_if_missing(has_only_agent_messages(caller).await)?
            && has_only_agent_messages(recipient).await?
        {
            return Err(Refusal::Loop.into());
        }
        Ok(())
    }

    async fn running_message(&self) -> Result<Option<QueuedMessage>> {
        match &self.caller {
            Some(caller) => Ok(default_if_missing(caller.queue().await)?.into_iter().next()),
            None => Ok(None),
        }
    }
}

/// Whether a chat's latest messages, the waiting ones included, are all from agents.
async fn has_only_agent_messages(chat: &ChatHandle) -> Result<bool> {
    let mut waiting = chat.queue().await?;
    let latest = TurnQuery::last(AGENT_MESSAGES);
    let turns = chat.turns(latest).await?.turns;
    waiting.retain(|it| turns.iter().all(|turn| turn.id != it.id));
    let messages = (turns.iter().map(|it| &it.message)).chain(waiting.iter().map(|it| &it.message));
    let from_agents = (messages.rev()).take_while(|it| it.origin == MessageOrigin::Agent);
    Ok(from_agents.count() >= AGENT_MESSAGES as usize)
}

/// Returns the default value if the caller is not stored. Other errors are returned, so that a
/// failure is not mistaken for a caller without history.
fn default_if_missing<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.is_missing_chat() => Ok(T::default()),
        result => result,
    }
}
