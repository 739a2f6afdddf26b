//! Our own words as `tsvector` and `tsquery` values, which the server takes as they are.
//!
//! A `tsvector` forgets the positions past 16,383 and all but 256 of each word, so it cannot find every
//! phrase. The index therefore only finds the segments that have a phrase's words, and the phrase is
//! then looked for in the segment's text.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use chatalog_domain::search::{Passage, indexable};

/// A `tsvector` can have 1 MiB, which the words of this much text cannot fill.
const SEGMENT_BYTES: usize = 256 << 10;
/// How much of a segment the next one repeats, so that a phrase of this length is in one of them.
const OVERLAP_BYTES: usize = 16 << 10;
/// The index has only this much of a word.
const LEXEME_BYTES: usize = 256;
/// Further occurrences hardly change a rank.
const COUNTED_OCCURRENCES: usize = 8;

pub(super) struct Segment {
    /// A `tsvector` literal.
    pub(super) vector: String,
    /// The words in order, each between two spaces.
    pub(super) text: String,
}

pub(super) struct Phrase {
    /// A `tsquery` literal.
    pub(super) query: String,
    /// What a segment's text must contain. It is empty if the query is exact.
    pub(super) text: String,
}

/// The words have no ASCII punctuation, so they need no escapes between quotes.
fn lexeme(word: &str) -> &str {
    &word[..word.floor_char_boundary(LEXEME_BYTES)]
}

pub(super) fn segments(passages: &[Passage]) -> Vec<Segment> {
    let text = indexable(passages).to_ascii_lowercase();
    let words = text.split(|it: char| it.is_ascii() && !it.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();

    let mut segments = Vec::new();
    let mut start = 0;
    loop {
        let end = start + count_until(SEGMENT_BYTES, words[start..].iter());
        segments.push(segment(&words[start..end]));
        if end == words.len() {
            return segments;
        }
        start = end - count_until(OVERLAP_BYTES, words[start + 1..end].iter().rev());
    }
}

/// How many words it takes to reach a length. A long word counts as its lexeme.
fn count_until<'a>(bytes: usize, words: impl Iterator<Item = &'a &'a str>) -> usize {
    let mut length = 0;
    words
        .take_while(|it| {
            let fits = length < bytes;
            length += lexeme(it).len() + 1;
            fits
        })
        .count()
}

fn segment(words: &[&str]) -> Segment {
    let mut counts = BTreeMap::<_, usize>::new();
    for word in words {
        *counts.entry(lexeme(word)).or_default() += 1;
    }
    let mut vector = String::new();
    for (lexeme, count) in counts {
        // Only the number of positions matters.
        let positions = &"1,2,3,4,5,6,7,8"[..2 * count.min(COUNTED_OCCURRENCES) - 1];
        let _infallible = write!(vector, "'{lexeme}':{positions} ");
    }
    Segment {
        vector,
        text: format!(" {} ", words.join(" ")),
    }
}

pub(super) fn phrase(words: &[String], is_prefix: bool) -> Phrase {
    let lexemes: Vec<_> = words.iter().map(|it| format!("'{}'", lexeme(it))).collect();
    // A longer word may have been cut at any of the last few bytes.
    let is_exact = matches!(words, [word] if word.len() + char::MAX_LEN_UTF8 <= LEXEME_BYTES);
    let (wildcard, end) = if is_prefix { (":*", "") } else { ("", " ") };
    Phrase {
        query: lexemes.join(" & ") + wildcard,
        text: if is_exact {
            String::new()
        } else {
            format!(" {}{end}", words.join(" "))
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: String) -> Vec<Segment> {
        segments(&[Passage {
            turn: None,
            text,
            keys: Vec::new(),
        }])
    }

    #[test]
    fn punctuation_and_nul_only_separate_words() {
        let [segment] = &of("It's\0a \\ A".to_owned())[..] else {
            panic!("one segment")
        };
        assert_eq!(segment.text, " it s a a ");
        assert_eq!(segment.vector, "'a':1,2 'it':1 's':1 ");
    }

    #[test]
    fn neighbours_in_a_long_text_share_a_segment() {
        let words: Vec<_> = (0..100_000).map(|it| it.to_string()).collect();
        let segments = of(words.join(" "));
        assert_eq!(segments.len(), 3);
        for pair in segments.windows(2) {
            let end = &pair[0].text[pair[0].text.len() - OVERLAP_BYTES..];
            assert!(pair[1].text.contains(end));
        }
        assert!(segments[2].text.ends_with(" 99999 "));
    }
}
