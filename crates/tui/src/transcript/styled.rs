//! One line of source text, which can be styled before it is wrapped.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::Span;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use crate::text::printable;

#[derive(Default)]
pub(super) struct Styled {
    pub(super) text: String,
    /// The style of each byte.
    styles: Vec<Style>,
}

impl Styled {
    pub(super) fn new(text: &str, style: Style) -> Self {
        let mut styled = Self::default();
        styled.push(text, style);
        styled
    }

    pub(super) fn push(&mut self, text: &str, style: Style) {
        self.text.push_str(&printable(text));
        self.styles.resize(self.text.len(), style);
    }

    pub(super) fn restyle(&mut self, range: Range<usize>, style: Style) {
        self.styles[range].fill(style);
    }

    pub(super) fn spans(&self, range: Range<usize>) -> impl Iterator<Item = Span<'static>> {
        let mut end = range.start;
        self.styles[range].chunk_by(Style::eq).map(move |run| {
            end += run.len();
            Span::styled(self.text[end - run.len()..end].to_owned(), run[0])
        })
    }

    /// The byte range of each row, when the line is wrapped to `width`.
    pub(super) fn wrap(&self, width: usize) -> Vec<Range<usize>> {
        let options = Options::new(width)
            .wrap_algorithm(WrapAlgorithm::FirstFit)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        let mut end = 0;
        let rows = textwrap::wrap(&self.text, options).into_iter();
        rows.map(|row| {
            // Only spaces are dropped between two rows.
            let start = end + self.text[end..].find(&*row).unwrap_or(0);
            end = start + row.len();
            start..end
        })
        .collect()
    }
}
