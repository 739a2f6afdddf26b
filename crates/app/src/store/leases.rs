//! Leases, which distinguish a running chat from a chat whose process has died.

use chatalog_domain::{
    Activity, ChatRecord, ErrorInfo, SessionPayload, SessionUri, StorageId, StoredTurn, Turn,
};
use chatalog_ports::{Claim, Lease, LockWait, StoredChat, TurnScope};
use futures_util::future::BoxFuture;

use super::{ChatRef, Locked, Store};
use crate::Result;

impl Store {
    /// Takes the lease for running or recording a chat. Returns `None` if the lease is already
    /// held.
    pub(crate) async fn take_lease(&self, chat: &StorageId) -> Result<Option<Lease>> {
        Ok(self.leases.take(chat, Claim::Holder).await?)
    }

    /// Whether a process is running or recording the chat. A lease holder takes the session's lock
    /// before it writes a turn, so a caller that holds that lock can rely on `false`.
    pub(crate) async fn is_leased(&self, chat: &StorageId) -> Result<bool> {
        Ok(self.leases.is_held(chat, Claim::Holder).await?)
    }

    /// Reads a chat, after ending any turn whose process has died. If the chat cannot be written at
    /// the moment, the returned copy still shows that turn as ended.
    pub(crate) fn read_chat<'a>(
        &'a self,
        storage: &'a StorageId,
        scope: TurnScope,
    ) -> BoxFuture<'a, Result<StoredChat>> {
        Box::pin(async move {
            let chat = self.chats.read(storage, scope).await?;
            if !is_live(&chat) || self.is_leased(storage).await? {
                return Ok(chat);
            }
            let name = ChatRef::new(&chat.record.session, &chat.record.entry.id);
            let recovered = Box::pin(self.recover(&name)).await;
            let mut chat = self.chats.read(storage, scope).await?;
            // Check the lease again. Recovery may have failed because a new lease holder had the lock,
            // and that holder's turn really is running.
            if let Err(error) = recovered
                && is_live(&chat)
                && !self.is_leased(storage).await?
            {
                tracing::warn!(chat = %name.link(), %error, "an abandoned turn could not be ended");
                chat.record.activity = Activity::Error;
                for stored in chat.turns.iter_mut().filter(|it| it.is_live()) {
                    stored.turn = abandoned(stored.turn.clone());
                }
            }
            Ok(chat)
        })
    }

    /// Checks the lease of each chat that a payload shows as running, and returns whether any lease
    /// was missing. The payload is corrected too, in case the session could not be written.
    pub(crate) async fn check_running(
        &self,
        session: &SessionUri,
        payload: &mut SessionPayload,
    ) -> bool {
        let mut any_dead = false;
        for id in payload.running_chats() {
            let checked = async {
                let storage = self.storage(&ChatRef::new(session, &id)).await?;
                if self.is_leased(&storage).await? {
                    return Ok(None);
                }
                self.read_chat(&storage, TurnScope::None).await.map(Some)
            };
            match Box::pin(checked).await {
                Ok(None) => {}
                Ok(Some(now)) => {
                    payload.set_activity(&id, now.record.activity);
                    any_dead = true;
                }
                Err(error) => {
                    tracing::warn!(%session, %error, "a running chat could not be checked");
                }
            }
        }

        any_dead
    }

    /// Ends the turns of processes that have died since the last call.
    pub(crate) async fn recover_abandoned(&self) -> Result<()> {
        for storage in self.leases.take_ended().await? {
            if let Err(error) = self.read_chat(&storage, TurnScope::None).await {
                tracing::debug!(%storage, %error, "a chat that was leased is gone or damaged");
            }
        }
        Ok(())
    }

    /// Ends the chat's running turn, unless a process holds the lease.
    async fn recover(&self, chat: &ChatRef) -> Result<()> {
        let mut locked = self.lock(&chat.session, LockWait::Brief).await?;
        let chat = locked.chat(&chat.id).await?;
        if self.is_leased(&chat.entry.storage).await? {
            return Ok(());
        }
        self.end_abandoned(locked, chat).await
    }

    /// Ends the turn that an earlier lease holder left running, if there is one.
    pub(crate) async fn end_abandoned(&self, locked: Locked<'_>, chat: ChatRecord) -> Result<()> {
        let last = self.last_turn(&chat.entry.storage).await?;
        let running = last.filter(StoredTurn::is_live);
        let ended = running.map(|it| abandoned(it.turn));
        if ended.is_some() || chat.activity.is_running() {
            let ended = ended.into_iter().collect();
            Box::pin(self.write_turns(locked.unobserved(), chat, ended, None)).await?;
        }
        Ok(())
    }
}

fn is_live(chat: &StoredChat) -> bool {
    chat.record.activity.is_running() || chat.turns.iter().any(StoredTurn::is_live)
}

fn abandoned(mut turn: Turn) -> Turn {
    let message = "The process that ran this turn died.";
    turn.fail(ErrorInfo::new(ErrorInfo::PROCESS_DIED, message));
    turn.close();
    turn
}
