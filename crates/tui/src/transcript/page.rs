//! A page of rows, and moving about in it.

use chatalog::{ChatId, Timestamp};
use ratatui::text::Line;

/// How to lay out a turn.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Format {
    pub(crate) width: usize,
    /// The words and phrases to highlight, in lower case.
    pub(crate) terms: Vec<String>,
    /// Whether to show reasoning, notices and the output of tools.
    pub(crate) details: bool,
}

/// A place in a chat, whatever the [`Format`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) turn: u32,
    pub(crate) part: usize,
    pub(crate) line: usize,
    pub(crate) byte: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct Row {
    pub(crate) position: Position,
    pub(crate) line: Line<'static>,
    pub(crate) kind: RowKind,
    /// How many different terms the row has.
    pub(crate) matches: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum RowKind {
    Text,
    /// The first row of a turn, with the time at which the turn began.
    Heading(Option<Timestamp>),
    Subagent(ChatId),
}

/// A kind of row to jump to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Turn,
    Match,
    Subagent,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

/// The rows of some consecutive turns.
#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) chat: ChatId,
    pub(crate) rows: Vec<Row>,
    /// How many turns the whole chat has.
    pub(crate) turn_count: u32,
    /// The position that was asked for.
    pub(crate) target: Position,
}

impl Position {
    pub(crate) const END: Self = Self::of_turn(u32::MAX);

    pub(crate) const fn of_turn(turn: u32) -> Self {
        Self {
            turn,
            part: 0,
            line: 0,
            byte: 0,
        }
    }
}

impl Mark {
    fn is_on(self, row: &Row) -> bool {
        match self {
            Self::Turn => matches!(row.kind, RowKind::Heading(_)),
            Self::Match => row.matches > 0,
            Self::Subagent => matches!(row.kind, RowKind::Subagent(_)),
        }
    }

    /// The nearest of `rows` with this mark. Without `from`, all rows count.
    pub(crate) fn seek(
        self,
        rows: &[Row],
        from: Option<Position>,
        direction: Direction,
    ) -> Option<Position> {
        let mut marked = rows
            .iter()
            .filter(|it| self.is_on(it))
            .map(|it| it.position);
        match direction {
            Direction::Forward => marked.find(|at| from.is_none_or(|from| *at > from)),
            Direction::Backward => marked.rfind(|at| from.is_none_or(|from| *at < from)),
        }
    }
}

impl Page {
    /// The index of the row that holds `position`, or else of the nearest row.
    pub(crate) fn index(&self, position: Position) -> usize {
        let after = self.rows.partition_point(|row| row.position <= position);
        after.saturating_sub(1)
    }

    pub(crate) fn has_earlier(&self) -> bool {
        self.rows.first().is_some_and(|row| row.position.turn > 0)
    }

    pub(crate) fn has_later(&self) -> bool {
        (self.rows.last()).is_some_and(|row| row.position.turn + 1 < self.turn_count)
    }
}
