//! The preview and the reader: a session's heading, and the pager's rows.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Wrap};

use super::session;
use crate::clock::Clock;
use crate::state::{Pager, State};
use crate::text::{ACCENT, BOLD, DIM, ERROR, SUBAGENT, fit, justify, span};
use crate::transcript::{Row, RowKind};

/// Longer lines are hard to read, however wide the terminal.
const MAX_TEXT_WIDTH: usize = 120;

pub(super) fn draw(frame: &mut Frame<'_>, area: Rect, state: &mut State, clock: &Clock) {
    let heading_height = (area.height / 4).min(3);
    let [heading, body] = Layout::vertical([Length(heading_height), Fill(1)]).areas(area);
    // One column is for the focus, and one stays free.
    let width = usize::from(area.width)
        .saturating_sub(2)
        .min(MAX_TEXT_WIDTH);
    state.resize_pager(width, body.height.into());
    let (Some(row), Some(pager)) = (state.row(), &state.pager) else {
        return;
    };
    let title = justify(session::title(row, BOLD), place(pager), width);
    let lines = Text::from(vec![title, fit(session::facts(row), width)]);
    frame.render_widget(lines, heading.inner(Margin::new(1, 0)));

    let note = match (&pager.failure, &pager.page) {
        (Some(failure), _) => span(failure, ERROR),
        (_, Some(page)) if page.rows.is_empty() => span("This chat has no turns.", DIM),
        _ => {
            let focus = pager.focus.filter(|_| state.reader.is_some());
            let line = |row: &Row| line(row, Some(row.position) == focus, clock);
            return frame
                .render_widget(pager.visible().iter().map(line).collect::<Text<'_>>(), body);
        }
    };
    let note = Paragraph::new(note).wrap(Wrap { trim: false });
    frame.render_widget(note, body.inner(Margin::new(1, 0)));
}

/// Which chat and turn are in view.
fn place(pager: &Pager) -> Line<'static> {
    let mut line = Line::from(match pager.chat() {
        chat if chat.is_default() => Span::default(),
        chat if chat.is_subagent() => span(format!("subagent {} ", chat.short()), SUBAGENT),
        chat => span(format!("chat {} ", chat.short()), SUBAGENT),
    });
    if let Some(page) = pager.page.as_ref().filter(|it| it.turn_count > 0) {
        let number = pager.position().turn + 1;
        line.push_span(span(format!("{number}/{}", page.turn_count), DIM));
    }
    line
}

fn line(row: &Row, has_focus: bool, clock: &Clock) -> Line<'static> {
    let mut line = Line::from(Span::styled(if has_focus { "▌" } else { " " }, ACCENT));
    line.extend(row.line.iter().cloned());
    if let RowKind::Heading(Some(time)) = row.kind {
        line.push_span(span(format!(" · {}", clock.long(time)), DIM));
    }
    line
}
