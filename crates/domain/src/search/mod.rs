//! Full-text search: what counts as a word, what is searched, and how a match is shown.

mod code;
mod document;
mod query;
mod snippet;
#[cfg(test)]
mod tests;
mod words;

pub use document::{Document, DocumentBuilder, Passage};
pub use query::{SearchQuery, Term};
pub use snippet::{SearchMatch, Snippet};
pub use words::{BOUNDARY, indexable};
