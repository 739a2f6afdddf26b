//! The interactive session picker.
//!
//! One thread reads keys, changes the `state` and draws the `view`. That thread never touches the
//! store. The `backend` answers its `messages` and lays out each `transcript`, on the caller's runtime.

mod backend;
mod clock;
mod error;
mod event_loop;
mod messages;
mod options;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod transcript;
mod view;

use std::thread;
use std::time::Duration;

use chatalog::{Chatalog, ImportReport};
use tokio::sync::oneshot;

pub use error::Error;
pub use options::{Choice, Options};

/// How long an interruption waits for the picker's thread, which never returns from reading a
/// terminal that has hung up.
const STOP_WAIT: Duration = Duration::from_millis(500);

/// Lets a person pick a session, and returns `None` if they quit. Stdin and stderr must be a
/// terminal, which is restored before this returns.
///
/// Meanwhile the agents' history is imported, and `on_import` gets each report. When `interrupt`
/// completes, the picker closes with [`Error::Interrupted`].
pub async fn pick(
    store: &Chatalog,
    options: Options,
    on_import: impl FnMut(ImportReport),
    interrupt: impl Future<Output = ()>,
) -> Result<Option<Choice>, Error> {
    let (client, server) = messages::channels();
    let filter = options.filter.clone();
    let (finished, mut outcome) = oneshot::channel();
    let interface = move || finished.send(event_loop::run(options, &client));
    thread::Builder::new().spawn(interface)?;
    tokio::select! {
        result = Box::pin(backend::serve(store, filter, server, on_import)) => {
            result?;
            outcome.await.map_err(|_| Error::Crashed)?
        }
        () = interrupt => {
            // The backend is dropped by now, which tells the thread to end.
            if tokio::time::timeout(STOP_WAIT, &mut outcome).await.is_err() {
                terminal::restore();
            }
            Err(Error::Interrupted)
        }
    }
}
