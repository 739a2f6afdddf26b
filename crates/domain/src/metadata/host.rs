//! The values of a host's own keys, which share one entry of the registry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chat::meta::check_depth;
use crate::ids::check_printable;
use crate::{InvalidValue, ensure, limits};

/// The payload's canonical JSON keeps no larger integer exactly.
const LARGEST_NUMBER: f64 = 9_007_199_254_740_991.0;

/// The values of a host's [own keys](crate::Key::host) on one session, by name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HostValues(BTreeMap<String, Value>);

impl HostValues {
    /// The value of the key with this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// The values, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One text for each name and value, which is equal only for equal names and values.
    #[doc(hidden)]
    pub fn terms(&self) -> impl Iterator<Item = String> {
        let term = |pair| serde_json_canonicalizer::to_string(&pair).unwrap_or_default();
        self.0.iter().map(term)
    }

    pub(crate) fn insert(&mut self, name: &str, json: &str) -> Result<(), InvalidValue> {
        let value = serde_json::from_str(json).map_err(InvalidValue::of)?;
        self.0.insert(name.to_owned(), normalised(name, &value)?);
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str) -> bool {
        self.0.remove(name).is_some()
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// Checks the bounds, and gives each value the form that it has in a payload.
    pub(super) fn checked(mut self) -> Result<Self, InvalidValue> {
        ensure(
            self.0.len() <= limits::HOST_KEYS,
            "a session has at most 64 keys of a host",
        )?;
        for (name, value) in &mut self.0 {
            *value = normalised(name, value)?;
        }
        Ok(self)
    }
}

pub(super) fn check_name(name: &str) -> Result<(), InvalidValue> {
    ensure(
        check_printable(name).is_ok(),
        "a key has 1 to 512 bytes and no control characters",
    )
}

fn normalised(name: &str, value: &Value) -> Result<Value, InvalidValue> {
    check_name(name)?;
    check_depth(value)?;
    ensure(
        has_exact_numbers(value),
        "a number in a host's key lies within ±(2^53 − 1)",
    )?;
    let json = serde_json_canonicalizer::to_string(value).map_err(InvalidValue::of)?;
    ensure(
        json.len() <= limits::HOST_VALUE_BYTES,
        "the value of a host's key has at most 4 KiB",
    )?;
    serde_json::from_str(&json).map_err(InvalidValue::of)
}

fn has_exact_numbers(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some_and(|it| it.abs() <= LARGEST_NUMBER),
        Value::Array(items) => items.iter().all(has_exact_numbers),
        Value::Object(members) => members.values().all(has_exact_numbers),
        _ => true,
    }
}
