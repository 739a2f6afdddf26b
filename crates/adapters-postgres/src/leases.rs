//! Leases: rows that count while their holder's control connection is open.
//!
//! All statements use that connection, so a release comes before whatever this process asks next.

use std::sync::Arc;

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{Claim, HeldLease, Lease, Leases, StoreError, Topic};
use futures_util::future::BoxFuture;

use crate::codec::{Result, hash, parse, random};
use crate::connection::{Control, Fence, Fences, Server};

/// Releases its row when it is dropped.
pub(crate) struct RowLease {
    /// `None` until the server has granted the lease.
    fence: Option<Fence>,
    control: Arc<Control>,
    token: i64,
    topics: Vec<Topic>,
}

/// Takes a lease, unless it is held. A lease that this process has lost counts as held until it is dropped.
pub(crate) async fn take(server: &Server, subject: &str, claim: &str) -> Result<Option<RowLease>> {
    if server.fences.token(subject, claim).is_some() {
        return Ok(None);
    }
    let control = server.control().await?;
    let token = random();
    // The guard is made first, so that dropping this future releases a lease that was granted meanwhile.
    let mut lease = RowLease {
        fence: None,
        control: Arc::clone(&control),
        token,
        topics: Vec::new(),
    };
    let sql = "INSERT INTO leases VALUES ($1, $2, $3, $4) ON CONFLICT (subject, claim)
               DO UPDATE SET holder = $3, token = $4, taken_at = now()
               WHERE leases.holder IS DISTINCT FROM $3 AND NOT is_held(leases)
               RETURNING (SELECT session_uri FROM databases WHERE storage = $1)";
    let mut granted = control
        .connection
        .column::<Option<String>>(sql, &[&subject, &claim, &control.holder, &token])
        .await?;
    let Some(session) = granted.pop() else {
        return Ok(None);
    };
    lease.fence = Some(server.fences.add(subject, claim, token));
    if let Some(session) = session {
        lease.topics = vec![Topic::Session(parse(&session)?), Topic::Queues];
    }
    Ok(Some(lease))
}

fn name(claim: &Claim) -> String {
    match claim {
        Claim::Holder => Fence::HOLDER.to_owned(),
        Claim::Standby => "standby".to_owned(),
        Claim::Message(turn) => format!("message {:x}", hash(turn.as_str())),
    }
}

#[async_trait]
impl Leases for Server {
    async fn take(&self, chat: &StorageId, claim: Claim) -> Result<Option<Lease>> {
        Ok(take(self, chat.as_str(), &name(&claim))
            .await?
            .map(|it| Box::new(it) as Lease))
    }

    async fn is_held(&self, chat: &StorageId, claim: Claim) -> Result<bool> {
        let chat = chat.as_str();
        let claim = name(&claim);
        if self.fences.token(chat, &claim).is_some() {
            return Ok(true);
        }
        let control = self.control().await?;
        let sql = "SELECT 1 FROM leases WHERE subject = $1 AND claim = $2 AND (holder = $3 OR is_held(leases))";
        control
            .connection
            .exists(sql, &[&chat, &claim, &control.holder])
            .await
    }

    async fn take_ended(&self) -> Result<Vec<StorageId>> {
        let control = self.control().await?;
        let sql = "WITH ended AS (
                       DELETE FROM leases WHERE (subject, claim) IN (
                           SELECT subject, claim FROM leases
                           WHERE claim <> 'batch' AND holder IS DISTINCT FROM $1 AND NOT is_held(leases)
                           FOR UPDATE SKIP LOCKED
                       ) RETURNING subject, claim
                   ) SELECT subject FROM ended WHERE claim = 'holder'";
        control
            .connection
            .storage_ids(sql, &[&control.holder])
            .await
    }
}

impl RowLease {
    /// Stops checking writes against this lease.
    pub(crate) fn end_fence(&self) {
        self.fence.iter().for_each(Fence::remove);
    }
}

impl HeldLease for RowLease {
    fn lost(&self) -> BoxFuture<'static, StoreError> {
        let control = Arc::clone(&self.control);
        Box::pin(async move {
            control.closed().await;
            Fences::lease_lost()
        })
    }
}

impl Drop for RowLease {
    fn drop(&mut self) {
        self.fence = None;
        let connection = &self.control.connection;
        connection.send(&format!(
            "UPDATE leases SET holder = NULL WHERE token = {}",
            self.token
        ));
        connection.send_notifications(&self.topics);
    }
}
