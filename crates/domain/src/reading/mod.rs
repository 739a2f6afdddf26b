//! Presenting turns to a reader: which turns, what their calls did, and the colours of code.

mod arguments;
mod diff;
mod highlight;
mod range;

pub use self::diff::{DiffLine, DiffLineKind, FileDiff};
pub use self::highlight::{Syntax, Token};
pub use self::range::TurnRange;
