//! What a mistyped word may have been.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Term;

/// A shorter word is one typo away from too many others, and a longer one is rarely typed.
const LENGTHS: RangeInclusive<usize> = 4..=32;

impl Term {
    /// The terms that differ from this word by one missing, extra or wrong letter, or by two swapped ones.
    pub fn corrections(&self) -> Vec<Self> {
        let Some([word]) = self.phrases.first().map(Vec::as_slice) else {
            return Vec::new();
        };
        let letters: Vec<char> = word.chars().collect();
        if !LENGTHS.contains(&letters.len()) || !letters.iter().all(|it| it.is_alphabetic()) {
            return Vec::new();
        }
        let mut words = BTreeSet::<String>::new();
        for at in 0..=letters.len() {
            let (before, rest) = letters.split_at(at);
            let mut add = |middle: &[char], after: &[char]| {
                words.insert([before, middle, after].concat().iter().collect())
            };
            for letter in 'a'..='z' {
                add(&[letter], rest);
                add(&[letter], rest.get(1..).unwrap_or_default());
            }
            if let [first, after @ ..] = rest {
                add(&[], after);
                if let [second, after @ ..] = after {
                    add(&[*second, *first], after);
                }
            }
        }
        let term = |word| Self {
            phrases: vec![vec![word]],
            is_prefix: self.is_prefix,
        };
        words.into_iter().map(term).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::search::SearchQuery;

    fn corrects(typed: &str, text: &str) -> bool {
        let terms = SearchQuery::new(typed).as_typed().terms().unwrap();
        terms[0].corrections().iter().any(|it| it.is_in(text))
    }

    #[test]
    fn one_typo_of_any_kind_is_corrected_even_in_an_unfinished_word() {
        for typed in [
            "dicsount ",
            "discont ",
            "disscount ",
            "diskount ",
            "iscount ",
            "dicso",
        ] {
            assert!(corrects(typed, "a discount"), "{typed}");
        }
        for typed in ["dicsuont ", "dicso ", "dsi"] {
            assert!(!corrects(typed, "a discount"), "{typed}");
        }
        assert!(!corrects("4f2a9c1", "4f2a9cd"));
    }
}
