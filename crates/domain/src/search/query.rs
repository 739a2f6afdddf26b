//! Search queries and their terms.

use std::ops::Range;

use super::code;
use super::words::Words;
use crate::{InvalidValue, ListFilter, ListQuery};

/// Each term costs one index query, so the number of terms is limited.
const MAX_TERMS: usize = 64;

/// Words to find in the titles, prompts, replies, commands and paths of all chats.
///
/// A session matches if it has every term somewhere. `"two words"` is a phrase, and `word*` a prefix.
/// Case and accents are ignored, and all other punctuation is text: `foo-bar` finds `foo` followed
/// by `bar`. The exceptions are emoji, and names such as `C#` and `C++`. A term also matches part of an
/// identifier or a version: `UserById` finds `getUserById`, and `1.2` finds `v1.2`.
///
/// A query's JSON has `text`, and optionally `limit` and the filters of a [`ListQuery`].
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct SearchQuery {
    text: String,
    #[doc(hidden)]
    #[serde(flatten, deserialize_with = "ListFilter::from_json")]
    pub filter: ListFilter,
    #[doc(hidden)]
    #[serde(default = "default_limit")]
    pub limit: usize,
}

fn default_limit() -> usize {
    50
}

/// A word or phrase to search for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    /// The sequences of words, of which a text needs any one: the term as it was typed, and with its
    /// identifiers and symbols split off. They are folded, never empty, and without ASCII punctuation.
    pub phrases: Vec<Vec<String>>,
    /// Whether the last word matches as a prefix.
    pub is_prefix: bool,
}

impl SearchQuery {
    /// The 50 best sessions for these words.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            filter: ListFilter::default(),
            limit: default_limit(),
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

    /// The distinct terms. Text without a letter, digit or emoji has no terms.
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
        let parts = Words::parts_of(text).to_vec();
        let needs_sign = parts.iter().any(|it| code::is_sign(it));
        let words = (!needs_sign).then(|| Words::of(text).to_vec());
        let mut phrases: Vec<_> = words.into_iter().chain([parts]).collect();
        phrases.dedup();
        phrases.retain(|words| !words.is_empty());
        (!phrases.is_empty()).then(|| Self {
            phrases,
            is_prefix: text.trim_end_matches('"').ends_with('*'),
        })
    }

    /// Whether `text` contains this term, ignoring case and accents.
    pub fn is_in(&self, text: &str) -> bool {
        !self.ranges(&Tokens::of(text)).is_empty()
    }

    /// The byte range of each occurrence of this term in `text`, in order.
    pub(super) fn ranges(&self, text: &Tokens) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        for phrase in &self.phrases {
            for words in [&text.words, &text.parts] {
                ranges.extend(self.phrase_ranges(phrase, words));
            }
        }
        ranges.sort_by_key(|it| (it.start, it.end));
        ranges.dedup();
        ranges
    }

    fn phrase_ranges(&self, phrase: &[String], text: &Words) -> impl Iterator<Item = Range<usize>> {
        let length = phrase.len();
        let fits = move |start: &usize| {
            phrase.iter().zip(0..).all(|(wanted, at)| {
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

/// A text, split in each of the ways that a term can match.
pub(super) struct Tokens {
    words: Words,
    parts: Words,
}

impl Tokens {
    pub(super) fn of(text: &str) -> Self {
        Self {
            words: Words::of(text),
            parts: Words::parts_of(text),
        }
    }
}
