//! Synchronising one session with a profile, one step at a time.

use chatalog_domain::{Backing, ChatId, Problem, SessionUri};
use chatalog_ports::LockWait;

use super::comparison::{Comparison, Step};
use super::sync::{ProfileSync, SyncResult, SyncTrigger};
use crate::store::ChatRef;
use crate::{Error, Result};

/// The limit on steps for one session. Each step takes the lock again, so the limit allows for
/// every kind of step plus some retries after races.
const MAX_STEPS: usize = 16;

impl ProfileSync<'_> {
    pub(super) async fn run(
        &self,
        session: &SessionUri,
        trigger: SyncTrigger,
    ) -> Result<SyncResult> {
        let lock_wait = match trigger {
            SyncTrigger::Read => LockWait::Brief,
            _ => LockWait::Full,
        };
        let mut done = SyncResult::default();
        let mut claimed = Vec::new();
        for _ in 0..MAX_STEPS {
            let comparison = Comparison::new(self, session, lock_wait).await?;
            match comparison.next_step(trigger, &claimed) {
                Step::Hide => {
                    let exclusion = self.exclusion(session, self.deleted_in_profile());
                    self.vscode.store.log_entries(vec![exclusion]).await?;
                    return Ok(done);
                }
                Step::Claim(backings) => {
                    drop(comparison);
                    for (chat, backing) in backings {
                        self.claim(session, &chat, backing, &mut done).await?;
                        claimed.push(chat);
                    }
                }
                Step::RecordIntent => comparison.record_intent().await?,
                Step::Pull => done.is_updated |= Box::pin(comparison.pull(trigger)).await?,
                Step::Push => done.is_mirrored |= comparison.push().await?,
                Step::Finish => return comparison.finish(trigger, done).await,
            }
        }
        let session = session.clone();
        Err(Error::Conflict { session })
    }

    async fn claim(
        &self,
        session: &SessionUri,
        chat: &ChatId,
        backing: Backing,
        done: &mut SyncResult,
    ) -> Result<()> {
        let chat = ChatRef::new(session, chat);
        match self.vscode.chats.set_backing(&chat, backing).await {
            Ok(_) => {
                self.vscode.import_cache.forget(session).await?;
                done.is_updated = true;
            }
            Err(Error::BackingTaken { .. }) => {
                let cause = format!(
                    "a chat of {session} has no turns: its conversation was deleted, or is another chat's"
                );
                done.problems.push(Problem::new(&self.profile, cause));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
