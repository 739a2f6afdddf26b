//! Opens connections, and does their I/O on a thread of their own.
//!
//! A rollback or a release is sent from a destructor. On the caller's runtime, it would be delayed
//! whenever a prompt or a pager blocks that runtime, and other machines would wait for the lock.

use std::future::{pending, poll_fn};
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, thread};

use deadpool_postgres::Connect;
use futures_util::future::BoxFuture;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
use tokio_postgres::{AsyncMessage, Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::notifications::Notifications;

/// The runtime that all stores of the process share.
pub(super) fn runtime() -> io::Result<Handle> {
    static STARTED: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let (sender, receiver) = std::sync::mpsc::channel();
    thread::Builder::new()
        .name("chatalog-postgres".to_owned())
        .spawn(
            move || match Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let _ = sender.send(Ok(runtime.handle().clone()));
                    runtime.block_on(pending::<()>());
                }
                Err(error) => drop(sender.send(Err(error))),
            },
        )?;
    Ok(started
        .insert(receiver.recv().map_err(io::Error::other)??)
        .clone())
}

#[derive(Clone)]
pub(super) struct Driver {
    pub(super) runtime: Handle,
    pub(super) tls: MakeRustlsConnect,
    pub(super) notifications: Arc<Notifications>,
    /// The statements that each new connection runs.
    pub(super) setup: String,
}

impl Connect for Driver {
    fn connect(&self, config: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), Error>> {
        let config = config.clone();
        let tls = self.tls.clone();
        Box::pin(async move {
            // A socket belongs to the runtime that is current when the socket is made.
            let mut connecting = Box::pin(config.connect(tls));
            let connecting = poll_fn(|context| {
                let _entered = self.runtime.enter();
                connecting.as_mut().poll(context)
            });
            let (client, mut connection) = connecting.await?;
            let notifications = Arc::clone(&self.notifications);
            self.runtime.spawn(async move {
                while let Some(Ok(message)) =
                    poll_fn(|context| connection.poll_message(context)).await
                {
                    if let AsyncMessage::Notification(notification) = message {
                        notifications.receive(notification.payload());
                    }
                }
                drop(connection);
                notifications.wake_all();
            });
            client.batch_execute(&self.setup).await?;
            // The pool aborts this task when it drops the client. The connection's own task must outlive
            // the client, to send what is queued.
            Ok((client, self.runtime.spawn(async {})))
        })
    }
}
