//! The help and the menus, in a box over the other panes.

use ratatui::Frame;
use ratatui::layout::Constraint::Length;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, List, ListState, Padding};

use crate::state::{HELP, Menu, Overlay, State};
use crate::text::{ACCENT, BOLD, PLAIN, span};

const MIN_WIDTH: usize = 24;

pub(super) fn draw(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let (title, lines, selected): (_, Vec<Line<'_>>, _) = match &state.overlay {
        Some(Overlay::Help) => {
            let [shared, list, reader] = HELP;
            let own = if state.reader.is_some() { reader } else { list };
            let line = |(keys, action): &(&str, &str)| {
                Line::from(vec![span(format!("{keys:<15}"), BOLD), span(action, PLAIN)])
            };
            ("Keys", own.iter().chain(shared).map(line).collect(), None)
        }
        Some(Overlay::Menu(Menu {
            title,
            items,
            selected,
        })) => {
            let lines = items.iter().map(|(label, _)| span(label, PLAIN).into());
            (*title, lines.collect(), Some(*selected))
        }
        _ => return,
    };
    let length = |cells: usize| Length(cells.try_into().unwrap_or(u16::MAX));
    let width = lines.iter().map(Line::width).fold(MIN_WIDTH, usize::max);
    let area = area.centered(length(width + 4), length(lines.len() + 2));
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(ACCENT);
    let block = block
        .title(format!(" {title} "))
        .padding(Padding::horizontal(1));
    let list = List::new(lines)
        .block(block)
        .highlight_style(PLAIN.reversed());
    // A wide character just left of the box would otherwise cover its border.
    let cleared = Rect {
        x: area.x.saturating_sub(1),
        width: area.width + area.x.min(1),
        ..area
    };
    frame.render_widget(Clear, cleared);
    frame.render_stateful_widget(
        list,
        area,
        &mut ListState::default().with_selected(selected),
    );
}
