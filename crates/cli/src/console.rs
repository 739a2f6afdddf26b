//! The standard streams, and how text and JSON are written to them.

use std::env;
use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, IntoInnerError, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::view::json::Escaping;
use crate::view::text::printable;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const ERROR: Style = AnsiColor::Red.on_default();

/// Writes results to stdout, and everything else to stderr.
pub(crate) struct Console<'a> {
    pub(crate) out: &'a mut dyn Write,
    pub(crate) err: &'a mut dyn Write,
    /// Stdin, if it is a terminal.
    pub(crate) keyboard: Option<&'a mut dyn BufRead>,
    pub(crate) screen: Screen,
    pub(crate) err_screen: Screen,
    pub(crate) json: bool,
}

/// What a stream can show. The default is a pipe, which gets neither colour nor a width.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Screen {
    pub(crate) is_terminal: bool,
    pub(crate) has_colour: bool,
    pub(crate) width: Option<usize>,
}

impl Screen {
    pub(crate) fn of(stream: &impl IsTerminal) -> Self {
        if !stream.is_terminal() {
            return Self::default();
        }
        let measured = terminal_size::terminal_size().map(|(width, _)| width.0.into());
        let declared = || env::var("COLUMNS").ok()?.parse().ok();
        Self {
            is_terminal: true,
            has_colour: !anstyle_query::no_color()
                && env::var_os("TERM").is_none_or(|term| term != "dumb")
                && anstyle_query::windows::enable_ansi_colors() != Some(false),
            width: measured.or_else(declared).or(Some(80)),
        }
    }

    /// All text for people passes through here, so no escape in a transcript reaches a terminal.
    pub(crate) fn paint(self, style: Style, text: &str) -> impl Display {
        let is_styled = self.has_colour && !text.is_empty();
        let style = if is_styled { style } else { PLAIN };
        format!("{style}{}{style:#}", printable(text))
    }
}

impl<'a> Console<'a> {
    /// A console for text, with no terminal on any stream.
    pub(crate) fn piped(out: &'a mut dyn Write, err: &'a mut dyn Write) -> Self {
        Self {
            out,
            err,
            keyboard: None,
            screen: Screen::default(),
            err_screen: Screen::default(),
            json: false,
        }
    }

    pub(crate) fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        writeln!(self.out, "{}", self.screen.paint(style, text))
    }

    /// Like [`line`](Self::line), without the line break.
    pub(crate) fn write(&mut self, style: Style, text: &str) -> io::Result<()> {
        write!(self.out, "{}", self.screen.paint(style, text))
    }

    pub(crate) fn document(&mut self, value: &impl Serialize) -> io::Result<()> {
        // `serde_json` makes many tiny writes. Buffering lets `Escaping` scan them in bulk.
        let mut out = BufWriter::with_capacity(32 << 10, Escaping(&mut *self.out));
        if self.screen.is_terminal {
            serde_json::to_writer_pretty(&mut out, value)?;
        } else {
            serde_json::to_writer(&mut out, value)?;
        }
        writeln!(out)?;
        out.into_inner().map_err(IntoInnerError::into_error)?;
        Ok(())
    }

    /// Prints a document that is already encoded as JSON.
    pub(crate) fn encoded_document(&mut self, json: &str) -> io::Result<()> {
        writeln!(Escaping(&mut *self.out), "{json}")
    }

    /// Prints a part of a document that is already encoded as JSON.
    pub(crate) fn encoded_piece(&mut self, json: &str) -> io::Result<()> {
        Escaping(&mut *self.out).write_all(json.as_bytes())
    }

    /// Prints text with its line breaks and tabs. Other control characters are replaced even in a
    /// pipe, because the pipe may lead to a terminal.
    pub(crate) fn verbatim(&mut self, text: &str) -> io::Result<()> {
        text.lines().try_for_each(|line| {
            let cells: Vec<_> = line.split('\t').map(printable).collect();
            writeln!(self.out, "{}", cells.join("\t"))
        })
    }

    /// Prints `value` with `--json`, and nothing otherwise.
    pub(crate) fn document_if_json(&mut self, value: &impl Serialize) -> io::Result<()> {
        if self.json {
            self.document(value)?;
        }
        Ok(())
    }

    /// Prints `document` with `--json`, and `line` otherwise.
    pub(crate) fn result(&mut self, document: &impl Serialize, line: &str) -> io::Result<()> {
        if self.json {
            self.document(document)
        } else {
            self.line(PLAIN, line)
        }
    }

    /// Asks a yes/no question that defaults to no. `None` if stdin is not a terminal.
    pub(crate) fn confirm(&mut self, question: &str) -> io::Result<Option<bool>> {
        let Some(keyboard) = &mut self.keyboard else {
            return Ok(None);
        };
        write!(self.err, "{} [y/N] ", self.err_screen.paint(BOLD, question))?;
        let mut answer = String::new();
        keyboard.read_line(&mut answer)?;
        Ok(Some(matches!(&*answer.trim().to_lowercase(), "y" | "yes")))
    }

    /// Explains an empty result: on stderr with `--json`, and on stdout otherwise.
    pub(crate) fn explain(&mut self, text: &str) -> io::Result<()> {
        if self.json {
            self.write_err(PLAIN, "", text);
            return Ok(());
        }
        self.line(PLAIN, text)
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.write_err(DIM, text, "");
    }

    pub(crate) fn warn(&mut self, text: &str) {
        self.write_err(WARNING.bold(), "warning: ", text);
    }

    pub(crate) fn warn_each(&mut self, problems: &[impl Display]) {
        for problem in problems {
            self.warn(&problem.to_string());
        }
    }

    pub(crate) fn error(&mut self, text: &str) {
        self.write_err(ERROR.bold(), "error: ", text);
    }

    fn write_err(&mut self, style: Style, label: &str, text: &str) {
        let label = self.err_screen.paint(style, label);
        let line = format!("{label}{}\n", self.err_screen.paint(PLAIN, text));
        // Flush first, since both streams may share a terminal. An error here cannot be reported.
        let _ = self.out.flush();
        let _ = self.err.write_all(line.as_bytes());
    }
}
