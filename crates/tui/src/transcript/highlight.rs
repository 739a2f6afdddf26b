//! Finding the terms of a search in a line.

use std::ops::Range;

/// The byte range of each place where a word, or a part of an identifier, starts with `term`.
/// The term must be in lower case.
pub(super) fn find<'a>(text: &'a str, term: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut previous = ' ';
    text.char_indices().filter_map(move |(start, c)| {
        let before = std::mem::replace(&mut previous, c);
        let is_inside_word = before.is_ascii_alphabetic()
            && c.is_ascii_alphabetic()
            && (before.is_ascii_uppercase() || c.is_ascii_lowercase());
        if is_inside_word {
            return None;
        }
        Some(start..start + prefix_length(&text[start..], term)?)
    })
}

fn prefix_length(text: &str, term: &str) -> Option<usize> {
    let mut rest = term;
    for (at, c) in text.char_indices() {
        // Lower case has a second sigma, for the end of a word.
        let is_same = |lower| move |it| it == lower || matches!((it, lower), ('ς', 'σ'));
        rest =
            (c.to_lowercase()).try_fold(rest, |rest, lower| rest.strip_prefix(is_same(lower)))?;
        if rest.is_empty() {
            return Some(at + c.len_utf8());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_term_matches_the_start_of_a_word_in_any_case() {
        let found = |text: &'static str, term: &'static str| {
            super::find(text, term)
                .map(|at| &text[at])
                .collect::<Vec<_>>()
        };
        assert_eq!(
            found("TOTALS subtotal getTotal", "total"),
            ["TOTAL", "Total"]
        );
        assert_eq!(found("Ärger İ レジに進む", "進む"), ["進む"]);
        assert_eq!(found("ΟΔΟΣ Ärger", "οδος är"), ["ΟΔΟΣ Är"]);
        assert_eq!(found("anything", ""), [""; 0]);
    }
}
