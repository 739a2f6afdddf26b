//! Asking the person at the terminal whether an agent's tool may run.

use std::io;
use std::thread;
use std::time::Duration;

use chatalog::stream::Permission;
use chatalog::{Approval, ApprovalRequest, Confirmation, async_trait};
use tokio::sync::{Mutex, oneshot};

use crate::console::{Console, Screen};

/// A delay that lets the reply so far be printed before the question.
const PAUSE: Duration = Duration::from_millis(50);

/// Asks on the terminal. The mutex allows one question at a time.
#[derive(Default)]
pub(crate) struct Terminal(Mutex<()>);

#[async_trait]
impl Approval for Terminal {
    async fn approve(&self, request: ApprovalRequest) -> Permission {
        let _guard = self.0.lock().await;
        tokio::time::sleep(PAUSE).await;
        // The thread is detached, since a read from stdin cannot be interrupted.
        let (reply, answer) = oneshot::channel();
        thread::spawn(move || {
            let (mut out, mut err) = (io::sink(), io::stderr());
            let mut console = Console {
                keyboard: Some(&mut io::stdin().lock()),
                err_screen: Screen::of(&io::stderr()),
                ..Console::piped(&mut out, &mut err)
            };
            let _ = reply.send(ask(&request, &mut console));
        });
        match answer.await {
            Ok(true) => Permission::Granted(Confirmation::UserAction),
            _ => Permission::Denied,
        }
    }
}

/// Shows the call's whole input before asking, because that input is what the person approves.
fn ask(ApprovalRequest { call, .. }: &ApprovalRequest, console: &mut Console<'_>) -> bool {
    call.input
        .iter()
        .for_each(|input| console.note(&format!("  {input}")));
    let question = format!("Allow {}?", call.description.as_ref().unwrap_or(&call.name));
    matches!(console.confirm(&question), Ok(Some(true)))
}
