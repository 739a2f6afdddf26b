//! Turns, chosen by their numbers.

use std::ops::Range;
use std::str::FromStr;

use crate::{InvalidValue, ensure};

/// Consecutive turns of a chat. Its text form is `N`, `N..M`, `N..` or `..M`. Turns are counted
/// from 1, and both ends are included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TurnRange {
    first: u32,
    last: u32,
}

impl TurnRange {
    /// The turns `first` to `last`. If the chat has fewer than `last`, the range ends with the chat.
    pub fn new(first: u32, last: u32) -> Result<Self, InvalidValue> {
        ensure(first > 0 && last > 0, "turns are counted from 1")?;
        ensure(first <= last, "the first turn must not be after the last")?;
        Ok(Self { first, last })
    }

    /// The positions of the turns, which are counted from 0.
    #[doc(hidden)]
    pub fn positions(self) -> Range<u32> {
        self.first - 1..self.last
    }
}

impl FromStr for TurnRange {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |_| InvalidValue::new("expected a turn such as 3, or turns such as 3..7");
        let number = |text: &str| text.parse().map_err(invalid);
        match text.split_once("..") {
            None => Self::new(number(text)?, number(text)?),
            Some(("", last)) => Self::new(1, number(last)?),
            Some((first, "")) => Self::new(number(first)?, u32::MAX),
            Some((first, last)) => Self::new(number(first)?, number(last)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_included_and_either_may_be_open() {
        let positions = |text: &str| text.parse().map(TurnRange::positions).ok();
        assert_eq!(
            ["3", "3..7", "..2", "3.."].map(positions),
            [2..3, 2..7, 0..2, 2..u32::MAX].map(Some)
        );
        for text in ["", "..", "0", "0..2", "7..3", "-1", "1..2..3", "one"] {
            assert_eq!(positions(text), None, "{text}");
        }
    }
}
