//! Session metadata: the registry of keys, and the stored values.

mod key;
pub mod keys;
mod value;

use std::collections::BTreeMap;

pub use key::{Key, Precedence, SessionMetadataKey};
pub use value::{InvalidValue, MetadataValue};

use crate::SessionPayload;

/// Where a metadata value came from. Each layer is stored apart, so none overwrites another.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "camelCase")]
pub enum Layer {
    /// Read from the agent's own files. Every other layer wins over it.
    Imported,
    /// Observed while the session ran.
    Live,
    /// Set by a person or a host.
    Stored,
}

/// A session's metadata values as text, by layer and key. Unregistered keys are kept as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Metadata(BTreeMap<Layer, BTreeMap<String, String>>);

/// A stored value that its key does not accept, and that was left out of the payload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RejectedValue {
    /// The key's name.
    pub key: &'static str,
    /// What is wrong with the value.
    pub cause: InvalidValue,
}

impl Metadata {
    /// Sets a value, if it is within the key's bounds.
    pub fn set<T: MetadataValue>(
        &mut self,
        layer: Layer,
        key: &Key<T>,
        value: &T,
    ) -> Result<(), InvalidValue> {
        let (descriptor, text) = (key.descriptor(), value.encode()?);
        descriptor.check(&text)?;
        self.insert_unchecked(layer, descriptor.name().to_owned(), text);
        Ok(())
    }

    /// Puts back a value as a store holds it. A bad one shows when the metadata is projected.
    pub fn insert_unchecked(&mut self, layer: Layer, key: String, text: String) {
        self.0.entry(layer).or_default().insert(key, text);
    }

    /// Takes over the values of `newer`, and keeps those that it lacks.
    pub fn update(&mut self, newer: Self) {
        for (layer, values) in newer.0 {
            self.0.entry(layer).or_default().extend(values);
        }
    }

    /// One layer's value for a key, as it is stored.
    pub fn text(&self, layer: Layer, key: &str) -> Option<&str> {
        self.0.get(&layer)?.get(key).map(String::as_str)
    }

    /// Every value, as its layer, key and text.
    pub fn iter(&self) -> impl Iterator<Item = (Layer, &str, &str)> {
        self.0.iter().flat_map(|(layer, values)| {
            let values = values.iter();
            values.map(|(key, text)| (*layer, key.as_str(), text.as_str()))
        })
    }

    /// Folds the registry over `payload`, weakest layer first, so that stronger values overwrite
    /// weaker ones and a bad value leaves the one below it showing.
    pub(crate) fn project(&self, payload: &mut SessionPayload) -> Vec<RejectedValue> {
        let mut rejected = Vec::new();
        for rank in 0..Precedence::LAYERS {
            for key in keys::ALL {
                let layer = key.precedence().weakest_first()[rank];
                let text = self.text(layer, key.name());
                if let Some(Err(cause)) = text.map(|text| key.apply(text, payload)) {
                    let key = key.name();
                    rejected.push(RejectedValue { key, cause });
                }
            }
        }
        rejected
    }
}

#[cfg(test)]
mod tests {
    use super::Layer::{Imported, Live, Stored};
    use super::*;
    use crate::{Title, TitleSource};

    fn project(values: &[(Layer, &str, &str)]) -> (SessionPayload, Vec<&'static str>) {
        let mut metadata = Metadata::default();
        for (layer, key, text) in values {
            metadata.insert_unchecked(*layer, (*key).to_owned(), (*text).to_owned());
        }
        let mut payload = SessionPayload::default();
        let rejected = metadata.project(&mut payload);
        (payload, rejected.iter().map(|value| value.key).collect())
    }

    #[test]
    fn a_stored_title_wins_and_does_not_inherit_the_imported_source() {
        let (payload, _) = project(&[
            (Imported, "title", "Theirs"),
            (Imported, "titleSource", "agent"),
            (Stored, "title", "Mine"),
            (Live, "title", "Suggested"),
        ]);
        assert_eq!(payload.title, Title::shortened("Mine"));
        assert_eq!(payload.title_source, TitleSource::User);
    }

    #[test]
    fn live_state_wins_where_the_key_says_so() {
        let (payload, _) = project(&[
            (Live, "git", r#"{"branch":"now"}"#),
            (Stored, "git", r#"{"branch":"then"}"#),
        ]);
        assert_eq!(payload.git.unwrap().branch.as_deref(), Some("now"));
    }

    #[test]
    fn a_bad_value_is_reported_and_costs_only_itself() {
        let (payload, rejected) = project(&[
            (Imported, "title", "Theirs"),
            (Stored, "title", &"x".repeat(2000)),
            (Stored, "git", "{"),
            (Stored, "archived", "true"),
            (Stored, "myHost.colour", "teal"),
        ]);
        assert_eq!(payload.title, Title::shortened("Theirs"));
        assert!(payload.archived);
        assert_eq!(rejected, ["git", "title"]);
    }

    #[test]
    fn bounds_are_enforced_where_a_value_enters() {
        let branch = Some("b".repeat(1025));
        let git = crate::GitState { branch };
        let mut metadata = Metadata::default();
        assert!(metadata.set(Stored, &keys::GIT, &git).is_err());
        assert_eq!(metadata, Metadata::default());
    }

    #[test]
    fn an_update_keeps_what_the_newer_side_lacks() {
        let (mut metadata, mut newer) = (Metadata::default(), Metadata::default());
        metadata.set(Imported, &keys::READ, &true).unwrap();
        metadata.set(Imported, &keys::ARCHIVED, &true).unwrap();
        newer.set(Imported, &keys::ARCHIVED, &false).unwrap();
        metadata.update(newer);
        let expected = [(Imported, "archived", "false"), (Imported, "read", "true")];
        assert_eq!(metadata.iter().collect::<Vec<_>>(), expected);
    }
}
