//! Running blocking code from async code.

use tokio::sync::oneshot::{self, error::RecvError};

/// Runs `work` on a blocking thread. It fails if `work` panics, or if the runtime ends first.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, RecvError> {
    let (sender, result) = oneshot::channel();
    spawn(Box::new(move || drop(sender.send(work()))));
    result.await
}

/// Takes a box, because Tokio's large task code is compiled once for each type of closure.
fn spawn(work: Box<dyn FnOnce() + Send>) {
    tokio::task::spawn_blocking(work);
}
