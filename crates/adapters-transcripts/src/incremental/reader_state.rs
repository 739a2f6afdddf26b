//! The state that a reader saves for the next import, so that unchanged files need not be opened.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::Hash;

use chatalog_ports::SourceRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::digest::digest;

/// Caches the parsed header of each file, so that discovery need not reopen unchanged files.
#[derive(Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct HeaderCache<T>(HashMap<u64, T>);

impl<T> Default for HeaderCache<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> HeaderCache<T> {
    pub(crate) fn insert(&mut self, file: &impl Hash, header: T) {
        self.0.insert(digest(file), header);
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn take(&mut self, file: &impl Hash) -> Option<T> {
        self.0.remove(&digest(file))
    }
}

impl<T: DeserializeOwned> HeaderCache<T> {
    /// Merges the saved states of a format whose whole state is a header cache.
    pub(crate) fn from_records(known: &[SourceRecord]) -> Self {
        let mut all = Self::default();
        decode_all(known).for_each(|headers| all.extend(headers));
        all
    }
}

/// Decodes the saved state of each record. A state that cannot be decoded is skipped.
pub(crate) fn decode_all<T: DeserializeOwned>(known: &[SourceRecord]) -> impl Iterator<Item = T> {
    let states = known.iter().map(|record| split(&record.reader_state).0);
    let states = states.filter(|state| !state.is_empty());
    states.filter_map(|state| serde_json::from_str(state).ok())
}

/// Names a reader's version and whether it keeps originals. A change to either has every file read in full.
pub(crate) fn edition(version: u32, keeps_originals: bool) -> String {
    format!("{version}{}", if keeps_originals { "k" } else { "" })
}

/// Builds the stored text: the reader's edition and state, then any bookmark on a second line.
pub(crate) fn join(edition: &str, state: &str, bookmark: Option<String>) -> String {
    match bookmark {
        Some(bookmark) => format!("{edition} {state}\n{bookmark}"),
        None if state.is_empty() => String::new(),
        None => format!("{edition} {state}"),
    }
}

/// Splits the result of [`join`] into the state and the bookmark.
pub(crate) fn split(text: &str) -> (&str, Option<&str>) {
    let (_version, rest) = text.split_once(' ').unwrap_or_default();
    let lines = rest.split_once('\n');
    lines.map_or((rest, None), |(state, bookmark)| (state, Some(bookmark)))
}

/// Returns the records, with any state that another edition of the reader saved cleared.
pub(crate) fn of_edition<'a>(known: &'a [SourceRecord], edition: &str) -> Cow<'a, [SourceRecord]> {
    let start = format!("{edition} ");
    let mut known = Cow::from(known);
    for at in 0..known.len() {
        if !known[at].reader_state.is_empty() && !known[at].reader_state.starts_with(&start) {
            known.to_mut()[at].reader_state.clear();
        }
    }
    known
}

pub(crate) fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use chatalog_ports::Fingerprint;

    use super::*;

    #[test]
    fn only_the_same_version_of_a_reader_gets_its_state_back() {
        let known = [SourceRecord {
            id: "a".parse().unwrap(),
            fingerprint: Fingerprint(0),
            reader_state: join("5", "a state", Some("a bookmark".into())),
            is_session: true,
        }];
        let own = of_edition(&known, "5");
        assert_eq!(split(&own[0].reader_state), ("a state", Some("a bookmark")));
        assert_eq!(split(&of_edition(&known, "5k")[0].reader_state), ("", None));
    }
}
