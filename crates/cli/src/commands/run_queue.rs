//! `chatalog run-queue`, which is also what a detached worker runs.

use serde_json::json;

use crate::args::ChatArgs;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::Interrupts;

pub(super) async fn run(
    context: &Context,
    chat: ChatArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    // Catch signals so that this function returns, which kills the agent. If a signal ended this
    // process directly, the agent would keep running.
    let mut interrupts = Interrupts::catch().map_err(Failure::System)?;
    let chat = chat.find(context).await?;
    tokio::select! {
        ran = chat.run_queue() => ran?,
        () = interrupts.next() => return Err(Failure::Interrupted),
    }
    let link = chat.link();
    Ok(console.document_if_json(&json!({"session": link.session(), "openLink": link}))?)
}
