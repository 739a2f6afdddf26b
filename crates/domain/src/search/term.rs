//! The words and phrases of a query, and where a text has them.

use std::ops::Range;

use super::code;
use super::words::Words;

/// A word or phrase to search for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Term {
    /// The sequences of words, of which a text needs any one: the term as it was typed, and with its
    /// identifiers and symbols split off. They are folded, never empty, and without ASCII punctuation.
    pub phrases: Vec<Vec<String>>,
    /// Whether the last word matches as a prefix.
    pub is_prefix: bool,
}

impl Term {
    pub(super) fn of(text: &str) -> Option<Self> {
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
