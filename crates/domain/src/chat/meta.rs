//! A host's own data on a turn, a message or a part.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{InvalidValue, ensure, limits};

/// Named JSON values that Chatalog stores and returns, but never interprets or searches. A reasoning
/// signature is one example. In JSON, a type's `meta` is its member `_meta`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Meta(BTreeMap<String, Value>);

impl Meta {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like [`insert`](Self::insert), for chaining.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Result<Self, InvalidValue> {
        self.insert(name, value)?;
        Ok(self)
    }

    /// Adds or replaces a value, which may be nested at most 64 deep.
    pub fn insert(&mut self, name: &str, value: impl Into<Value>) -> Result<(), InvalidValue> {
        let value = value.into();
        check_depth(&value)?;
        self.0.insert(name.to_owned(), value);
        Ok(())
    }

    /// The value with this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// Removes and returns the value with this name.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name)
    }

    /// Adds the values of `other`, which replace those of the same names.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The values, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// About how many bytes the values take.
    pub(crate) fn size(&self) -> usize {
        self.0.values().map(|value| value.to_string().len()).sum()
    }
}

impl TryFrom<BTreeMap<String, Value>> for Meta {
    type Error = InvalidValue;

    fn try_from(values: BTreeMap<String, Value>) -> Result<Self, InvalidValue> {
        values.values().try_for_each(check_depth)?;
        Ok(Self(values))
    }
}

/// Refuses a value that could be stored, but would be too deep for the parser that reads it back.
pub(crate) fn check_depth(value: &Value) -> Result<(), InvalidValue> {
    ensure(
        fits(value, limits::JSON_DEPTH),
        "a JSON value is nested at most 64 deep",
    )
}

fn fits(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|it| fits(it, depth - 1)),
        Value::Object(members) => depth > 0 && members.values().all(|it| fits(it, depth - 1)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{ToolCall, ToolCallId, Turn, TurnId};

    #[test]
    fn the_deepest_value_survives_in_the_deepest_place_and_a_deeper_one_is_refused() {
        let deepest = (0..limits::JSON_DEPTH).fold(json!(0.1), |inner, _| json!([inner]));
        let mut call = ToolCall::running(ToolCallId::new("c"), "bash");
        call.meta.insert("deep", deepest.clone()).unwrap();
        let mut turn = Turn::exchange(TurnId::new("t"), "Hi", "Hello");
        turn.push_tool_call(call);
        let json = serde_json::to_string(&turn).unwrap();
        assert_eq!(serde_json::from_str::<Turn>(&json).unwrap(), turn);

        assert!(Meta::new().with("deep", json!([deepest])).is_err());
        assert!(serde_json::from_value::<Meta>(json!({"deep": [deepest]})).is_err());
    }
}
