//! How many cases the randomised tests try, and which.

use std::env;
use std::ops::Range;

/// The seeds of a test that usually tries `usual` cases.
///
/// `CHATALOG_TEST_SCALE` multiplies their number, and `CHATALOG_TEST_SEED` is the first.
pub(crate) fn seeds(usual: u64) -> Range<u64> {
    let first = number("CHATALOG_TEST_SEED").unwrap_or(0);
    first..first + usual * number("CHATALOG_TEST_SCALE").unwrap_or(1)
}

fn number(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().expect("a whole number"))
}
