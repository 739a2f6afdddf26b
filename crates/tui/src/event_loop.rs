//! The picker's thread: it draws, reads keys, and exchanges messages with the backend.

use std::sync::mpsc::TryRecvError;
use std::time::{Duration, Instant};

use crossterm::event;

use crate::clock::Clock;
use crate::error::Error;
use crate::messages::Client;
use crate::options::{Choice, Options};
use crate::state::{Effect, State};
use crate::terminal::{self, Terminal};
use crate::view;

/// How often the thread looks for replies, while it expects one and otherwise.
const BUSY_POLL: Duration = Duration::from_millis(2);
const IDLE_POLL: Duration = Duration::from_millis(50);

/// How often an idle screen is drawn, to keep its ages right.
const REDRAW: Duration = Duration::from_secs(30);

/// How long a frame waits for its preview, so that the pane does not flicker between two sessions.
const PREVIEW_WAIT: Duration = Duration::from_millis(8);

pub(crate) fn run(options: Options, client: &Client) -> Result<Option<Choice>, Error> {
    let mut terminal = Terminal::enter()?;
    let has_colour = options.has_colour;
    let mut state = State::new(options);
    while terminal::is_active() {
        client.ask(state.sessions.request(), state.reading());
        if state.reading().is_some()
            && let Ok(reply) = client.replies.recv_timeout(PREVIEW_WAIT)
        {
            state.receive(reply);
        }
        terminal.draw(|frame| view::draw(frame, &mut state, &Clock::system(), has_colour))?;
        // Drawing tells the state the size of its panes.
        client.ask(state.sessions.request(), state.reading());
        if state.effects.is_empty() {
            wait(&mut state, client)?;
        }
        for effect in state.effects.drain(..) {
            match effect {
                Effect::Run(job) => client.jobs.send(job).map_err(|_| Error::Interrupted)?,
                Effect::Copy(text) => terminal.copy(&text)?,
                Effect::Quit(choice) => return Ok(choice),
            }
        }
    }
    Err(Error::Crashed)
}

/// Waits for a key or a reply, and handles all that have arrived.
fn wait(state: &mut State, client: &Client) -> Result<(), Error> {
    let mut has_changed = false;
    let start = Instant::now();
    while !has_changed && start.elapsed() < REDRAW && terminal::is_active() {
        let mut timeout = if state.is_waiting() {
            BUSY_POLL
        } else {
            IDLE_POLL
        };
        // Keys after the one that quits are left for the next program.
        while state.effects.is_empty() && event::poll(timeout)? {
            state.handle(&event::read()?);
            has_changed = true;
            timeout = Duration::ZERO;
        }
        loop {
            match client.replies.try_recv() {
                Ok(reply) => state.receive(reply),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return Err(Error::Interrupted),
            }
            has_changed = true;
        }
    }
    Ok(())
}
