//! What each key does. `docs/picker.md` lists the same keys.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::transcript::Direction::{Backward, Forward};
use crate::transcript::{Direction, Mark};

type Keys = &'static [(&'static str, &'static str)];

pub(crate) const LIST_HINTS: Keys = &[
    ("Enter", "resume"),
    ("Tab", "read"),
    ("F1", "help"),
    ("^O", "hand off"),
    ("^R", "rename"),
    ("^T", "pin"),
    ("^X", "archive"),
    ("^Y", "copy id"),
    ("^G", "agent"),
    ("Esc", "quit"),
];

pub(crate) const READER_HINTS: Keys = &[
    ("Enter", "resume"),
    ("Esc", "back"),
    ("?", "help"),
    ("] [", "turn"),
    ("n N", "match"),
    ("s S", "subagent"),
    ("→", "open"),
    ("/", "find"),
    ("d", "details"),
    ("c", "chats"),
];

/// The keys of both screens, of the list, and of the reader.
pub(crate) const HELP: [Keys; 3] = [
    &[
        ("Enter", "Resume in its own agent"),
        ("Ctrl-O", "Hand off to another agent"),
        ("Ctrl-R", "Rename"),
        ("Ctrl-T", "Pin to the top, or unpin"),
        ("Ctrl-X", "Archive, or unarchive"),
        ("Ctrl-Y", "Copy the id"),
        ("Ctrl-C", "Quit"),
    ],
    &[
        ("Type", "Search. \"Two words\" is a phrase"),
        ("↑ ↓ PgUp PgDn", "Select a session"),
        ("Shift-↑ ↓", "Scroll the preview"),
        ("Tab", "Read the session"),
        ("Ctrl-G", "Show one agent's sessions"),
        ("Ctrl-S", "Show archived sessions too"),
        ("Ctrl-U", "Clear the search"),
        ("Esc", "Quit"),
    ],
    &[
        ("↑ ↓ PgUp PgDn", "Scroll. So do k j b Space"),
        ("g G", "Start, end"),
        ("] [", "Next, previous turn"),
        ("n N", "Next, previous match"),
        ("/", "Find other text"),
        ("s S", "Next, previous subagent"),
        ("→ ←", "Open the subagent, go back"),
        ("c", "Choose among all its chats"),
        ("d", "Show reasoning and tool output"),
        ("Tab", "Return to the list"),
    ],
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Action {
    Quit,
    Help,
    ChooseAgent,
    ToggleArchived,
    /// Acts on the selected session, and so has to wait for the list.
    Session(SessionAction),
    Select(Step),
    Scroll(Step),
    Seek(Direction, Mark),
    Edge(Direction),
    OpenSubagent,
    ChooseChat,
    Find,
    ToggleDetails,
    Back,
    CloseReader,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum SessionAction {
    Resume,
    HandOff,
    Rename,
    Pin,
    Archive,
    CopyId,
    Read,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Step {
    Row(Direction),
    Page(Direction),
}

impl Step {
    /// The index that the step leads to, in a pane of this height.
    pub(super) fn apply(self, index: usize, height: usize) -> usize {
        let (direction, rows) = match self {
            Self::Row(direction) => (direction, 1),
            Self::Page(direction) => (direction, height.saturating_sub(1).max(1)),
        };
        match direction {
            Forward => index + rows,
            Backward => index.saturating_sub(rows),
        }
    }
}

pub(super) fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers == KeyModifiers::CONTROL
}

pub(super) fn step(key: KeyEvent) -> Option<Step> {
    Some(match key.code {
        KeyCode::Up => Step::Row(Backward),
        KeyCode::Down => Step::Row(Forward),
        KeyCode::PageUp => Step::Page(Backward),
        KeyCode::PageDown => Step::Page(Forward),
        _ if is_control(key, 'p') => Step::Row(Backward),
        _ if is_control(key, 'n') => Step::Row(Forward),
        _ => return None,
    })
}

/// `None` for a key that edits the search.
pub(super) fn in_list(key: KeyEvent) -> Option<Action> {
    Some(match (key.code, step(key)) {
        (_, Some(step)) if key.modifiers == KeyModifiers::SHIFT => Action::Scroll(step),
        (_, Some(step)) => Action::Select(step),
        (KeyCode::Esc, _) => Action::Quit,
        (KeyCode::Tab, _) => Action::Session(SessionAction::Read),
        _ if is_control(key, 'g') => Action::ChooseAgent,
        _ if is_control(key, 's') => Action::ToggleArchived,
        _ => return anywhere(key),
    })
}

pub(super) fn in_reader(key: KeyEvent) -> Option<Action> {
    if let Some(action) = anywhere(key).or(step(key).map(Action::Scroll)) {
        return Some(action);
    }
    Some(match key.code {
        _ if key.modifiers == KeyModifiers::CONTROL => return None,
        KeyCode::Char('k') => Action::Scroll(Step::Row(Backward)),
        KeyCode::Char('j') => Action::Scroll(Step::Row(Forward)),
        KeyCode::Char('b') => Action::Scroll(Step::Page(Backward)),
        KeyCode::Char(' ') => Action::Scroll(Step::Page(Forward)),
        KeyCode::Char('g') | KeyCode::Home => Action::Edge(Backward),
        KeyCode::Char('G') | KeyCode::End => Action::Edge(Forward),
        KeyCode::Char('[') => Action::Seek(Backward, Mark::Turn),
        KeyCode::Char(']') => Action::Seek(Forward, Mark::Turn),
        KeyCode::Char('N') => Action::Seek(Backward, Mark::Match),
        KeyCode::Char('n') => Action::Seek(Forward, Mark::Match),
        KeyCode::Char('S') => Action::Seek(Backward, Mark::Subagent),
        KeyCode::Char('s') => Action::Seek(Forward, Mark::Subagent),
        KeyCode::Char('l') | KeyCode::Right => Action::OpenSubagent,
        KeyCode::Char('h' | 'q') | KeyCode::Left | KeyCode::Esc => Action::Back,
        KeyCode::Char('c') => Action::ChooseChat,
        KeyCode::Char('/') => Action::Find,
        KeyCode::Char('d') => Action::ToggleDetails,
        KeyCode::Char('?') => Action::Help,
        KeyCode::Tab => Action::CloseReader,
        _ => return None,
    })
}

fn anywhere(key: KeyEvent) -> Option<Action> {
    Some(Action::Session(match key.code {
        KeyCode::F(1) => return Some(Action::Help),
        KeyCode::Enter => SessionAction::Resume,
        _ if is_control(key, 'o') => SessionAction::HandOff,
        _ if is_control(key, 'r') => SessionAction::Rename,
        _ if is_control(key, 't') => SessionAction::Pin,
        _ if is_control(key, 'x') => SessionAction::Archive,
        _ if is_control(key, 'y') => SessionAction::CopyId,
        _ => return None,
    }))
}
