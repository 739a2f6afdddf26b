//! What programmers search for besides whole words: the parts of an identifier, and symbols.

use std::ops::Range;

use unicode_properties::UnicodeEmoji;

/// A longer word is data, such as Base64, and is not split.
const MAX_IDENTIFIER_BYTES: usize = 80;

// The tokens for signs are full-width, since an index splits at ASCII punctuation.
const SHARP: &str = "＃";
const PLUS_PLUS: &str = "＋";

/// An emoji, or the sign in a name such as `C#` or `C++`.
pub(super) struct Symbol {
    /// The symbol as one token of the index.
    pub(super) token: String,
    pub(super) range: Range<usize>,
}

/// The offsets at which a word continues with a new part: `get|User`, `HTTP|Server`, and `v|1.2`
/// where the digits start a version.
pub(super) fn part_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    (1..bytes.len()).filter(move |&at| {
        let (previous, rest) = (bytes[at - 1], &bytes[at..]);
        let is_start = match rest {
            [b'A'..=b'Z', b'a'..=b'z', ..] => previous.is_ascii_alphanumeric(),
            [b'A'..=b'Z', ..] => previous.is_ascii_lowercase(),
            [b'0'..=b'9', ..] => previous.is_ascii_alphabetic() && starts_version(rest),
            _ => false,
        };
        is_start
            && word_length(bytes[..at].iter().rev()) + word_length(rest.iter())
                <= MAX_IDENTIFIER_BYTES
    })
}

fn starts_version(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|it| it.is_ascii_digit()).count();
    matches!(text[digits..], [b'.', b'0'..=b'9', ..])
}

/// The length of the word that `bytes` start with, counted only until it is too long to split.
fn word_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    let word = bytes.take_while(|it| it.is_ascii_alphanumeric());
    word.take(MAX_IDENTIFIER_BYTES).count()
}

/// The symbols in `text`, in order.
pub(super) fn symbols(text: &str) -> Vec<Symbol> {
    let mut symbols: Vec<Symbol> = Vec::new();
    // 0xc0 and above start a character that is not ASCII.
    let may_start = |(_, byte): &(usize, u8)| matches!(byte, b'#' | b'+' | 0xc0..);
    let starts = text.bytes().enumerate().filter(may_start);
    for (at, c) in starts.filter_map(|(at, _)| Some((at, text[at..].chars().next()?))) {
        let end = at + c.len_utf8();
        let (token, end) = match c {
            '#' if ends_with_lone_letter(&text[..at]) => (SHARP.into(), end),
            '+' if text[end..].starts_with('+') && ends_with_lone_letter(&text[..at]) => {
                (PLUS_PLUS.into(), end + 1)
            }
            // Without the emoji selector, these are ordinary signs.
            '©' | '®' | '™' if !text[end..].starts_with('\u{fe0f}') => continue,
            _ if c.is_ascii() || !c.is_emoji_char() => continue,
            _ => (c.to_string(), end),
        };
        match symbols.last_mut() {
            Some(half) if half.range.end == at && is_flag(&half.token, c) => {
                half.token.push(c);
                half.range.end = end;
            }
            _ => symbols.push(Symbol {
                token,
                range: at..end,
            }),
        }
    }
    symbols
}

/// Whether `word` is the sign in a name such as `C#`.
pub(super) fn is_sign(word: &str) -> bool {
    [SHARP, PLUS_PLUS].contains(&word)
}

fn ends_with_lone_letter(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.last().is_some_and(u8::is_ascii_alphabetic) && word_length(bytes.iter().rev()) == 1
}

/// A flag is two regional indicators.
fn is_flag(first: &str, second: char) -> bool {
    let is_indicator = unicode_properties::emoji::is_regional_indicator;
    is_indicator(second) && first.parse().is_ok_and(is_indicator)
}
