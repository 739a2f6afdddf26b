//! The connections of one store.

use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chatalog_ports::{LockWait, StoreError, StoreErrorKind};
use deadpool_postgres::{Manager, ManagerConfig, Pool, PoolError, Runtime, TimeoutType, Timeouts};
use tokio::sync::{Mutex, OnceCell};
use tokio_postgres::error::SqlState;

use super::client::{Connection, Names};
use super::control::Control;
use super::driver::{self, Driver};
use super::failure::store_error;
use super::fences::Fences;
use super::notifications::Notifications;
use super::tls;
use super::url::Settings;
use crate::codec::{Result, digest, hash, random};

/// The size of the `dedicated` pool: far more than the control connection and the imports of one process need.
const MAX_DEDICATED: usize = 256;
/// A merge holds two locks, and other tasks may be waiting for each.
const MIN_LOCK_CONNECTIONS: usize = 4;
const BRIEF_WAIT: Duration = Duration::from_millis(250);
const POOL_WAIT: Duration = Duration::from_mins(1);
const CONNECT_WAIT: Duration = Duration::from_secs(15);

/// Every statement has an index to use, and a plan that was made for an empty table is kept while it grows.
/// The server notifications a dead client after 30 s, long after the client has noticed.
const SETTINGS: &str = "
    SET enable_seqscan = off; SET jit = off; SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = 0;
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = 30000;
    SELECT set_config('idle_session_timeout', '0', false) WHERE current_setting('idle_session_timeout', true) <> '0';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// A store on a server. It implements the storage ports.
#[derive(Clone)]
pub(crate) struct Server {
    names: Arc<Names>,
    /// For the work of one port call, which never needs a second connection from here.
    queries: Pool,
    /// For sessions' locks, which are held across port calls. Sharing one pool would let the holders
    /// take every connection, and then wait for another.
    locks: Pool,
    /// Makes the connections that are never reused.
    dedicated: Pool,
    control: Arc<Mutex<Option<Arc<Control>>>>,
    pub(crate) indexing: Arc<Mutex<()>>,
    connect_wait: Duration,
    pub(crate) notifications: Arc<Notifications>,
    pub(crate) fences: Arc<Fences>,
    /// Whose files the import cache is about.
    pub(crate) importer: Vec<u8>,
}

impl Server {
    pub(crate) fn new(url: &str, importer: &str) -> Result<Self> {
        let settings = Settings::parse(url)?;
        let place = settings.place();
        let schema = settings.schema.clone();
        let failed =
            |cause: String| StoreError::new(StoreErrorKind::Unreachable, &place).because(cause);
        let driver = Driver {
            runtime: driver::runtime().map_err(|it| failed(it.to_string()))?,
            tls: tls::connector(&settings)?,
            notifications: Arc::new(Notifications::new()),
            setup: format!("SET search_path = \"{schema}\"; {SETTINGS}"),
        };
        let pool = |size, lock_timeout: &str| {
            let setup = format!("{}; SET lock_timeout = '{lock_timeout}'", driver.setup);
            let driver = Driver {
                setup,
                ..driver.clone()
            };
            let manager =
                Manager::from_connect(settings.config.clone(), driver, ManagerConfig::default());
            let pool = Pool::builder(manager)
                .max_size(size)
                .runtime(Runtime::Tokio1);
            pool.build().map_err(|it| failed(it.to_string()))
        };
        Ok(Self {
            queries: pool(settings.pool_size, "250ms")?,
            locks: pool(settings.pool_size.max(MIN_LOCK_CONNECTIONS), "15s")?,
            dedicated: pool(MAX_DEDICATED, "0")?,
            control: Arc::default(),
            indexing: Arc::default(),
            connect_wait: settings
                .config
                .get_connect_timeout()
                .copied()
                .unwrap_or(CONNECT_WAIT),
            notifications: driver.notifications,
            fences: Arc::default(),
            importer: digest(importer),
            names: Arc::new(Names {
                channel: format!("chatalog_{:x}", hash(&schema)),
                place,
                schema,
            }),
        })
    }

    pub(crate) fn schema(&self) -> &str {
        &self.names.schema
    }

    pub(crate) fn channel(&self) -> &str {
        &self.names.channel
    }

    pub(crate) fn error(&self, kind: StoreErrorKind) -> StoreError {
        StoreError::new(kind, &self.names.place)
    }

    /// The key of an advisory lock. All schemas of a database share one space of keys.
    pub(crate) fn lock_key(&self, name: &str) -> i64 {
        hash(&format!("{} {name}", self.names.schema))
    }

