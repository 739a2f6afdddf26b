//! Paging output that is longer than the screen.

use std::env;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use crate::console::Console;
use crate::platform::Interrupts;

/// Sends the output of `write` through a pager, if it is longer than the interactive terminal.
pub(crate) fn if_long(
    console: &mut Console<'_>,
    write: impl FnOnce(&mut Console<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let is_interactive = console.screen.is_terminal && console.keyboard.is_some();
    let Some((_, height)) = is_interactive.then(terminal_size::terminal_size).flatten() else {
        return write(console);
    };
    let mut text = Vec::new();
    write(&mut Console {
        out: &mut text,
        err: console.err,
        keyboard: None,
        ..*console
    })?;
    let is_long = text.split(|byte| *byte == b'\n').count() > height.0.into();
    let Some(mut pager) = is_long.then(start).flatten() else {
        return console.out.write_all(&text);
    };
    // Ctrl-C is meant for the pager. If it ended this process, the pager would keep the terminal.
    let _caught = Interrupts::catch();
    let input = pager.stdin.take();
    let written = input.map_or(Ok(()), |mut input| input.write_all(&text));
    pager.wait()?;
    written
}

/// Starts the pager. `None` if `PAGER` is empty, or names nothing that can be run.
fn start() -> Option<Child> {
    let chosen = env::var("PAGER").unwrap_or("less -R".to_owned());
    let mut words = chosen.split_whitespace();
    let mut pager = Command::new(words.next()?);
    // These flags make `less` show colours, and leave the text on the screen when it exits.
    pager.env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
    pager.args(words).stdin(Stdio::piped()).spawn().ok()
}
