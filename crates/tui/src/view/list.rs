//! The list of sessions.

use chatalog::SearchMatch;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Wrap};

use super::session;
use crate::clock::Clock;
use crate::messages::Entry;
use crate::state::Sessions;
use crate::text::{ACCENT, BOLD, DIM, ERROR, MATCH, PLAIN, fit, span};

const MAX_AGENT_WIDTH: usize = 10;
const MAX_FOLDER_WIDTH: usize = 16;
/// Columns are dropped until the title has this much room.
const MIN_TITLE_WIDTH: usize = 24;
/// How many characters of a snippet stay before its first match.
const SNIPPET_LEAD: usize = 16;

/// With `has_room`, each result of a search takes a second row for its snippet.
pub(super) fn draw(
    frame: &mut Frame<'_>,
    area: Rect,
    sessions: &mut Sessions,
    has_room: bool,
    clock: &Clock,
) {
    let has_snippets = has_room && sessions.entries.iter().any(|it| !it.matches.is_empty());
    let height = usize::from(area.height) / (1 + usize::from(has_snippets));
    sessions.resize(height);
    if sessions.entries.is_empty() {
        return frame.render_widget(
            Paragraph::new(empty_list_note(sessions)).wrap(Wrap { trim: false }),
            area,
        );
    }

    let cells = |entry: &Entry| {
        let time = span(clock.short(entry.row.modified_at), DIM).into();
        [
            session::agent(&entry.row),
            time,
            session::folder_name(&entry.row),
        ]
    };
    // The widths come from the nearby entries too, so that scrolling seldom moves the columns.
    let mut widths = [0; 3];
    for entry in sessions
        .entries
        .iter()
        .skip(sessions.offset.saturating_sub(height))
        .take(3 * height)
    {
        for ((width, cell), max) in
            widths
                .iter_mut()
                .zip(cells(entry))
                .zip([MAX_AGENT_WIDTH, usize::MAX, MAX_FOLDER_WIDTH])
        {
            *width = cell.width().min(max).max(*width);
        }
    }
    let mut room = usize::from(area.width).saturating_sub(3);
    let [agent_width, time_width, folder_width] = widths.map(|width| {
        let fits = width > 0 && room >= MIN_TITLE_WIDTH + width + 2;
        let taken = if fits { width + 2 } else { 0 };
        room -= taken;
        taken
    });

    let mut text = Text::default();
    for (index, entry) in sessions
        .entries
        .iter()
        .enumerate()
        .skip(sessions.offset)
        .take(height)
    {
        let is_selected = index == sessions.selected;
        let marker = Span::styled(if is_selected { "▌ " } else { "  " }, ACCENT);
        let [agent, time, folder] = cells(entry);
        let mut line = Line::from(marker.clone());
        line.extend(fit(agent, agent_width));
        line.extend(fit(
            session::title(&entry.row, if is_selected { BOLD } else { PLAIN }),
            room,
        ));
        for (cell, width) in [(folder, folder_width), (time, time_width)] {
            if width > 0 {
                line.push_span("  ");
                line.extend(fit(cell, width - 2));
            }
        }
        text.push_line(line);
        if has_snippets {
            let mut line = Line::from(vec![marker, " ".repeat(agent_width).into()]);
            // The session's title is in the row above.
            let others = entry
                .matches
                .iter()
                .filter(|it| it.turn.is_some() || !it.chat.is_default());
            let found = others.min_by_key(|it| it.turn.is_none());
            line.extend(fit(
                found.map_or_else(|| span("(matches in its title)", DIM).into(), snippet),
                room + folder_width + time_width,
            ));
            text.push_line(line);
        }
    }
    frame.render_widget(text, area);
}

fn snippet(found: &SearchMatch) -> Line<'static> {
    let mut pieces: Vec<_> = found.snippet.pieces().collect();
    if let [(lead, false), _, ..] = &mut pieces[..]
        && let Some((at, _)) = lead.char_indices().nth_back(SNIPPET_LEAD)
        && at > 0
    {
        let kept = &lead[at..];
        *lead = format!("…{}", kept.split_once(' ').map_or(kept, |(_, words)| words));
    }
    let piece = |(text, is_match)| span(text, if is_match { MATCH } else { DIM });
    pieces.into_iter().map(piece).collect()
}

fn empty_list_note(sessions: &Sessions) -> Span<'static> {
    match &sessions.failure {
        _ if sessions.is_stale() => Span::default(),
        Some(failure) => span(format!("  {failure}"), ERROR),
        None if sessions.scope().words.is_empty() => span(
            "  No sessions so far. New ones appear as they are imported.",
            DIM,
        ),
        None => span("  No match. Try `chatalog search --everything`.", DIM),
    }
}
