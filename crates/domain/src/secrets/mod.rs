//! Finding keys, tokens and passwords in a conversation, and removing them.

mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Deserializer, Value};

use self::rules::Rules;
use crate::{InvalidValue, without_colours};

const REPLACEMENT: &str = "[REDACTED]";
/// How often JSON within a string of JSON is decoded. Deeper JSON is searched as text.
const MAX_DEPTH: u8 = 4;
const MAX_KEY_BYTES: usize = 256;

/// Removes what looks like a secret, and counts it.
pub struct Redactor {
    rules: Rules,
    found: BTreeSet<String>,
}

impl Redactor {
    /// Compiles the patterns.
    pub fn new() -> Result<Self, InvalidValue> {
        Ok(Self {
            rules: Rules::new().map_err(InvalidValue::of)?,
            found: BTreeSet::new(),
        })
    }

    /// Counts the secrets in `value`.
    pub fn scan(&mut self, value: &impl Serialize) -> Result<(), InvalidValue> {
        self.redacted_json(value).map(drop)
    }

    /// Counts the secrets in `value`, and removes them.
    pub fn redact<T: Serialize + DeserializeOwned>(
        &mut self,
        value: &mut T,
    ) -> Result<(), InvalidValue> {
        if let Some(json) = self.redacted_json(value)? {
            // The cause is dropped, because its message can quote the text.
            let invalid = |_| InvalidValue::new("a title or an id is not valid without its secret");
            *value = serde_json::from_str(&json).map_err(invalid)?;
        }
        Ok(())
    }

    /// The number of different secrets so far. One that a title has cut short is no further secret.
    pub fn count(&self) -> usize {
        let pairs = self.found.iter().zip(self.found.iter().skip(1));
        let cut_short = pairs.filter(|(start, whole)| whole.starts_with(*start));
        self.found.len() - cut_short.count()
    }

    /// Works on the value's JSON, so that no field can be overlooked. `None` if it has no secret.
    fn redacted_json(&mut self, value: &impl Serialize) -> Result<Option<String>, InvalidValue> {
        let redacted = serde_json::to_string(value).and_then(|json| self.json(&json, 0));
        redacted.map_err(InvalidValue::of)
    }

    /// Redacts each string in `json`, and leaves the rest byte for byte as it is.
    fn json(&mut self, json: &str, depth: u8) -> serde_json::Result<Option<String>> {
        let mut replacements = Vec::new();
        let mut end = 0;
        let mut previous = String::new();
        while let Some(start) = json[end..].find('"').map(|at| end + at) {
            // A value is named by its key, or by the option before it in a command's arguments.
            let name = match json[end..start].trim() {
                ":" => &previous,
                "," if previous.starts_with("--") => &previous,
                _ => "",
            };
            let mut strings = Deserializer::from_str(&json[start..]).into_iter::<String>();
            let text = strings.next().transpose()?.unwrap_or_default();
            end = start + strings.byte_offset();
            if let Some(redacted) = self.string(name, &text, depth) {
                replacements.push((start..end, Value::from(redacted).to_string()));
            }
            previous = text;
        }
        Ok(replace(json, replacements))
    }

    fn string(&mut self, name: &str, text: &str, depth: u8) -> Option<String> {
        if depth < MAX_DEPTH {
            // An attachment is searched if it is text. Short binary data may be a key itself.
            if name == "data"
                && let Ok(bytes) = STANDARD.decode(text)
                && (bytes.len() > MAX_KEY_BYTES || str::from_utf8(&bytes).is_ok())
            {
                let redacted = self.string("", str::from_utf8(&bytes).ok()?, depth + 1)?;
                return Some(STANDARD.encode(redacted));
            }
            if text.starts_with(['{', '['])
                && serde_json::from_str::<IgnoredAny>(text).is_ok()
                && let Ok(redacted) = self.json(text, depth + 1)
            {
                return redacted;
            }
        }
        // A colour code could hide a secret from the patterns, but not from a reader.
        let text = without_colours(text);
        let mut replacements = Vec::new();
        for secret in self.rules.find(name, &text) {
            // A title joins the lines of a private key, and ends with `…` where it was cut.
            let words = text[secret.clone()]
                .trim_end_matches('…')
                .split_whitespace();
            self.found.insert(words.collect());
            replacements.push((secret, REPLACEMENT.to_owned()));
        }
        replace(&text, replacements)
    }
}

/// Applies replacements that are in order and do not overlap. `None` if there are none.
fn replace(text: &str, replacements: Vec<(Range<usize>, String)>) -> Option<String> {
    let mut replaced = String::new();
    let mut end = None;
    for (range, replacement) in replacements {
        replaced.extend([&text[end.unwrap_or(0)..range.start], &replacement]);
        end = Some(range.end);
    }
    Some(replaced + &text[end?..])
}
