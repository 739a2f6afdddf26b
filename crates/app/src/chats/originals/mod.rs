//! The copies of an agent's own files that a chat keeps. No kept byte is ever changed: a file that
//! was rewritten gets another version.

mod keeping;
mod reading;
#[cfg(test)]
mod tests;

pub(crate) use self::keeping::{Keeper, ReadTurns};
pub(crate) use self::reading::Kept;
