//! The server that `.ci/postgres` has started.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, fs, thread};

use chatalog_adapters_sqlite::SqliteDirectories;
use chatalog_ports::Storage;
use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::sandbox::eventually;

/// The server's folder. Some tests kill the server, so the calling test has the server to itself from here on.
pub(crate) fn folder() -> PathBuf {
    static IN_USE: Mutex<()> = Mutex::new(());
    thread_local!(static TURN: OnceCell<MutexGuard<'static, ()>> = const { OnceCell::new() });
    TURN.with(|turn| {
        turn.get_or_init(|| IN_USE.lock().unwrap_or_else(PoisonError::into_inner));
    });
    env::var_os("CHATALOG_TEST_POSTGRES")
        .expect("`.ci/postgres` runs these tests")
        .into()
}

fn setting(name: &str) -> String {
    let text = fs::read_to_string(folder().join(name)).unwrap();
    text.trim().to_owned()
}

/// The URL without parameters.
pub(crate) fn address() -> String {
    setting("url")
}

pub(crate) fn password() -> String {
    setting("password")
}

/// Awaits on another thread, so that it can be called within a runtime.
fn block_on<T: Send>(work: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(work)).join().unwrap())
}

/// Runs statements, and returns the first column of their rows.
pub(crate) fn sql(statements: &str) -> Vec<String> {
    try_sql(statements).unwrap()
}

fn try_sql(statements: &str) -> Result<Vec<String>, tokio_postgres::Error> {
    static CLIENT: Mutex<Option<Client>> = Mutex::new(None);
    let (address, open) = (address(), CLIENT.lock().unwrap().take());
    let (client, messages) = block_on(async {
        let client = if let Some(client) = open.filter(|it| !it.is_closed()) {
            client
        } else {
            let (client, connection) = tokio_postgres::connect(&address, NoTls).await?;
            tokio::spawn(connection);
            client
        };
        client
            .simple_query(statements)
            .await
            .map(|messages| (client, messages))
    })?;
    *CLIENT.lock().unwrap() = Some(client);
    let first = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    };
    Ok(messages.iter().filter_map(first).collect())
}

fn control(args: &[&str]) {
    assert!(
        Command::new(folder().join("ctl"))
            .args(args)
            .status()
            .unwrap()
            .success()
    );
}

/// Ends the server's processes at once, without a checkpoint. It starts again after `meanwhile`.
pub(crate) fn while_down<T>(meanwhile: impl FnOnce() -> T) -> T {
    struct Restart;
    impl Drop for Restart {
        fn drop(&mut self) {
            control(&["start"]);
            eventually(|| try_sql("").is_ok());
        }
    }
    control(&["stop", "--mode=immediate"]);
    let _restart = Restart;
    meanwhile()
}

/// Kills the process that writes the log, which makes the server end all others and recover.
pub(crate) fn kill() {
    let writer = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'";
    let killed = sql(writer);
    kill_process(
        Pid::from_raw(killed[0].parse().unwrap()).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    eventually(|| try_sql(writer).is_ok_and(|it| !it.is_empty() && it != killed));
}

/// Ends the connections that have this `application_name` and meet a condition.
pub(crate) fn disconnect(application: &str, condition: &str) {
    let chosen =
        format!("FROM pg_stat_activity WHERE application_name = '{application}' AND {condition}");
    let ended = sql(&format!("SELECT pid, pg_terminate_backend(pid) {chosen}")).join(", ");
    eventually(|| {
        sql(&format!(
            "SELECT 1 FROM pg_stat_activity WHERE pid IN ({ended})"
        ))
        .is_empty()
    });
}

/// A schema that no other test uses.
pub(crate) struct Tenant {
    pub(crate) schema: String,
    pub(crate) url: String,
}

impl Tenant {
    pub(crate) fn new() -> Self {
        let schema = format!("t{:x}", fastrand::u64(..));
        Self {
            url: format!("{}?sslmode=disable&schema={schema}", address()),
            schema,
        }
    }

    /// The ports of a process with this name. Its connections have that `application_name`.
    pub(crate) fn storage(&self, name: &str) -> Storage {
        let url = format!("{}&application_name={name}", self.url);
        block_on(async {
            let settings = Path::new(env!("CARGO_TARGET_TMPDIR")).join("settings");
            let directories = SqliteDirectories::create(&settings);
            chatalog_adapters_postgres::open(&url, name, Arc::new(directories.await.unwrap()))
                .await
                .unwrap()
        })
    }

    pub(crate) fn sql(&self, statements: &str) -> Vec<String> {
        sql(&format!("SET search_path = {}; {statements}", self.schema))
    }
}
