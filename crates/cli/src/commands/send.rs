//! `chatalog send`.

use std::io;
use std::pin::pin;

use chatalog::{
    Approve, Chat, ChatEvent, Error, Prompt, ResponsePart, Sent, TranscriptState, Turn, TurnId,
    TurnState, keys,
};
use serde_json::json;

use crate::args::{ChatArgs, examples};
use crate::console::{Console, PLAIN};
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::Interrupts;
use crate::view::outcome::warn_if_behind;
use crate::view::reply::Reply;

const EXAMPLES: &str = examples![
    "chatalog send dec04840 'Now add a test' --wait",
    "chatalog send dec04840 'Run the tests' --approve all",
    "chatalog send dec04840 -   # the message is on standard input",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    chat: ChatArgs,
    /// The message, or - to read it from standard input
    #[arg(id = "prompt", value_name = "TEXT", allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    turn: TurnArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct TurnArgs {
    /// Print the reply as it comes, and let Ctrl-C cancel the turn. Otherwise it runs in the background
    #[arg(long, requires = "prompt")]
    wait: bool,
    /// How to answer the agent's requests for permission [default: ask]
    #[arg(long, value_name = "HOW", requires = "prompt")]
    approve: Option<ApproveMode>,
    /// Send a message that starts with `/` as text. Otherwise the agent runs it as its own command
    #[arg(long, requires = "prompt")]
    as_text: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ApproveMode {
    /// Ask with --wait on a terminal, and deny otherwise
    Ask,
    /// Grant all
    All,
    /// Deny all
    None,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let chat = args.chat.find(context).await?;
    match chat.transcript_state().await? {
        // `send` itself fails if the agent needs the lost transcript.
        TranscriptState::Lost => {}
        TranscriptState::Revivable if console.keyboard.is_none() => {}
        state => super::revive::offer(&chat, state, console).await?,
    }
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
    let text = match text {
        "-" => &io::read_to_string(io::stdin()).map_err(Failure::Input)?,
        text => text,
    };
    let mut prompt = Prompt::from(text).approve(match args.approve {
        Some(ApproveMode::All) => Approve::All,
        Some(ApproveMode::Ask) | None if args.wait && console.keyboard.is_some() => Approve::Ask,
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
        prompt = prompt.in_this_process();
        interrupts = Some(Interrupts::catch().map_err(Failure::System)?);
    }
    let mut sent = Box::pin(deliver(prompt)).await?;
    let link = sent.chat.link();
    let id = sent.chat.session().uri().id().short().to_owned();
    let mut document = json!({
        "session": link.session(), "openLink": link, "turnId": sent.turn, "queued": sent.queued,
    });
    if is_new && !console.json {
        console.line(PLAIN, &link.session().to_string())?;
    }
    if sent.elsewhere {
        console.note("This machine lacks the chat's agent, folder or transcript. The message waits for `chatalog run-queue` on one that has them.");
    } else if sent.queued {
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
        Ok(outcome) => warn_if_behind(&outcome, console),
        Err(Error::SessionDeleted { .. }) => {}
        Err(error) => console.warn(&format!("the session stays unread: {}", error.with_cause())),
    }
    match (turn.state, turn.response_parts.last()) {
        (TurnState::Complete, _) => Ok(()),
        (_, Some(ResponsePart::Error { error, .. })) => Err(Failure::Turn(error.message.clone())),
        _ => Err(Failure::Cancelled),
    }
}

/// Prints a turn as it runs. An interrupt cancels the turn, and a second one returns at once.
async fn follow(
    sent: &mut Sent,
    mut interrupts: Interrupts,
    console: &mut Console<'_>,
) -> Result<Turn> {
    let handle = sent.chat.clone();
    let id = sent.turn.clone();
    let mut subscription = handle.subscribe().await?;
    let mut ended = pin!(sent.wait());
    let mut chat = None;
    let mut reply = Reply::default();
    let mut is_cancelled = false;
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
            // Errors are ignored here: if the chat cannot be read, `ended` reports the cause.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_slash_command_is_sent_from_a_terminal_only_after_a_yes() {
        for (text, as_text, typed, is_sent) in [
            ("/logout returns 500", false, "\n", false),
            (" /logout", false, "n\n", false),
            ("/compact", false, "y\n", true),
            ("/logout returns 500", true, "\n", true),
            ("/srv/shop is slow", false, "\n", true),
        ] {
            let (mut out, mut err) = (io::sink(), io::sink());
            let mut console = Console {
                keyboard: Some(&mut typed.as_bytes()),
                ..Console::piped(&mut out, &mut err)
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
