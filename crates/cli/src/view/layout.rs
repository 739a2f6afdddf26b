//! Lines that have a margin, and fit the terminal.

use std::io;

use anstyle::Style;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::text::{printable, truncate, width};
use crate::console::{Console, DIM, PLAIN};

/// Longer lines are hard to read, however wide the terminal.
const MAX_TEXT_WIDTH: usize = 120;
const MIN_TEXT_WIDTH: usize = 10;

/// Printable text in one style.
pub(super) type Span = (Style, String);

pub(super) struct Layout<'a, 'c> {
    console: &'a mut Console<'c>,
    /// What each line starts with.
    margin: String,
}

impl<'a, 'c> Layout<'a, 'c> {
    pub(super) fn new(console: &'a mut Console<'c>) -> Self {
        let margin = String::new();
        Self { console, margin }
    }

    pub(super) fn has_colour(&self) -> bool {
        self.console.screen.has_colour
    }

    pub(super) fn margin_width(&self) -> usize {
        width(&self.margin)
    }

    /// The columns beside the margin. In a pipe, there is no limit.
    pub(super) fn room(&self) -> usize {
        self.console.screen.width.map_or(usize::MAX, |columns| {
            let room = columns
                .min(MAX_TEXT_WIDTH)
                .saturating_sub(self.margin_width());
            room.max(MIN_TEXT_WIDTH)
        })
    }

    pub(super) fn indented(
        &mut self,
        margin: &str,
        write: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        let outer = self.margin.len();
        self.margin.push_str(margin);
        let written = write(self);
        self.margin.truncate(outer);
        written
    }

    pub(super) fn blank_line(&mut self) -> io::Result<()> {
        self.line(&[])
    }

    /// Prints one line, truncated to fit.
    pub(super) fn short_line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.line(&[(style, truncate(text, self.room()))])
    }

    /// Prints all of `text` but the blank lines around it, wrapped to fit.
    pub(super) fn paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        let lines = text.trim_end().lines();
        for line in lines.skip_while(|line| line.trim().is_empty()) {
            let spans = vec![(style, printable(line).into_owned())];
            wrap(spans, self.room())
                .iter()
                .try_for_each(|it| self.line(it))?;
        }
        Ok(())
    }

    pub(super) fn line(&mut self, spans: &[Span]) -> io::Result<()> {
        let margin = if spans.iter().all(|(_, text)| text.is_empty()) {
            self.margin.trim_end()
        } else {
            &self.margin
        };
        self.console.write(DIM, margin)?;
        for (style, text) in spans {
            self.console.write(*style, text)?;
        }
        self.console.line(PLAIN, "")
    }
}

pub(super) fn spans_width(spans: &[Span]) -> usize {
    spans.iter().map(|(_, text)| width(text)).sum()
}

/// Breaks a line between words. The further lines keep its indentation.
pub(super) fn wrap(spans: Vec<Span>, columns: usize) -> Vec<Vec<Span>> {
    if spans_width(&spans) <= columns {
        return vec![spans];
    }
    let text: String = spans.iter().map(|(_, text)| text.as_str()).collect();
    let indent = &text[..(text.len() - text.trim_start_matches(' ').len()).min(columns / 2)];
    let options = Options::new(columns)
        .subsequent_indent(indent)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    // Wrapping only drops and adds spaces, so each other character takes the next style.
    let styles = spans
        .iter()
        .flat_map(|(style, text)| text.chars().filter(|c| *c != ' ').map(|_| *style));
    let mut styles = styles.peekable();
    let restyle = |line: std::borrow::Cow<'_, str>| {
        let mut spans: Vec<Span> = Vec::new();
        for c in line.chars() {
            let next = styles.next_if(|_| c != ' ');
            let is_inside = |(style, _): &&Span| styles.peek() == Some(style);
            let style = next
                .or(spans.last().filter(is_inside).map(|it| it.0))
                .unwrap_or(PLAIN);
            match spans.last_mut() {
                Some((last, text)) if *last == style => text.push(c),
                _ => spans.push((style, c.into())),
            }
        }
        spans
    };
    textwrap::wrap(&text, options)
        .into_iter()
        .map(restyle)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::BOLD;

    #[test]
    fn a_style_goes_on_after_a_line_break() {
        let span = |style, text: &str| (style, text.to_owned());
        let line = vec![
            span(PLAIN, "  one "),
            span(BOLD, "two 三 four"),
            span(PLAIN, " five"),
        ];
        assert_eq!(
            wrap(line, 12),
            [
                vec![span(PLAIN, "  one "), span(BOLD, "two 三")],
                vec![span(PLAIN, "  "), span(BOLD, "four"), span(PLAIN, " five")],
            ]
        );
    }
}
