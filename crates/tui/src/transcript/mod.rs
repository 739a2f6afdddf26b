//! Turns, laid out as the rows of a pane.

mod highlight;
mod markdown;
mod page;
mod styled;
mod turn;

pub(crate) use page::{Direction, Format, Mark, Page, Position, Row, RowKind};
pub(crate) use turn::rows;
