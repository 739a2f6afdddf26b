//! Showing where a session matched.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::code::is_sign;
use super::document::Passage;
use super::term::Tokens;
use super::words::fold_non_ascii;
use super::{Document, Term};
use crate::{ChatId, SessionLink, SessionUri, TurnId};

pub(super) const MAX_MATCHES: usize = 3;

/// The context that a snippet shows before and after its first match, in characters.
const CHARS_BEFORE: usize = 40;
const CHARS_AFTER: usize = 120;

/// One place in a session that matches some of the terms.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SearchMatch {
    /// The chat.
    pub chat: ChatId,
    /// The turn, unless the match is in a title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnId>,
    /// The turn's number in the chat, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_number: Option<u32>,
    /// Whether the turn was rewound. It then has no number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rewound: bool,
    /// The link that opens the match.
    pub open_link: SessionLink,
    /// The text around the match.
    #[serde(flatten)]
    pub snippet: Snippet,
}

/// A line of text around a match.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snippet {
    /// The text, with `…` where it was cut.
    #[serde(rename = "snippet")]
    pub text: String,
    /// The start and end of each match, counted in characters.
    pub highlights: Vec<[usize; 2]>,
}

impl SearchMatch {
    /// The passages that match the most terms, at most one per turn.
    #[doc(hidden)]
    pub fn best(session: &SessionUri, documents: &[Document], terms: &[Term]) -> Vec<Self> {
        let mut found = candidates(documents, terms);
        let mut matches = Vec::new();
        let mut is_shown = vec![false; terms.len()];
        // Prefer passages with terms that no earlier match shows, so that every term can appear.
        let score = |ranges: &[Vec<_>], is_shown: &[bool]| {
            let present = || ranges.iter().zip(is_shown).filter(|(it, _)| !it.is_empty());
            (
                present().filter(|(_, is_shown)| !**is_shown).count(),
                present().count(),
            )
        };
        while matches.len() < MAX_MATCHES
            && let Some(at) =
                (0..found.len()).min_by_key(|at| Reverse(score(&found[*at].2, &is_shown)))
        {
            let (document, passage, ranges) = found.remove(at);
            found.retain(|(other, text, _)| {
                other.chat != document.chat || text.turn != passage.turn
            });
            for (is_shown, ranges) in is_shown.iter_mut().zip(&ranges) {
                *is_shown |= !ranges.is_empty();
            }
            let turn = passage
                .turn
                .clone()
                .map(|(id, position)| (id, Some(position)));
            matches.push(Self::new(
                session,
                &document.chat,
                turn,
                Snippet::around(&passage.text, &ranges),
            ));
        }
        matches
    }

    /// A match in a turn, which has a position unless it was rewound, or else in a title.
    pub(super) fn new(
        session: &SessionUri,
        chat: &ChatId,
        turn: Option<(TurnId, Option<u32>)>,
        snippet: Snippet,
    ) -> Self {
        let (turn, position) = turn.unzip();
        let link = session.link().with_chat(chat.clone());
        Self {
            chat: chat.clone(),
            open_link: turn.iter().cloned().fold(link, SessionLink::with_turn),
            turn,
            turn_number: position.flatten().map(|it| it + 1),
            rewound: position == Some(None),
            snippet,
        }
    }
}

/// A passage, with the byte ranges at which each term occurs.
type Candidate<'a> = (&'a Document, &'a Passage, Vec<Vec<Range<usize>>>);

/// The passages that match any term. Stops early once enough turns match all terms.
fn candidates<'a>(documents: &'a [Document], terms: &[Term]) -> Vec<Candidate<'a>> {
    let mut found = Vec::new();
    let mut full_turns = HashSet::new();
    for document in documents {
        for passage in &document.passages {
            // No later passage of a turn beats one that has all the terms.
            if full_turns.contains(&(&document.chat, &passage.turn))
                || !may_have_any(&passage.text, terms)
            {
                continue;
            }
            let tokens = Tokens::of(&passage.text);
            let ranges: Vec<Vec<_>> = terms.iter().map(|it| it.ranges(&tokens)).collect();
            if ranges.iter().all(|it| !it.is_empty()) {
                full_turns.insert((&document.chat, &passage.turn));
            }
            if ranges.iter().any(|it| !it.is_empty()) {
                found.push((document, passage, ranges));
            }
            if full_turns.len() == MAX_MATCHES {
                return found;
            }
        }
    }
    found
}

/// A cheap pre-filter that avoids splitting the text into words.
fn may_have_any(text: &str, terms: &[Term]) -> bool {
    let lower = fold_non_ascii(text).to_ascii_lowercase();
    let mut phrases = terms.iter().flat_map(|term| &term.phrases);
    // A symbol is not among the folded words.
    let may_be_symbol = |word: &str| is_sign(word) || !word.is_ascii() && !text.is_ascii();
    let may_have = |word: &String| lower.contains(word) || may_be_symbol(word);
    phrases.any(|words| words.iter().all(may_have))
}

impl Snippet {
    /// Splits the text into consecutive pieces, each with whether it is a match.
    pub fn pieces(&self) -> impl Iterator<Item = (String, bool)> {
        let mut chars = self.text.chars();
        let mut start = 0;
        let ends = self
            .highlights
            .iter()
            .flatten()
            .copied()
            .chain([usize::MAX]);
        ends.zip([false, true].into_iter().cycle())
            .map(move |(end, is_match)| {
                let length = end.saturating_sub(std::mem::replace(&mut start, end));
                (chars.by_ref().take(length).collect(), is_match)
            })
    }

    /// The text around the first occurrence of the rarest term.
    pub(super) fn around(text: &str, ranges: &[Vec<Range<usize>>]) -> Self {
        let rarest = ranges
            .iter()
            .filter(|it| !it.is_empty())
            .min_by_key(|it| it.len());
        let first = rarest.map_or(0, |it| it[0].start);
        let start = text[..first]
            .char_indices()
            .nth_back(CHARS_BEFORE)
            .map_or(0, |(at, _)| at);
        let start = match text[start..first].find(char::is_whitespace) {
            Some(space) if start > 0 => start + space,
            _ => start,
        };
        let end = text[first..]
            .char_indices()
            .nth(CHARS_AFTER)
            .map_or(text.len(), |(at, _)| first + at);
        let near: Vec<_> = ranges
            .iter()
            .flatten()
            .filter(|it| it.end > start && it.start < end)
            .collect();

        let mut snippet = Self::default();
        let mut line = Vec::from_iter((start > 0).then_some('…'));
        for (at, c) in text[start..end].char_indices() {
            if c.is_whitespace() && line.last().is_none_or(|last| [' ', '…'].contains(last)) {
                continue;
            }
            line.push(if c.is_whitespace() { ' ' } else { c });
            if near.iter().any(|range| range.contains(&(start + at))) {
                match snippet
                    .highlights
                    .last_mut()
                    .filter(|it| it[1] + 1 == line.len())
                {
                    Some(open) => open[1] += 1,
                    None => snippet.highlights.push([line.len() - 1, line.len()]),
                }
            }
        }
        snippet.text = line
            .into_iter()
            .chain((end < text.len()).then_some('…'))
            .collect();
        snippet
    }
}
