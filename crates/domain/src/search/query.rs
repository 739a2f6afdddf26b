//! Search queries.

use super::{Scan, Term};
use crate::{InvalidValue, ListFilter, ListQuery, ensure};

/// Each term costs one index query, so the number of terms is limited.
const MAX_TERMS: usize = 64;
const TOO_MANY: &str = "a search has at most 64 words or phrases";

/// Words to find in the titles, prompts, replies, commands and paths of all chats.
///
/// A session matches if it has every term somewhere. `"two words"` is a phrase, and `word*` a prefix.
/// Case and accents are ignored, and all other punctuation is text: `foo-bar` finds `foo` followed
/// by `bar`. The exceptions are emoji, and names such as `C#` and `C++`. A term also matches part of an
/// identifier or a version: `UserById` finds `getUserById`, and `1.2` finds `v1.2`.
///
/// A query's JSON has `text`, and optionally `limit`, `asTyped`, `everything`, `regex` and the
/// filters of a [`ListQuery`].
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SearchQuery {
    text: String,
    #[doc(hidden)]
    #[serde(flatten, deserialize_with = "ListFilter::from_json")]
    pub filter: ListFilter,
    #[doc(hidden)]
    #[serde(default = "default_limit")]
    pub limit: usize,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_typed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    everything: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    regex: bool,
}

fn default_limit() -> usize {
    50
}

impl SearchQuery {
    /// The 50 best sessions for these words.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            filter: ListFilter::default(),
            limit: default_limit(),
            as_typed: false,
            everything: false,
            regex: false,
        }
    }

    /// For a search box: the last word may be unfinished, and a word of four letters or more that no
    /// session has is taken to have one typo. To answer quickly it indexes only a few sessions first, so the
    /// results may say that they are partial.
    #[must_use]
    pub fn as_typed(mut self) -> Self {
        self.as_typed = true;
        self
    }

    /// Also reads the stored turns for what the index leaves out: reasoning, notices, the input and output of
    /// tools, and rewound turns. There a term matches any text that contains it, in any case. Such sessions
    /// follow those that the index found, last modified first.
    #[must_use]
    pub fn everything(mut self) -> Self {
        self.everything = true;
        self
    }

    /// Takes the text as one [regular expression](https://docs.rs/regex/1/regex/#syntax), and looks for it
    /// in [everything](Self::everything). It ignores case unless it starts with `(?-i)`, and `^` and `$`
    /// match at each line.
    #[must_use]
    pub fn regex(mut self) -> Self {
        self.regex = true;
        self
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

    /// The distinct terms to look up in the index. Text without a letter, digit or emoji has no terms.
    #[doc(hidden)]
    pub fn terms(&self) -> Result<Vec<Term>, InvalidValue> {
        let mut terms = Vec::new();
        for piece in self.pieces().iter().filter(|_| !self.regex) {
            terms.extend(Term::of(piece).filter(|term| !terms.contains(term)));
            ensure(terms.len() <= MAX_TERMS, TOO_MANY)?;
        }
        if let Some(last) = terms.last_mut() {
            last.is_prefix |= self.as_typed && self.text.ends_with(char::is_alphanumeric);
        }
        Ok(terms)
    }

    /// What to look for in the stored turns, if they are to be read.
    #[doc(hidden)]
    pub fn scan(&self) -> Result<Option<Scan>, InvalidValue> {
        let pattern = |piece: &String| {
            let piece = piece
                .strip_suffix('*')
                .filter(|it| !it.is_empty())
                .unwrap_or(piece);
            let inner = piece
                .strip_prefix('"')
                .and_then(|it| it.strip_suffix('"'))
                .unwrap_or(piece);
            inner
                .split_whitespace()
                .map(regex::escape)
                .collect::<Vec<_>>()
                .join(r"\s+")
        };
        let mut patterns = match (self.regex, self.everything) {
            (true, _) => vec![self.text.clone()],
            (false, true) => self.pieces().iter().map(pattern).collect(),
            (false, false) => Vec::new(),
        };
        patterns.retain(|it| !it.is_empty());
        ensure(patterns.len() <= MAX_TERMS, TOO_MANY)?;
        (!patterns.is_empty())
            .then(|| Scan::new(&patterns))
            .transpose()
    }

    /// The words and quoted phrases, as they were typed.
    fn pieces(&self) -> Vec<String> {
        let text = self.text.replace(['“', '”', '„'], "\"");
        let mut pieces = Vec::new();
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
            pieces.push(rest[..end].to_owned());
            rest = rest[end..].trim_start();
        }
        pieces
    }
}
