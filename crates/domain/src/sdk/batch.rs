//! One call of an SDK, as an item of the raw log.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    InvalidValue, Item, ItemKind, ItemValue, LogBatch, Timestamp, ensure, mend_surrogates,
};

/// A JSON object that an SDK wants back exactly. It stays text, so no number is rounded.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Entry(Box<RawValue>);

/// Describes the entries of one call. Its JSON is that of a [`LogBatch`] with further members, so
/// forks, merges and backups treat it like any other part of the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// The item's name.
    pub id: String,
    /// The bytes of each entry, with its line break.
    pub sizes: Vec<usize>,
    /// When the batch was stored.
    pub at: Timestamp,
    /// Which call of the SDK stored the batch.
    #[serde(rename = "sdk")]
    pub purpose: Purpose,
}

/// What a batch is for. The names are stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Purpose {
    /// Lines of a Claude Code transcript.
    ClaudeEntries {
        /// The project key.
        project: String,
        /// The SDK's id of the session.
        session: String,
        /// Absent for the main transcript.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        subpath: Option<String>,
        /// The index of the last entry that describes a subagent.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        metadata: Option<usize>,
    },
    /// A cache of what one language's SDK makes of the main transcript.
    ClaudeSummary {
        /// Names the SDK.
        format: String,
        /// The last batch that the summary covers.
        version: String,
        /// The summary, as JSON.
        data: String,
    },
    /// Items for the model's context.
    OpenaiItems {
        /// The indexes of the user's messages.
        prompts: Vec<usize>,
        /// The indexes of the items that were put back after a clear.
        repeats: Vec<usize>,
    },
    /// The last item left the context.
    OpenaiPop,
    /// All items left the context.
    OpenaiClear,
}

impl TryFrom<Box<RawValue>> for Entry {
    type Error = InvalidValue;

    fn try_from(json: Box<RawValue>) -> Result<Self, InvalidValue> {
        ensure(json.get().starts_with('{'), "an entry is a JSON object")?;
        if !json.get().contains(['\n', '\r']) {
            return Ok(Self(json));
        }
        // A line break in JSON is only layout, and an entry must fit on one line.
        RawValue::from_string(json.get().replace(['\n', '\r'], " "))
            .map(Self)
            .map_err(InvalidValue::of)
    }
}

impl Entry {
    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Reads the entry as a `T`, with lone surrogates replaced.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        let mut json = self.as_str().as_bytes().to_vec();
        mend_surrogates(&mut json);
        serde_json::from_slice(&json).ok()
    }
}

impl Batch {
    /// Encodes entries as one item, if they are within the limits.
    pub fn encode(
        id: String,
        at: Timestamp,
        purpose: Purpose,
        entries: &[Entry],
    ) -> Result<(Self, Item), InvalidValue> {
        let batch = Self {
            id,
            sizes: entries.iter().map(|it| it.as_str().len() + 1).collect(),
            at,
            purpose,
        };
        let lines: String = entries.iter().flat_map(|it| [it.as_str(), "\n"]).collect();
        let item = batch.to_item([Some(lines.into_bytes()), None])?;
        Ok((batch, item))
    }

    /// The SDKs' batches among the descriptions of a log, or `None` if one cannot be read.
    pub fn among(descriptions: &[String]) -> Option<Vec<Self>> {
        #[derive(Deserialize)]
        struct Other {
            sdk: Option<serde::de::IgnoredAny>,
        }
        let mut batches = Vec::new();
        for json in descriptions {
            match Self::from_json(json) {
                Some(batch) => batches.push(batch),
                None if serde_json::from_str::<Other>(json).ok()?.sdk.is_none() => {}
                None => return None,
            }
        }
        Some(batches)
    }

    /// The entries of an item, or `None` if it is damaged.
    pub fn decode(item: &Item) -> Option<Vec<Entry>> {
        let records = LogBatch::decode(item)?;
        records
            .iter()
            .map(|it| serde_json::from_slice(&it.data).ok())
            .collect()
    }

    /// The bytes of all entries.
    pub fn size(&self) -> u64 {
        self.sizes.iter().map(|it| *it as u64).sum()
    }
}

impl ItemValue for Batch {
    const KIND: ItemKind = ItemKind::Log;

    fn name(&self) -> String {
        self.id.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_keep_their_text_and_are_objects_on_one_line() {
        let exact = r#"{"b":1e400,"a":12345678901234567890123,"s":"\ud83d"}"#;
        let entries: Vec<Entry> = serde_json::from_str(&format!("[{exact},{{\n}}]")).unwrap();
        let (_, item) = Batch::encode(
            "id".into(),
            Timestamp::default(),
            Purpose::OpenaiPop,
            &entries,
        )
        .unwrap();
        let decoded = Batch::decode(&item).unwrap();
        assert!(decoded.iter().map(Entry::as_str).eq([exact, "{ }"]));
        assert!(serde_json::from_str::<Entry>("[]").is_err());
    }

    #[test]
    fn a_hosts_own_records_are_passed_over_and_an_unknown_purpose_is_not() {
        let own = LogBatch::encode("own".into(), None, &[]).unwrap().json;
        let stored =
            r#"{"id":"a","sizes":[],"at":"2026-01-01T00:00:00.000Z","sdk":{"type":"openaiPop"}}"#;
        let batches = Batch::among(&[own, stored.into()]).unwrap();
        assert!(
            batches
                .iter()
                .map(|it| &it.purpose)
                .eq([&Purpose::OpenaiPop])
        );
        assert_eq!(Batch::among(&[stored.replace("openaiPop", "later")]), None);
    }
}
