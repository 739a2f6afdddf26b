//! Drawing the state. This file divides the screen into panes.

mod bars;
mod conversation;
mod list;
mod overlay;
mod session;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Color;
use ratatui::widgets::{Block, Borders};

use crate::clock::Clock;
use crate::state::State;
use crate::text::DIM;

/// The preview is beside the list from this width, and otherwise below it from this height.
const SIDE_BY_SIDE_WIDTH: u16 = 110;
const STACKED_HEIGHT: u16 = 16;

pub(crate) fn draw(frame: &mut Frame<'_>, state: &mut State, clock: &Clock, has_colour: bool) {
    let footer_height = u16::from(frame.area().height > 2);
    let [body, footer] = Layout::vertical([Fill(1), Length(footer_height)]).areas(frame.area());
    if state.reader.is_some() {
        conversation::draw(frame, body, state, clock);
    } else {
        let [search, panes] = Layout::vertical([Length(1), Fill(1)]).areas(body);
        draw_panes(frame, panes, state, clock);
        bars::search(frame, search, state);
    }
    bars::footer(frame, footer, state);
    overlay::draw(frame, body, state);
    if !has_colour {
        for cell in &mut frame.buffer_mut().content {
            cell.fg = Color::Reset;
        }
    }
}

fn draw_panes(frame: &mut Frame<'_>, mut area: Rect, state: &mut State, clock: &Clock) {
    if area.height < STACKED_HEIGHT / 2 {
        state.resize_pager(0, 0);
        return list::draw(frame, area, &mut state.sessions, false, clock);
    }
    area = border(frame, area, Borders::TOP);
    let is_wide = area.width >= SIDE_BY_SIDE_WIDTH;
    let [left, preview] = if is_wide {
        let [left, right] = Layout::horizontal([Percentage(50), Fill(1)]).areas(area);
        [left, border(frame, right, Borders::LEFT)]
    } else if area.height >= STACKED_HEIGHT {
        let [top, bottom] = Layout::vertical([Percentage(45), Fill(1)]).areas(area);
        [top, border(frame, bottom, Borders::TOP)]
    } else {
        [area, Rect::ZERO]
    };
    list::draw(frame, left, &mut state.sessions, is_wide, clock);
    conversation::draw(frame, preview, state, clock);
}

/// Draws a line along one side, and returns the rest of the area.
fn border(frame: &mut Frame<'_>, area: Rect, side: Borders) -> Rect {
    let block = Block::new().borders(side).border_style(DIM);
    frame.render_widget(&block, area);
    block.inner(area)
}
