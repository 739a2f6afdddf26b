//! What only a store that machines share can do.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::ChatRecord;
use chatalog_ports::{LockWait, Seen, SharedStorage, Topic};
use tokio::time::{sleep, timeout};

use crate::codec::{Result, from_json};
use crate::connection::Server;

/// Limits how often a busy topic makes its listeners read.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
/// Bounds a wait, since a lease holder that dies sends no notification.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
const RECONNECT_WAIT: Duration = Duration::from_millis(500);

#[async_trait]
impl SharedStorage for Server {
    async fn wait(&self, topic: &Topic, seen: Seen) -> Seen {
        sleep(SHORTEST_WAIT).await;
        match listen(self).await {
            Ok(()) => drop(timeout(LONGEST_WAIT, self.notifications.wait(topic, seen)).await),
            // The caller's next read reports the failure.
            Err(_) => sleep(RECONNECT_WAIT).await,
        }
        self.notifications.seen()
    }

    async fn take_indexing_turn(&self) -> Box<dyn Send + Sync> {
        let take = async {
            // One task waits for all, since each would keep a connection from the sessions' writers.
            let own_turn = Arc::clone(&self.indexing).lock_owned().await;
            let transaction = self.begin_lock(LockWait::Full).await.ok()?;
            self.lock_until_commit(&transaction, "indexing")
                .await
                .ok()?;
            Some((transaction, own_turn))
        };
        Box::new(take.await)
    }

    async fn waiting_chats(&self) -> Result<Vec<ChatRecord>> {
        let sql = "SELECT chat FROM databases
                   WHERE storage IN (SELECT storage FROM items WHERE kind = 'queuedMessage') AND state = 'published'
                     AND NOT EXISTS (SELECT 1 FROM leases WHERE subject = storage AND claim = 'holder' AND is_held(leases))";
        let records = self.connect().await?.column::<String>(sql, &[]).await?;
        // A damaged chat, which `doctor` reports, must not stop the other queues.
        Ok(records
            .iter()
            .flat_map(|it| from_json("a chat", it))
            .collect())
    }
}

async fn listen(server: &Server) -> Result<()> {
    let control = server.control().await?;
    let start = || async {
        control
            .connection
            .batch(&format!("LISTEN {}", server.channel()))
            .await?;
        server.notifications.wake_all();
        Ok(())
    };
    control.listening.get_or_try_init(start).await.copied()
}
