//! Paging output that is longer than the screen.

use std::env;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use crate::console::Console;
use crate::platform::Interrupts;

/// Sends what `write` writes through the person's pager, if there is a person and it is needed.
pub(crate) fn if_long(
    console: &mut Console<'_>,
    write: impl FnOnce(&mut Console<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let is_watched = console.screen.is_terminal && console.keyboard.is_some();
    let Some((_, height)) = is_watched.then(terminal_size::terminal_size).flatten() else {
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
    // Ctrl-C is meant for the pager, which would be left on the terminal if this process ended.
    let _caught = Interrupts::catch();
    let written = pager
        .stdin
        .take()
        .map_or(Ok(()), |mut input| input.write_all(&text));
    pager.wait()?;
    written
}

/// `None` if `PAGER` is empty, or names nothing that can be run.
fn start() -> Option<Child> {
    let chosen = env::var("PAGER").unwrap_or("less -R".to_owned());
    let mut words = chosen.split_whitespace();
    let mut pager = Command::new(words.next()?);
    // Shows colours, and leaves the text on the screen.
    pager.env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
    pager.args(words).stdin(Stdio::piped()).spawn().ok()
}
