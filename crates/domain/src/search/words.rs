//! Splitting text into words, with case and accents folded.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::char::{
    canonical_combining_class, decompose_compatible, is_combining_mark,
};

use super::code::{self, Symbol};

/// A token that no query can contain, so that a phrase cannot match across it.
pub(super) const BOUNDARY: &str = " \u{b6} ";

/// The words of a text, each with its byte range.
#[derive(Default)]
pub(super) struct Words {
    /// The folded words, separated by spaces.
    folded: String,
    /// Each word's byte range in `folded`, and in the original text.
    ranges: Vec<(Range<usize>, Range<usize>)>,
    last: Class,
}

/// A character's role in word splitting, after Unicode decomposition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Class {
    #[default]
    Separator,
    Letter,
    /// A character of a script without spaces, indexed as a word of its own. Longer words are found
    /// as phrases.
    Standalone,
    /// Part of the preceding character, like the vowel of a Korean syllable.
    Continuation,
    Accent,
}

/// The words of `text`, followed by the parts of each identifier with the symbols among them.
pub(super) fn index_tokens(text: &str) -> Cow<'_, str> {
    let mut tokens = fold_non_ascii(text);
    let symbols = code::symbols(text);
    // A phrase with a sign matches only among the parts, so it needs all of the text there.
    if symbols.iter().any(|it| code::is_sign(&it.token)) {
        (tokens.to_mut()).extend([BOUNDARY, &Words::parts_of(text).folded]);
        return tokens;
    }
    // A version or a path has several words, so everything between two spaces is repeated.
    let has_parts = |run: &&str| {
        code::part_starts(run).next().is_some()
            || !symbols.is_empty() && !code::symbols(run).is_empty()
    };
    for run in text.split_ascii_whitespace().filter(has_parts) {
        (tokens.to_mut()).extend([BOUNDARY, &Words::parts_of(run).folded]);
    }
    tokens
}

/// Folds each run between two spaces that has a non-ASCII character. The other runs, which are most
/// of any text, keep their case and punctuation.
pub(super) fn fold_non_ascii(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut folded = String::with_capacity(text.len());
    for run in text.split_ascii_whitespace() {
        if run.is_ascii() {
            folded.push_str(run);
        } else {
            folded.push_str(&Words::of(run).folded);
        }
        folded.push(' ');
    }
    folded.into()
}

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let mut words = Self::default();
        words.extend(text, 0..text.len());
        words
    }

    /// Like [`of`](Self::of), but each part of an identifier is a word, and so is each symbol.
    pub(super) fn parts_of(text: &str) -> Self {
        let mut breaks = code::symbols(text);
        breaks.extend(code::part_starts(text).map(|at| Symbol {
            token: String::new(),
            range: at..at,
        }));
        breaks.sort_by_key(|it| it.range.start);
        let (mut words, mut start) = (Self::default(), 0);
        for Symbol { token, range } in breaks {
            words.extend(text, start..range.start);
            start = range.end;
            if !token.is_empty() {
                words.start_word(range);
                words.folded.push_str(&token);
                words.end_word(start);
            }
            words.last = Class::Separator;
        }
        words.extend(text, start..text.len());
        words
    }

    fn extend(&mut self, text: &str, range: Range<usize>) {
        let mut at = range.start;
        while let Some(c) = text[at..range.end].chars().next() {
            let start = at;
            at += c.len_utf8();
            if c.is_ascii_alphanumeric() {
                at += text[at..range.end]
                    .bytes()
                    .take_while(u8::is_ascii_alphanumeric)
                    .count();
                self.push_ascii_letters(text, start..at);
            } else if c.is_ascii() {
                self.last = Class::Separator;
            } else {
                decompose_compatible(c, |part| self.push(part, start..at));
            }
        }
    }

    /// Like [`push`](Self::push) for each of the letters, but several times faster.
    fn push_ascii_letters(&mut self, text: &str, range: Range<usize>) {
        if std::mem::replace(&mut self.last, Class::Letter) != Class::Letter {
            self.start_word(range.clone());
        }
        let start = self.folded.len();
        self.folded.push_str(&text[range.clone()]);
        self.folded[start..].make_ascii_lowercase();
        self.end_word(range.end);
    }

    pub(super) fn len(&self) -> usize {
        self.ranges.len()
    }

    pub(super) fn word(&self, at: usize) -> &str {
        &self.folded[self.ranges[at].0.clone()]
    }

    pub(super) fn to_vec(&self) -> Vec<String> {
        (0..self.len()).map(|at| self.word(at).to_owned()).collect()
    }

    /// The byte range of the original text that these words cover.
    pub(super) fn span(&self, words: Range<usize>) -> Range<usize> {
        self.ranges[words.start].1.start..self.ranges[words.end - 1].1.end
    }

    fn push(&mut self, c: char, range: Range<usize>) {
        let class = Class::of(c);
        match (self.last, class) {
            (_, Class::Separator) | (Class::Separator, Class::Accent) => {
                return self.last = Class::Separator;
            }
            (Class::Letter, Class::Letter)
            | (Class::Letter | Class::Standalone, Class::Continuation | Class::Accent) => {}
            _ => {
                self.start_word(range.clone());
                self.last = if class == Class::Letter {
                    class
                } else {
                    Class::Standalone
                };
            }
        }
        if class != Class::Accent {
            fold(c, &mut self.folded);
        }
        self.end_word(range.end);
    }

    fn start_word(&mut self, original: Range<usize>) {
        self.folded.extend((!self.folded.is_empty()).then_some(' '));
        self.ranges
            .push((self.folded.len()..self.folded.len(), original));
    }

    /// Extends the last word over what has been folded, and up to `end` in the original text.
    fn end_word(&mut self, end: usize) {
        if let Some((folded, original)) = self.ranges.last_mut() {
            (folded.end, original.end) = (self.folded.len(), end);
        }
    }
}

impl Class {
    fn of(c: char) -> Self {
        match c {
            _ if c.is_ascii_alphanumeric() => Self::Letter,
            _ if c.is_ascii() => Self::Separator,
            // The vowels and finals of Korean syllables, and the voicing marks of kana.
            '\u{1160}'..='\u{11ff}' | '\u{3099}' | '\u{309a}' => Self::Continuation,
            // Variation selectors, and the soft hyphen.
            '\u{fe00}'..='\u{fe0f}' | '\u{ad}' => Self::Accent,
            _ if canonical_combining_class(c) != 0 => Self::Accent,
            _ if is_combining_mark(c) => Self::Continuation,
            // Thai and Lao; Burmese and Korean; Khmer; kana and Han; emoji; rarer Han.
            '\u{e01}'..='\u{eff}'
            | '\u{1000}'..='\u{109f}'
            | '\u{1100}'..='\u{115f}'
            | '\u{1780}'..='\u{17d3}'
            | '\u{3005}'..='\u{3007}'
            | '\u{3041}'..='\u{30fa}'
            | '\u{30fc}'..='\u{9fff}'
            | '\u{1f300}'..='\u{1faff}'
            | '\u{20000}'..='\u{3ffff}' => Self::Standalone,
            _ if c.is_alphanumeric() => Self::Letter,
            _ => Self::Separator,
        }
    }
}

fn fold(c: char, folded: &mut String) {
    if c.is_ascii() {
        return folded.push(c.to_ascii_lowercase());
    }
    for lower in c.to_lowercase() {
        // Unicode does not decompose these, though people type them as plain letters.
        match lower {
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            other => folded.push(other),
        }
    }
}
