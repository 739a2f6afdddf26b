//! A seeded fuzzer. It damages what real agents wrote, and checks more than that nothing panics.

mod agents;
mod corpus;
mod merges;
mod mutator;
mod parsers;
mod requests;
mod rows;
mod streams;
mod transcripts;

use std::fmt::Debug;
use std::thread;

/// Names the case if it fails.
struct Case(u64);

impl Drop for Case {
    #[expect(clippy::print_stderr, reason = "it belongs to the test's failure")]
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("To replay this case, set CHATALOG_TEST_SEED={}", self.0);
        }
    }
}

/// Like `assert_eq`, for values that are too large to print whole.
#[track_caller]
fn assert_same<T: Debug + PartialEq>(left: &T, right: &T) {
    if left != right {
        let [left, right] = [left, right].map(|it| format!("{it:#?}"));
        let pairs = left.lines().zip(right.lines());
        let first: Vec<_> = pairs.skip_while(|(a, b)| a == b).take(10).collect();
        panic!("they differ from here on: {first:#?}");
    }
}
