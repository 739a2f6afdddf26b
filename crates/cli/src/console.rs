//! Where output goes, and what it may look like there.

use std::env;
use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, IntoInnerError, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::view::json::Escaping;
use crate::view::text::printable;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default();
pub(crate) const CAUTION: Style = AnsiColor::Yellow.on_default();
pub(crate) const ALARM: Style = AnsiColor::Red.on_default();

/// Standard output for results, and standard error for everything else.
pub(crate) struct Console<'a> {
    pub(crate) out: &'a mut dyn Write,
    pub(crate) err: &'a mut dyn Write,
    /// Standard input, if a person is at the other end.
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
        let style = if self.has_colour && !text.is_empty() {
            style
        } else {
            PLAIN
        };
        format!("{style}{}{style:#}", printable(text))
    }
}

impl Console<'_> {
    pub(crate) fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        writeln!(self.out, "{}", self.screen.paint(style, text))
    }

    pub(crate) fn document(&mut self, value: &impl Serialize) -> io::Result<()> {
        // It is written in tiny pieces, which are cheaper to check together.
        let mut out = BufWriter::with_capacity(32 << 10, Escaping(&mut *self.out));
        if self.screen.is_terminal {
            serde_json::to_writer_pretty(&mut out, value)?;
        } else {
            serde_json::to_writer(&mut out, value)?;
        }
        writeln!(out)?;
        out.into_inner()
            .map(drop)
            .map_err(IntoInnerError::into_error)
    }

    /// A document that is JSON already.
    pub(crate) fn encoded_document(&mut self, json: &str) -> io::Result<()> {
        writeln!(Escaping(&mut *self.out), "{json}")
    }

    /// Text that keeps its lines and tabs. The rest is disarmed in a pipe too, which may end on a screen.
    pub(crate) fn verbatim(&mut self, text: &str) -> io::Result<()> {
        text.lines().try_for_each(|line| {
            let cells: Vec<_> = line.split('\t').map(printable).collect();
            writeln!(self.out, "{}", cells.join("\t"))
        })
    }

    /// A result that a person needs no word of.
    pub(crate) fn document_if_json(&mut self, value: &impl Serialize) -> io::Result<()> {
        if self.json {
            self.document(value)
        } else {
            Ok(())
        }
    }

    /// A result that is one line for a person.
    pub(crate) fn result(&mut self, document: &impl Serialize, line: &str) -> io::Result<()> {
        if self.json {
            self.document(document)
        } else {
            self.line(PLAIN, line)
        }
    }

    /// Asks a question whose answer is no by default. `None` if there is nobody to ask.
    pub(crate) fn confirm(&mut self, question: &str) -> io::Result<Option<bool>> {
        let Some(keyboard) = &mut self.keyboard else {
            return Ok(None);
        };
        write!(
            self.err,
            "{} [y/N] ",
            self.err_screen.paint(STRONG, question)
        )?;
        let mut answer = String::new();
        keyboard.read_line(&mut answer)?;
        Ok(Some(matches!(&*answer.trim().to_lowercase(), "y" | "yes")))
    }

    /// Explains an empty result: in its place for a person, and beside it for a script.
    pub(crate) fn explain(&mut self, text: &str) -> io::Result<()> {
        if self.json {
            self.aside(PLAIN, "", text);
            return Ok(());
        }
        self.line(PLAIN, text)
    }

    pub(crate) fn note(&mut self, text: &str) {
        self.aside(FAINT, text, "");
    }

    pub(crate) fn warn(&mut self, text: &str) {
        self.aside(CAUTION.bold(), "warning: ", text);
    }

    pub(crate) fn warn_each(&mut self, problems: &[impl Display]) {
        for problem in problems {
            self.warn(&problem.to_string());
        }
    }

    pub(crate) fn error(&mut self, text: &str) {
        self.aside(ALARM.bold(), "error: ", text);
    }

    fn aside(&mut self, style: Style, label: &str, text: &str) {
        let screen = self.err_screen;
        let line = format!(
            "{}{}\n",
            screen.paint(style, label),
            screen.paint(PLAIN, text)
        );
        // Both streams may share a screen. If either is closed, there is nobody left to tell.
        let _ = self.out.flush();
        let _ = self.err.write_all(line.as_bytes());
    }
}
