//! The commands that run and stop turns.

use std::pin::pin;
use std::time::Duration;

use chatalog::{
    Approve, Chat, ChatEvent, Error, Prompt, ResponsePart, Sent, Turn, TurnId, TurnState, keys,
};
use serde_json::json;

use super::Context;
use super::chat::find;
use crate::args::{Approving, OneChat, SendArgs, TurnArgs};
use crate::console::{Console, PLAIN};
use crate::error::{Failure, Result};
use crate::platform::Interrupts;
use crate::view::outcome::mention;
use crate::view::reply::Reply;

/// Longer than it takes to stop an agent that ignores a cancellation.
const CANCEL_WAIT: Duration = Duration::from_secs(15);

pub(super) async fn run(
    context: &Context,
    args: SendArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let chat = find(context, args.chat).await?;
    let send = async |prompt| chat.send(prompt).await;
    dispatch(&args.text, &args.turn, send, false, console).await
}

/// Sends a message with `deliver`, and with `--wait` follows its turn.
pub(super) async fn dispatch(
    text: &str,
    args: &TurnArgs,
    deliver: impl AsyncFnOnce(Prompt) -> chatalog::Result<Sent>,
    is_new: bool,
    console: &mut Console<'_>,
) -> Result<()> {
    let mut prompt = Prompt::from(text).approve(match args.approve {
        Some(Approving::All) => Approve::All,
        Some(Approving::Ask) | None if args.wait && console.keyboard.is_some() => Approve::Ask,
        _ => Approve::None,
    });
    if args.as_text {
        prompt = prompt.as_text();
    }
    if let Some(command) = prompt.command()
        && console.confirm(&format!("Run the agent's own command {command}?"))? == Some(false)
    {
        return Err(Failure::NotSent);
    }
    let mut interrupts = None;
    if args.wait {
        (prompt, interrupts) = (
            prompt.in_this_process(),
            Some(Interrupts::catch().map_err(Failure::System)?),
        );
    }
    let mut sent = Box::pin(deliver(prompt)).await?;
    let (link, id) = (
        sent.chat.link(),
        sent.chat.session().uri().id().short().to_owned(),
    );
    let mut document = json!({
        "session": link.session(), "openLink": link, "turnId": sent.turn, "queued": sent.queued,
    });
    if is_new && !console.json {
        console.line(PLAIN, &link.session().to_string())?;
    }
    if sent.queued {
        console.note("The chat is busy, so the message waits its turn.");
    }
    let Some(interrupts) = interrupts else {
        console.note(&format!("Run `chatalog show {id}` to see the reply."));
        return Ok(console.document_if_json(&document)?);
    };

    let turn = follow(&mut sent, interrupts, console).await?;
    document["turn"] = json!(turn);
    console.document_if_json(&document)?;
    match sent.chat.session().set(&keys::READ, &true).await {
        Ok(outcome) => mention(&outcome, console),
        Err(Error::SessionDeleted { .. }) => {}
        Err(error) => console.warn(&format!("the session stays unread: {}", error.with_cause())),
    }
    match (turn.state, turn.response_parts.last()) {
        (TurnState::Complete, _) => Ok(()),
        (_, Some(ResponsePart::Error { error, .. })) => Err(Failure::Turn(error.message.clone())),
        _ => Err(Failure::Cancelled),
    }
}

/// Prints a turn as it runs. An interrupt cancels it, and a second one does not wait for that.
async fn follow(
    sent: &mut Sent,
    mut interrupts: Interrupts,
    console: &mut Console<'_>,
) -> Result<Turn> {
    let (handle, id) = (sent.chat.clone(), sent.turn.clone());
    let (mut subscription, mut ended) = (handle.subscribe().await?, pin!(sent.wait()));
    let (mut chat, mut reply, mut is_cancelled) = (None, Reply::default(), false);
    loop {
        tokio::select! {
            biased;
            () = interrupts.next() => {
                handle.cancel_turn(&id).await?;
                if std::mem::replace(&mut is_cancelled, true) || turn_in(Some(&handle.read().await?), &id).is_none() {
                    reply.end_line(console);
                    return Err(Failure::Cancelled);
                }
            }
            turn = &mut ended => {
                let turn = turn?;
                reply.show(&turn, console);
                return Ok(turn);
            }
            // If the chat cannot be read, its turn ends too, and that tells why.
            Ok(event) = subscription.next() => {
                match (event, &mut chat) {
                    (ChatEvent::Snapshot(snapshot), _) => chat = Some(*snapshot),
                    (ChatEvent::Action(action), Some(chat)) => drop(chat.apply(&action)),
                    _ => {}
                }
                turn_in(chat.as_ref(), &id).inspect(|turn| reply.show(turn, console));
            }
        }
    }
}

fn turn_in<'a>(chat: Option<&'a Chat>, id: &TurnId) -> Option<&'a Turn> {
    let chat = chat?;
    (chat.active_turn.iter().chain(chat.turns.iter().rev())).find(|turn| turn.id == *id)
}

pub(super) async fn cancel(
    context: &Context,
    chat: OneChat,
    console: &mut Console<'_>,
) -> Result<()> {
    let chat = find(context, chat).await?;
    let (turn, link) = (chat.cancel().await?, chat.link());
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

/// This is also what a detached worker does.
pub(super) async fn run_queue(
    context: &Context,
    chat: OneChat,
    console: &mut Console<'_>,
) -> Result<()> {
    // Returning kills the agent, which dying of the signal would not.
    let mut interrupts = Interrupts::catch().map_err(Failure::System)?;
    let chat = find(context, chat).await?;
    tokio::select! {
        ran = chat.run_queue() => ran?,
        () = interrupts.next() => return Err(Failure::Interrupted),
    }
    let link = chat.link();
    Ok(console.document_if_json(&json!({"session": link.session(), "openLink": link}))?)
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;
    use crate::console::Screen;

    #[tokio::test]
    async fn a_slash_command_is_sent_from_a_terminal_only_after_a_yes() {
        for (text, as_text, typed, is_sent) in [
            ("/logout returns 500", false, "\n", false),
            (" /logout", false, "n\n", false),
            ("/compact", false, "y\n", true),
            ("/logout returns 500", true, "\n", true),
            ("/srv/shop is slow", false, "\n", true),
        ] {
            let mut console = Console {
                out: &mut io::sink(),
                err: &mut io::sink(),
                keyboard: Some(&mut typed.as_bytes()),
                screen: Screen::default(),
                err_screen: Screen::default(),
                json: false,
            };
            let args = TurnArgs {
                wait: false,
                approve: None,
                as_text,
            };
            let deliver = async |_| Err(chatalog::InvalidValue::new("delivered").into());
            let result = dispatch(text, &args, deliver, false, &mut console).await;
            let expected = if is_sent {
                "delivered"
            } else {
                "nothing was sent"
            };
            assert!(result.unwrap_err().to_string().contains(expected), "{text}");
        }
    }
}
