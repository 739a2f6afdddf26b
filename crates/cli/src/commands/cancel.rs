//! `chatalog cancel`.

use std::time::Duration;

use chatalog::TurnState;
use serde_json::json;

use crate::args::ChatArgs;
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;

/// How long to wait for the turn to end. An agent that ignores a cancellation is stopped sooner.
const CANCEL_WAIT: Duration = Duration::from_secs(15);

pub(super) async fn run(
    context: &Context,
    chat: ChatArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let chat = chat.find(context).await?;
    let turn = chat.cancel().await?;
    let link = chat.link();
    let outcome = match &turn {
        None => "Nothing is running in this chat.",
        Some(turn) => match tokio::time::timeout(CANCEL_WAIT, chat.wait_for(turn)).await {
            Ok(ended) => match ended?.state {
                TurnState::Cancelled => "Cancelled.",
                _ => "The turn ended first.",
            },
            Err(_) => "The turn is told to stop, but has not yet.",
        },
    };
    let mut document = json!({"session": link.session(), "openLink": link});
    if let Some(turn) = turn {
        document["turnId"] = json!(turn);
    }
    Ok(console.result(&document, outcome)?)
}
