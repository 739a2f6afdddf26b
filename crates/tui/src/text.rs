//! The picker's styles, and making text safe and short enough to draw.

pub(crate) use chatalog::printable;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

// Only the terminal's own colours are used, so that light and dark themes both work.
pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dim();
pub(crate) const ACCENT: Style = Style::new().cyan();
pub(crate) const CODE: Style = Style::new().green();
pub(crate) const SUBAGENT: Style = Style::new().magenta();
pub(crate) const WARNING: Style = Style::new().yellow();
pub(crate) const ERROR: Style = Style::new().red();
pub(crate) const MATCH: Style = Style::new().yellow().bold().underlined().not_dim();

pub(crate) fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(printable(text.as_ref()).into_owned(), style)
}

/// Makes a line exactly `columns` wide, by padding it or by cutting it with `…`.
pub(crate) fn fit(line: impl Into<Line<'static>>, columns: usize) -> Line<'static> {
    let mut line = line.into();
    if line.width() > columns {
        let mut room = columns.saturating_sub(1);
        let graphemes = line.styled_graphemes(PLAIN);
        let kept = graphemes.map_while(|it| {
            let span = Span::styled(it.symbol.to_owned(), it.style);
            room = room.checked_sub(span.width())?;
            Some(span)
        });
        line = kept.collect();
        let style = line.spans.last().map_or(PLAIN, |it| it.style);
        line.extend((columns > 0).then(|| Span::styled("…", style)));
    }
    line.push_span(" ".repeat(columns.saturating_sub(line.width())));
    line
}

/// A line with `right` at its end. `left` is cut to make room, but keeps half of the line.
pub(crate) fn justify(left: Line<'static>, right: Line<'static>, columns: usize) -> Line<'static> {
    let room = columns.saturating_sub(left.width().min(columns / 2) + 1);
    let width = right.width().min(room);
    let mut line = fit(left, columns.saturating_sub(width + 1));
    line.push_span(" ");
    line.extend(fit(right, width));
    line
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
