//! `chatalog run-queue`, which is also what a detached worker runs.

use serde_json::json;

use crate::args::OneChat;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::Interrupts;

pub(super) async fn run(context: &Context, chat: OneChat, console: &mut Console<'_>) -> Result<()> {
    // Returning kills the agent, which dying of the signal would not.
    let mut interrupts = Interrupts::catch().map_err(Failure::System)?;
    let chat = chat.find(context).await?;
    tokio::select! {
        ran = chat.run_queue() => ran?,
        () = interrupts.next() => return Err(Failure::Interrupted),
    }
    let link = chat.link();
    Ok(console.document_if_json(&json!({"session": link.session(), "openLink": link}))?)
}
