//! What keeps agents from starting work without end.
//!
//! The counters bound one process. Each turn may get a new one, so depth and loops are judged by
//! what is stored.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use chatalog_domain::{CreatedBy, Message, MessageOrigin, QueuedMessage, keys};

use super::{Outcome, Refusal, Tools};
use crate::{ChatHandle, Error, Prompt, Result, TurnQuery};

/// A session at this depth creates no more. One that a person made is at 0.
pub(super) const SPAWN_DEPTH: u32 = 3;

/// The most turns in a chain, each started by the agent of the one before.
pub(super) const HOPS: u32 = 16;

/// Two chats that have each had this many messages in a row from agents stop messaging each other.
/// That also ends an exchange that widens, or whose turns do not come from a queue.
pub(super) const UNATTENDED_MESSAGES: u32 = HOPS / 2;

/// What all callers in this process may still do.
pub(crate) struct FanOut {
    pub(super) sessions: Allowance,
    pub(super) chats: Allowance,
    pub(super) messages: Allowance,
}

pub(super) struct Allowance {
    what: &'static str,
    limit: u32,
    spent: AtomicU32,
}

impl Default for FanOut {
    fn default() -> Self {
        let allowance = |what, limit| Allowance {
            what,
            limit,
            spent: AtomicU32::new(0),
        };
        Self {
            sessions: allowance("created sessions", 25),
            chats: allowance("created chats", 25),
            messages: allowance("sent messages", 50),
        }
    }
}

impl Allowance {
    /// Reserves one before `work` begins, and gives it back if that fails. Work that is dropped
    /// may have happened, so it counts.
    pub(super) async fn spend<T>(&self, work: impl Future<Output = Result<T>>) -> Outcome<T> {
        let Self { what, limit, spent } = self;
        let reserved = spent.try_update(Relaxed, Relaxed, |it| (it < *limit).then_some(it + 1));
        let limit = *limit;
        reserved.map_err(|_| Refusal::FanOut { what, limit })?;
        let done = work.await;
        if done.is_err() {
            spent.fetch_sub(1, Relaxed);
        }
        Ok(done?)
    }
}

impl Tools {
    /// The depth of a session that the caller creates.
    pub(super) async fn next_depth(&self) -> Outcome<u32> {
        let depth = match &self.caller {
            Some(caller) => unless_absent(caller.session.get(&keys::SPAWN_DEPTH).await)?,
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
        let mut creator = CreatedBy::new(caller.session.uri.clone());
        creator.chat = caller.link().chat().cloned();
        creator.turn_id = self.running_message().await?.map(|it| it.id);
        Ok(Some(creator))
    }

    /// The caller's words, one hop further than its own turn. The caller's permissions are not
    /// passed on.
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
        if unless_absent(is_unattended(caller).await)? && is_unattended(recipient).await? {
            return Err(Refusal::Loop.into());
        }
        Ok(())
    }

    async fn running_message(&self) -> Result<Option<QueuedMessage>> {
        match &self.caller {
            Some(caller) => Ok(unless_absent(caller.queue().await)?.into_iter().next()),
            None => Ok(None),
        }
    }
}

/// Whether a chat's latest messages, the waiting ones included, are all from agents.
async fn is_unattended(chat: &ChatHandle) -> Result<bool> {
    let mut waiting = chat.queue().await?;
    let turns = chat
        .turns(TurnQuery::last(UNATTENDED_MESSAGES))
        .await?
        .turns;
    waiting.retain(|it| turns.iter().all(|turn| turn.id != it.id));
    let messages = (turns.iter().map(|it| &it.message)).chain(waiting.iter().map(|it| &it.message));
    let from_agents = (messages.rev()).take_while(|it| it.origin == MessageOrigin::Agent);
    Ok(from_agents.count() >= UNATTENDED_MESSAGES as usize)
}

/// A caller need not be stored. Any other failure must not pass for a caller without a past.
fn unless_absent<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(error) if error.is_absence() || matches!(error, Error::ChatNotFound { .. }) => {
            Ok(T::default())
        }
        result => result,
    }
}