    /// Takes a connection. If the server has no room for another, it waits for a minute.
    async fn take(&self, pool: &Pool, wait: Duration, is_reusable: bool) -> Result<Connection> {
        let timeouts = Timeouts {
            wait: Some(wait),
            create: Some(self.connect_wait),
            recycle: None,
        };
        let deadline = Instant::now() + POOL_WAIT;
        let taken = loop {
            match pool.timeout_get(&timeouts).await {
                Err(PoolError::Backend(error))
                    if error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS)
                        && Instant::now() < deadline =>
                {
                    // Processes that kept idle connections while they waited could starve each other.
                    for other in [&self.queries, &self.locks]
                        .into_iter()
                        .filter(|it| !ptr::eq(*it, pool))
                    {
                        other.retain(|_, _| false);
                    }
                    tokio::time::sleep(Duration::from_millis(random().unsigned_abs() % 500)).await;
                }
                taken => break taken,
            }
        };
        match taken {
            Ok(client) => Ok(Connection::new(
                client,
                Arc::clone(&self.names),
                is_reusable,
            )),
            Err(PoolError::Backend(error)) => Err(store_error(&self.names.place, &error)),
            Err(PoolError::Timeout(TimeoutType::Wait)) => Err(self
                .error(StoreErrorKind::Busy)
                .because("all of this process's connections are in use")),
            Err(_) => Err(self
                .error(StoreErrorKind::Unreachable)
                .because("the server does not answer")),
        }
    }

    /// A connection on which each statement is a transaction.
    pub(crate) async fn connect(&self) -> Result<Connection> {
        self.take(&self.queries, POOL_WAIT, true).await
    }

    async fn begin(&self, sql: &str) -> Result<Connection> {
        self.connect().await.inspect(|it| it.begin(sql))
    }

    /// A transaction whose statements all see one state.
    pub(crate) async fn view(&self) -> Result<Connection> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            .await
    }

    pub(crate) async fn write(&self) -> Result<Connection> {
        self.begin("BEGIN").await
    }

    /// A transaction that holds the advisory lock with this name.
    pub(crate) async fn write_exclusively(&self, lock: &str) -> Result<Connection> {
        let transaction = self.write().await?;
        self.lock_until_commit(&transaction, lock).await?;
        Ok(transaction)
    }

    /// Takes the advisory lock with this name, until the transaction ends.
    pub(crate) async fn lock_until_commit(
        &self,
        transaction: &Connection,
        lock: &str,
    ) -> Result<()> {
        let sql = "SELECT pg_advisory_xact_lock($1)";
        transaction
            .execute(sql, &[&self.lock_key(lock)])
            .await
            .map(drop)
    }

    /// A transaction that a crash may undo, unless any durable one has followed it.
    pub(crate) async fn write_unsynced(&self) -> Result<Connection> {
        self.begin("BEGIN; SET LOCAL synchronous_commit = off")
            .await
    }

    /// A transaction that may stay open across port calls.
    pub(crate) async fn begin_lock(&self, lock_wait: LockWait) -> Result<Connection> {
        let wait = if lock_wait == LockWait::Brief {
            BRIEF_WAIT
        } else {
            POOL_WAIT
        };
        let connection = self.take(&self.locks, wait, true).await?;
        connection.begin("BEGIN");
        if lock_wait == LockWait::Brief {
            connection.send("SET LOCAL lock_timeout = '250ms'");
        }
        Ok(connection)
    }

    /// A connection that waits for locks without end, and closes when it is dropped.
    pub(crate) async fn dedicated(&self) -> Result<Connection> {
        self.take(&self.dedicated, POOL_WAIT, false).await
    }

    /// The control connection, or a new one if it has closed.
    pub(crate) async fn control(&self) -> Result<Arc<Control>> {
        let mut slot = self.control.lock().await;
        if let Some(open) = slot.as_ref().filter(|it| !it.connection.is_closed()) {
            return Ok(Arc::clone(open));
        }
        *slot = None;
        let connection = self.dedicated().await?;
        let holder = random();
        // A lease ends with the server, so its row need not be synced.
        connection
            .batch(&format!(
                "SET synchronous_commit = off; SELECT pg_advisory_lock({holder})"
            ))
            .await?;
        let control = Control {
            connection,
            holder,
            listening: OnceCell::new(),
            notifications: Arc::clone(&self.notifications),
        };
        Ok(Arc::clone(slot.insert(Arc::new(control))))
    }
}
