//! What one import leaves for the next, so that it need not open an unchanged file.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use chatalog_ports::SourceRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash64;

use crate::source::READER_VERSION;

/// A hash that is the same in every process. If another build's differs, files are merely reread.
pub(crate) fn digest(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = XxHash64::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What the first lines of files said, so that discovery need not open an unchanged one again.
#[derive(Serialize, serde::Deserialize)]
#[serde(transparent)]
pub(crate) struct Headers<T>(HashMap<u64, T>);

impl<T> Default for Headers<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Headers<T> {
    pub(crate) fn insert(&mut self, file: &impl Hash, header: T) {
        self.0.insert(Self::key(file), header);
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn take(&mut self, file: &impl Hash) -> Option<T> {
        self.0.remove(&Self::key(file))
    }

    /// A later reader may take more from the same lines.
    fn key(file: &impl Hash) -> u64 {
        digest(&(READER_VERSION, file))
    }
}

impl<T: DeserializeOwned> Headers<T> {
    /// Joins the memos of a format whose memo is nothing but headers.
    pub(crate) fn recall(known: &[SourceRecord]) -> Self {
        let mut all = Self::default();
        decode_all(known).for_each(|headers| all.extend(headers));
        all
    }
}

/// The memos that can be decoded. Any other is as good as none.
pub(crate) fn decode_all<T: DeserializeOwned>(known: &[SourceRecord]) -> impl Iterator<Item = T> {
    let memos = known.iter().map(|record| split(&record.memo).0);
    let memos = memos.filter(|memo| !memo.is_empty());
    memos.filter_map(|memo| serde_json::from_str(memo).ok())
}

/// A record holds its format's memo, and on a second line any bookmark.
pub(crate) fn split(memo: &str) -> (&str, Option<&str>) {
    let lines = memo.split_once('\n');
    lines.map_or((memo, None), |(memo, bookmark)| (memo, Some(bookmark)))
}

pub(crate) fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
