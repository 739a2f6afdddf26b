//! The list of sessions.

use std::io;

use anstyle::Style;
use chatalog::{Activity, FolderUri, RowHealth, SessionRow, Timestamp, Title};

use super::text::{ago, truncate, width};
use crate::console::{ACCENT, BOLD, Console, DIM, ERROR, PLAIN, WARNING};

const GAP: &str = "  ";
/// Columns are dropped from the right until the title has this many characters of room.
const MIN_TITLE_WIDTH: usize = 28;

struct Column {
    heading: &'static str,
    max_width: usize,
    style: Style,
    cell: fn(&SessionRow, Timestamp) -> String,
}

const COLUMNS: [Column; 4] = [
    Column {
        heading: "ID",
        max_width: 16,
        style: WARNING,
        cell: |row, _| row.session.id().short().to_owned(),
    },
    Column {
        heading: "ACTIVE",
        max_width: 10,
        style: DIM,
        cell: |row, now| ago(row.modified_at, now),
    },
    Column {
        heading: "AGENT",
        max_width: 12,
        style: PLAIN,
        cell: |row, _| row.provider.name().to_owned(),
    },
    Column {
        heading: "FOLDER",
        max_width: 18,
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
    let max_width = |column: &Column| screen.width.map_or(usize::MAX, |_| column.max_width);
    let cells = |row| COLUMNS.map(|column| truncate(&(column.cell)(row, now), max_width(&column)));
    let cells: Vec<_> = rows.iter().map(cells).collect();
    let mut widths: Vec<_> = COLUMNS.iter().map(|column| column.heading.len()).collect();
    for (at, cell) in cells.iter().flat_map(|row| row.iter().enumerate()) {
        widths[at] = widths[at].max(width(cell));
    }
    let room = |widths: &[usize]| {
        let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
        screen.width.unwrap_or(usize::MAX).saturating_sub(used)
    };
    while widths.len() > 1 && room(&widths) < MIN_TITLE_WIDTH {
        widths.pop();
    }

    let padding = |text: &str, columns: usize| " ".repeat(columns - width(text)) + GAP;
    let headings = COLUMNS.iter().zip(&widths);
    let headings: String = headings
        .map(|(it, columns)| it.heading.to_owned() + &padding(it.heading, *columns))
        .collect();
    console.line(DIM, &(headings + &truncate("TITLE", room(&widths))))?;
    for (row, cells) in rows.iter().zip(&cells) {
        for ((column, cell), columns) in COLUMNS.iter().zip(cells).zip(&widths) {
            console.write(column.style, cell)?;
            write!(console.out, "{}", padding(cell, *columns))?;
        }
        let mut room = room(&widths);
        let badges = badges(row).map(|(style, badge)| (style, format!("[{badge}] ")));
        for (style, badge) in badges.chain(row.tags.iter().map(|it| (ACCENT, format!("#{it} ")))) {
            let badge = truncate(&badge, room);
            room -= width(&badge);
            console.write(style, &badge)?;
        }
        let style = if row.unread { BOLD } else { PLAIN };
        console.line(style, &truncate(title(row), room))?;
    }
    Ok(())
}

/// How messages refer to a session.
pub(crate) fn label(row: &SessionRow) -> String {
    format!("{}  {}", row.session.id().short(), title(row))
}

pub(crate) fn title(row: &SessionRow) -> &str {
    row.title.as_ref().map_or("(untitled)", Title::as_str)
}

/// The labels shown beside a session's title, such as `running` or `unread`.
pub(crate) fn badges(row: &SessionRow) -> impl Iterator<Item = (Style, &'static str)> {
    let activity = match row.status.activity {
        Activity::InProgress => Some((ACCENT, "running")),
        Activity::InputNeeded => Some((WARNING, "input needed")),
        Activity::Error => Some((ERROR, "error")),
        _ => None,
    };
    let health = match row.health {
        RowHealth::Current => None,
        RowHealth::Stale => Some((WARNING, "stale")),
        _ => Some((ERROR, "unreadable")),
    };
    let unread = row.unread.then_some((BOLD, "unread"));
    let archived = row.status.archived.then_some((DIM, "archived"));
    let missing = row.source_missing.then_some((DIM, "source missing"));
    let pinned = row.pinned.then_some((ACCENT, "pinned"));
    [health, pinned, activity, unread, archived, missing]
        .into_iter()
        .flatten()
}

pub(crate) fn folder_name(row: &SessionRow) -> Option<String> {
    row.working_directory.as_ref().map(FolderUri::name)
}
