//! The list of sessions.

use std::io;

use anstyle::Style;
use chatalog::{Activity, RowHealth, SessionRow, Timestamp};

use super::text::{ago, fit, width};
use crate::console::{ACCENT, ALARM, CAUTION, Console, FAINT, PLAIN, STRONG};

const GAP: &str = "  ";
/// Columns are dropped from the right until the title has this much room.
const NARROWEST_TITLE: usize = 28;

struct Column {
    heading: &'static str,
    widest: usize,
    style: Style,
    cell: fn(&SessionRow, Timestamp) -> String,
}

const COLUMNS: [Column; 4] = [
    Column {
        heading: "ID",
        widest: 16,
        style: CAUTION,
        cell: |row, _| row.session.id().short().to_owned(),
    },
    Column {
        heading: "ACTIVE",
        widest: 10,
        style: FAINT,
        cell: |row, now| ago(row.modified_at, now),
    },
    Column {
        heading: "AGENT",
        widest: 12,
        style: PLAIN,
        cell: |row, _| row.provider.name().to_owned(),
    },
    Column {
        heading: "FOLDER",
        widest: 18,
        style: ACCENT,
        cell: |row, _| folder_name(row).unwrap_or("-".to_owned()),
    },
];

pub(crate) fn write(
    rows: &[SessionRow],
    now: Timestamp,
    console: &mut Console<'_>,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let screen = console.screen;
    let widest = |column: &Column| screen.width.map_or(usize::MAX, |_| column.widest);
    let cells = |row| COLUMNS.map(|column| fit(&(column.cell)(row, now), widest(&column)));
    let cells: Vec<_> = rows.iter().map(cells).collect();
    let mut widths: Vec<_> = COLUMNS.iter().map(|column| column.heading.len()).collect();
    for (at, cell) in cells.iter().flat_map(|row| row.iter().enumerate()) {
        widths[at] = widths[at].max(width(cell));
    }
    let room = |widths: &[usize]| {
        let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
        screen.width.unwrap_or(usize::MAX).saturating_sub(used)
    };
    while widths.len() > 1 && room(&widths) < NARROWEST_TITLE {
        widths.pop();
    }

    let padding = |text: &str, columns: usize| " ".repeat(columns - width(text)) + GAP;
    let headings = COLUMNS.iter().zip(&widths);
    let headings: String = headings
        .map(|(it, columns)| it.heading.to_owned() + &padding(it.heading, *columns))
        .collect();
    console.line(FAINT, &(headings + &fit("TITLE", room(&widths))))?;
    for (row, cells) in rows.iter().zip(&cells) {
        for ((column, cell), columns) in COLUMNS.iter().zip(cells).zip(&widths) {
            write!(
                console.out,
                "{}{}",
                screen.paint(column.style, cell),
                padding(cell, *columns)
            )?;
        }
        let mut room = room(&widths);
        for (style, badge) in badges(row) {
            let badge = fit(&format!("[{badge}] "), room);
            room -= width(&badge);
            write!(console.out, "{}", screen.paint(style, &badge))?;
        }
        console.line(
            if row.unread { STRONG } else { PLAIN },
            &fit(title(row), room),
        )?;
    }
    Ok(())
}

/// How messages refer to a session.
pub(crate) fn label(row: &SessionRow) -> String {
    format!("{}  {}", row.session.id().short(), title(row))
}

pub(crate) fn title(row: &SessionRow) -> &str {
    row.title
        .as_ref()
        .map_or("(untitled)", |title| title.as_str())
}

/// What is unusual about a session.
pub(crate) fn badges(row: &SessionRow) -> impl Iterator<Item = (Style, &'static str)> {
    let activity = match row.status.activity {
        Activity::InProgress => Some((ACCENT, "running")),
        Activity::InputNeeded => Some((CAUTION, "input needed")),
        Activity::Error => Some((ALARM, "error")),
        _ => None,
    };
    let health = match row.health {
        RowHealth::Current => None,
        RowHealth::Stale => Some((CAUTION, "stale")),
        _ => Some((ALARM, "unreadable")),
    };
    let unread = row.unread.then_some((STRONG, "unread"));
    let archived = row.status.archived.then_some((FAINT, "archived"));
    [health, activity, unread, archived].into_iter().flatten()
}

pub(crate) fn folder_name(row: &SessionRow) -> Option<String> {
    let path = row.working_directory.as_ref()?.display_path();
    let name = path.rsplit(['/', '\\']).find(|name| !name.is_empty());
    Some(name.unwrap_or(&path).to_owned())
}
