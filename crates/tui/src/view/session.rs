//! How a session is labelled, in the list and above its conversation.

use chatalog::{Activity, FolderUri, ProviderId, RowHealth, SessionRow, Title};
use ratatui::style::{Color, Style};
use ratatui::text::Line;

use crate::text::{ACCENT, DIM, ERROR, PLAIN, WARNING, span};

const AGENT_COLOURS: [Color; 5] = [
    Color::Red,
    Color::Green,
    Color::Magenta,
    Color::Blue,
    Color::Cyan,
];

/// The title, after the marks and labels that apply.
pub(super) fn title(row: &SessionRow, style: Style) -> Line<'static> {
    let activity = row.status.activity;
    let labels = [
        (row.pinned, "★ ", WARNING),
        (row.health == RowHealth::Stale, "[stale] ", WARNING),
        (
            row.health == RowHealth::IdentityOnly,
            "[unreadable] ",
            ERROR,
        ),
        (activity == Activity::InProgress, "[running] ", ACCENT),
        (
            activity == Activity::InputNeeded,
            "[input needed] ",
            WARNING,
        ),
        (activity == Activity::Error, "[error] ", ERROR),
        (row.status.archived, "[archived] ", DIM),
    ];
    let labels = labels.into_iter().filter(|(applies, ..)| *applies);
    let mut line: Line<'_> = labels.map(|(_, text, style)| span(text, style)).collect();
    line.push_span(span(
        row.title.as_ref().map_or("(untitled)", Title::as_str),
        style,
    ));
    line.extend(row.tags.iter().map(|tag| span(format!(" #{tag}"), DIM)));
    line
}

pub(super) fn agent(row: &SessionRow) -> Line<'static> {
    let index = ProviderId::built_in()
        .iter()
        .position(|it| *it == row.provider);
    let style = index.map_or(PLAIN, |at| {
        PLAIN.fg(AGENT_COLOURS[at % AGENT_COLOURS.len()])
    });
    span(row.provider.name(), style).into()
}

pub(super) fn folder_name(row: &SessionRow) -> Line<'static> {
    let name = row.working_directory.as_ref().map(FolderUri::name);
    span(name.unwrap_or_default(), DIM).into()
}

/// The agent, the id, the folder and the branch.
pub(super) fn facts(row: &SessionRow) -> Line<'static> {
    let facts = [
        Some(row.session.id().short().to_owned()),
        row.source_missing.then(|| "source missing".to_owned()),
        row.working_directory.as_ref().map(FolderUri::display_path),
        row.git.as_ref().and_then(|git| git.branch.clone()),
    ];
    let mut line = agent(row);
    line.extend(
        facts
            .into_iter()
            .flatten()
            .map(|it| span(format!(" · {it}"), DIM)),
    );
    line
}
