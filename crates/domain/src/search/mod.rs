//! Full-text search: what counts as a word, what is searched, and how a match is shown.

mod code;
mod document;
mod query;
mod scan;
mod snippet;
mod term;
#[cfg(test)]
mod tests;
mod typos;
mod words;
mod work;

pub use document::{Document, DocumentBuilder, Passage, indexable};
pub use query::SearchQuery;
pub use scan::Scan;
pub use snippet::{SearchMatch, Snippet};
pub use term::Term;
