//! `chatalog run-queue`, which is also what a detached worker runs.

use serde_json::json;

use crate::args::ChatArgs;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::Interrupts;

#[derive(Debug, clap::Args)]
#[command(mut_arg("session", |it| it.required(false).required_unless_present("watch")))]
pub(super) struct Args {
    #[command(flatten)]
    chat: Option<ChatArgs>,
    /// With --database: keep running what any machine queues, for each chat whose agent and folder are here
    #[arg(long, conflicts_with_all = ["session", "chat"])]
    pub(super) watch: bool,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    // Catch signals so that this function returns, which kills the agent. If a signal ended this
    // process directly, the agent would keep running.
    let mut interrupts = Interrupts::catch().map_err(Failure::System)?;
    let Some(chat) = args.chat else {
        return tokio::select! {
            Err(error) = context.store.run_queues() => Err(error.into()),
            () = interrupts.next() => Ok(()),
        };
    };
    let chat = chat.find(context).await?;
    tokio::select! {
        ran = chat.run_queue() => ran?,
        () = interrupts.next() => return Err(Failure::Interrupted),
    }
    let link = chat.link();
    Ok(console.document_if_json(&json!({"session": link.session(), "openLink": link}))?)
}
