//! The first and the last row of the screen.

use chatalog::{ImportProgress, ProviderId};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use tui_input::Input;

use crate::state::{LIST_HINTS, Notice, Overlay, Pager, Question, READER_HINTS, State};
use crate::text::{ACCENT, BOLD, DIM, ERROR, PLAIN, WARNING, count, fit, span};

pub(super) fn search(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let status = status(state);
    let width = u16::try_from(status.width()).unwrap_or(u16::MAX);
    let width = if width <= area.width * 2 / 3 {
        width
    } else {
        0
    };
    let [left, right] = Layout::horizontal([Fill(1), Length(width)]).areas(area);
    frame.render_widget(status, right);
    let hint = "Type to search";
    input(
        frame,
        left,
        "> ",
        &state.search,
        hint,
        state.overlay.is_none(),
    );
}

pub(super) fn footer(frame: &mut Frame<'_>, area: Rect, state: &State) {
    let line = match (&state.overlay, &state.notice) {
        (Some(Overlay::Question(question, text)), _) => {
            let label = match question {
                Question::Title(_) => "Title: ",
                Question::Find => "Find: ",
            };
            return input(frame, area, label, text, "", true);
        }
        (_, Some(Notice::Error(message))) => span(format!(" error: {message}"), ERROR).into(),
        (_, Some(Notice::Info(message))) => span(format!(" {message}"), WARNING).into(),
        (Some(Overlay::Menu(_)), _) => hints(&[("Enter", "choose"), ("Esc", "cancel")], area),
        (Some(Overlay::Help), _) => hints(&[("Esc", "close")], area),
        _ if state.pager.as_ref().is_some_and(Pager::is_seeking) => span(" Looking…", DIM).into(),
        _ if state.reader.is_some() => hints(READER_HINTS, area),
        _ => hints(LIST_HINTS, area),
    };
    frame.render_widget(fit(line, area.width.into()), area);
}

fn status(state: &State) -> Line<'static> {
    let sessions = &state.sessions;
    let scope = sessions.scope();
    let mut facts = Vec::from_iter(match state.progress {
        Some(ImportProgress::Reading { done, total, .. }) => {
            Some(format!("importing {done}/{total}"))
        }
        Some(_) => Some("another process is importing".to_owned()),
        None => (!state.has_imported).then(|| "importing".to_owned()),
    });
    facts.extend(
        scope
            .providers
            .iter()
            .map(ProviderId::name)
            .map(str::to_owned),
    );
    facts.extend(scope.include_archived.then(|| "with archived".to_owned()));
    facts.push(match sessions.entries.len() {
        _ if sessions.is_stale() => "searching…".to_owned(),
        length if sessions.has_more() => format!("{length}+ sessions"),
        length => count(length, "session"),
    });
    let problems = if state.has_import_problems {
        " import problems (listed on exit) ·"
    } else {
        ""
    };
    Line::from(vec![
        span(problems, WARNING),
        span(format!(" {} ", facts.join(" · ")), DIM),
    ])
}

/// As many hints as fit.
fn hints(keys: &[(&str, &str)], area: Rect) -> Line<'static> {
    let mut line = Line::default();
    for (key, action) in keys {
        let hint = [
            span(format!(" {key}"), BOLD),
            span(format!(" {action} "), DIM),
        ];
        if line.width() + hint.iter().map(Span::width).sum::<usize>() > area.width.into() {
            break;
        }
        line.extend(hint);
    }
    line
}

/// A line of text that is being edited, scrolled so that its cursor is in view.
fn input(
    frame: &mut Frame<'_>,
    area: Rect,
    label: &str,
    input: &Input,
    hint: &str,
    has_cursor: bool,
) {
    let columns = |number: usize| u16::try_from(number).unwrap_or(u16::MAX);
    let [left, right] = Layout::horizontal([Length(columns(label.len())), Fill(1)]).areas(area);
    frame.render_widget(span(label, ACCENT.bold()), left);
    let scroll = input.visual_scroll(right.width.saturating_sub(1).into());
    let text = match input.value() {
        "" => span(hint, DIM),
        value => span(value, PLAIN),
    };
    frame.render_widget(Paragraph::new(text).scroll((0, columns(scroll))), right);
    if has_cursor && !right.is_empty() {
        let column = columns(input.visual_cursor().saturating_sub(scroll));
        frame.set_cursor_position((right.x.saturating_add(column), right.y));
    }
}
