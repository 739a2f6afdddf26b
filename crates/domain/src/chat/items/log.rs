//! The raw log: records that a host wants back exactly.

use serde::{Deserialize, Serialize};

use super::{Item, ItemKind, ItemValue};
use crate::{InvalidValue, TurnId};

/// A record of a chat's raw log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogRecord {
    /// The turn that the record belongs to, or `None` if it belongs to the whole chat.
    pub turn: Option<TurnId>,
    /// The bytes that were appended.
    pub data: Vec<u8>,
}

/// Describes records that were appended together. Their bytes are the item's content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogBatch {
    /// Unique among all chats, so that a copy can be told from another batch.
    pub id: String,
    /// The turn of all the records.
    pub turn: Option<TurnId>,
    sizes: Vec<usize>,
}

impl LogBatch {
    /// Encodes the records as one item, if they are within the limits.
    pub fn encode(
        id: String,
        turn: Option<TurnId>,
        records: &[Vec<u8>],
    ) -> Result<Item, InvalidValue> {
        let sizes = records.iter().map(Vec::len).collect();
        Self { id, turn, sizes }.to_item([Some(records.concat()), None])
    }

    /// The records of an item, or `None` if it is damaged.
    pub fn decode(item: &Item) -> Option<Vec<LogRecord>> {
        let Self { turn, sizes, .. } = Self::from_json(&item.json)?;
        let mut rest = item.contents[0].as_deref()?;
        let record = |size| {
            let data = rest.split_off(..size)?.to_vec();
            Some(LogRecord {
                turn: turn.clone(),
                data,
            })
        };
        sizes.into_iter().map(record).collect()
    }
}

impl ItemValue for LogBatch {
    const KIND: ItemKind = ItemKind::Log;

    fn name(&self) -> String {
        self.id.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_keep_their_bounds_and_missing_bytes_are_noticed() {
        let records = [b"a\n".to_vec(), Vec::new(), vec![0, 255]];
        let mut item = LogBatch::encode("id".into(), None, &records).unwrap();
        let decoded = LogBatch::decode(&item).unwrap();
        assert!(decoded.iter().map(|it| &it.data).eq(&records));

        item.contents[0].as_mut().unwrap().pop();
        assert_eq!(LogBatch::decode(&item), None);
    }
}
