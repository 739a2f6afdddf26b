//! Search queries and their terms.

use std::ops::Range;

use super::words::Words;
use crate::{InvalidValue, ListFilter, ListQuery};

/// Each term costs one index query, so the number of terms is limited.
const MAX_TERMS: usize = 64;

/// Words to find in the titles, prompts, replies, commands and paths of all chats.
///
/// A session matches if it has every term somewhere. `"two words"` is a phrase, and `word*` a prefix.
/// Case and accents are ignored, and all other punctuation is text: `foo-bar` finds `foo` followed
/// by `bar`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SearchQuery {
    text: String,
    #[doc(hidden)]
    pub filter: ListFilter,
    #[doc(hidden)]
    pub limit: usize,
}

/// A word or phrase to search for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    /// The words, with case and accents folded. Never empty, and without ASCII punctuation.
    pub words: Vec<String>,
    /// Whether the last word matches as a prefix.
    pub is_prefix: bool,
}

impl SearchQuery {
    /// The 50 best sessions for these words.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            filter: ListFilter::default(),
            limit: 50,
        }
    }

    /// Returns at most `limit` sessions, and at least one if any matches.
    #[must_use]
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit.max(1);
        self
    }

    /// Keeps the sessions that pass the filters of `list`, archived or not. The limit and cursor of
    /// `list` are ignored.
    #[must_use]
    pub fn filter(mut self, list: ListQuery) -> Self {
        self.filter = list.filter;
        self
    }

    /// The distinct terms. Text without a letter or digit has no terms.
    #[doc(hidden)]
    pub fn terms(&self) -> Result<Vec<Term>, InvalidValue> {
        let text = self.text.replace(['“', '”', '„'], "\"");
        let mut terms = Vec::new();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            // A quote that is unclosed, or inside a word, is ordinary text.
            let closing = rest
                .strip_prefix('"')
                .and_then(|inner| inner.find('"'))
                .map_or(0, |at| at + 2);
            let end = rest[closing..]
                .find(char::is_whitespace)
                .map_or(rest.len(), |at| closing + at);
            terms.extend(Term::of(&rest[..end]).filter(|term| !terms.contains(term)));
            if terms.len() > MAX_TERMS {
                return Err(InvalidValue::new(
                    "a search has at most 64 words or phrases",
                ));
            }
            rest = rest[end..].trim_start();
        }
        Ok(terms)
    }
}

impl Term {
    fn of(text: &str) -> Option<Self> {
        let words = Words::of(text);
        (words.len() > 0).then(|| Self {
            words: (0..words.len())
                .map(|at| words.word(at).to_owned())
                .collect(),
            is_prefix: text.trim_end_matches('"').ends_with('*'),
        })
    }

    /// Whether `text` contains this term, ignoring case and accents.
    pub fn is_in(&self, text: &str) -> bool {
        self.ranges(&Words::of(text)).next().is_some()
    }

    /// The byte range of each occurrence of this term in `text`.
    pub(super) fn ranges<'a>(&'a self, text: &'a Words) -> impl Iterator<Item = Range<usize>> + 'a {
        let length = self.words.len();
        let fits = move |start: &usize| {
            self.words.iter().zip(0..).all(|(wanted, at)| {
                let word = text.word(start + at);
                word == wanted || self.is_prefix && at + 1 == length && word.starts_with(wanted)
            })
        };
        let starts = 0..(text.len() + 1).saturating_sub(length);
        starts
            .filter(fits)
            .map(move |start| text.span(start..start + length))
    }
}
