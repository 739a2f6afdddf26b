//! Ctrl-C, and the other requests to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

/// From when this is made, such a request no longer ends the process.
pub(crate) struct Interrupts {
    #[cfg(unix)]
    signals: [Signal; 2],
    /// Left alone without a terminal, as under `nohup`.
    #[cfg(unix)]
    hangup: Option<Signal>,
    #[cfg(windows)]
    ctrl_c: tokio::signal::windows::CtrlC,
}

impl Interrupts {
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            signals: [
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            ],
            #[cfg(unix)]
            hangup: io::IsTerminal::is_terminal(&io::stderr())
                .then(|| signal(SignalKind::hangup()))
                .transpose()?,
            #[cfg(windows)]
            ctrl_c: tokio::signal::windows::ctrl_c()?,
        })
    }

    pub(crate) async fn next(&mut self) {
        #[cfg(unix)]
        {
            let [interrupt, terminate] = &mut self.signals;
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                Some(()) = async { self.hangup.as_mut()?.recv().await } => {}
            }
        }
        #[cfg(windows)]
        self.ctrl_c.recv().await;
    }
}
