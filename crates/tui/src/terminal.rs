//! Taking over the terminal, and giving it back.

use std::io::{self, BufWriter, Stderr};
use std::panic;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

/// The terminal in raw mode, on its alternate screen. Dropping it restores the terminal.
pub(crate) struct Terminal(ratatui::Terminal<CrosstermBackend<BufWriter<Stderr>>>);

impl Terminal {
    pub(crate) fn enter() -> io::Result<Self> {
        // Restore first, or a panic's message would vanish with the alternate screen.
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        let out = BufWriter::with_capacity(64 << 10, io::stderr());
        let entered = Self(ratatui::Terminal::new(CrosstermBackend::new(out))?);
        IS_ACTIVE.store(true, Ordering::SeqCst);
        terminal::enable_raw_mode()?;
        execute!(io::stderr(), EnterAlternateScreen)?;
        // This keeps a pasted line break from acting as Enter. Old Windows consoles lack it.
        match execute!(io::stderr(), EnableBracketedPaste) {
            Err(error) if error.kind() != io::ErrorKind::Unsupported => Err(error),
            _ => Ok(entered),
        }
    }

    pub(crate) fn draw(&mut self, render: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.0.draw(render).map(drop)
    }

    /// Sets the clipboard through OSC 52, which also works over SSH.
    pub(crate) fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(
            self.0.backend_mut(),
            CopyToClipboard::to_clipboard_from(text)
        )
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// False once another thread's panic has restored the terminal.
pub(crate) fn is_active() -> bool {
    IS_ACTIVE.load(Ordering::SeqCst)
}

/// Restores the terminal, once. Errors are ignored: they mean that no terminal is left to show them.
pub(crate) fn restore() {
    if IS_ACTIVE.swap(false, Ordering::SeqCst) {
        let _ = execute!(io::stderr(), DisableBracketedPaste);
        let _ = execute!(io::stderr(), LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
