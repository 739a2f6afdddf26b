//! Session metadata: the registry of keys, and the stored values.

mod host;
mod key;
pub mod keys;
mod layer;
mod merging;
mod tag;
mod value;

use std::collections::{BTreeMap, BTreeSet};

pub use host::HostValues;
pub use key::{Key, SessionMetadataKey};
pub use layer::{Layer, Precedence};
pub use merging::MergedValues;
pub use tag::Tag;
pub use value::MetadataValue;

use crate::{InvalidValue, SessionPayload, Title, ensure};

/// A session's metadata values as text, by layer and key. Unregistered keys are kept as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Metadata(BTreeMap<Layer, BTreeMap<String, String>>);

/// The value of one key, as text.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct MetadataEntry {
    /// The key's name.
    pub key: String,
    /// The value that wins.
    pub value: String,
    /// The layer of the winning value.
    pub layer: Layer,
}

/// An invalid stored value, which was left out of the payload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RejectedValue {
    /// The key's name.
    pub key: &'static str,
    /// What is wrong with the value.
    pub cause: InvalidValue,
}

impl Metadata {
    /// Sets a value, if it is within the key's bounds.
    pub fn set<T>(&mut self, layer: Layer, key: &Key<T>, value: &T) -> Result<(), InvalidValue> {
        let text = key.encode(value)?;
        match key.member {
            Some(name) => self.set_host_value(layer, name, &text),
            None => self.set_text(layer, key.name(), text),
        }
    }

    /// Sets a host's own key to a JSON text.
    pub fn set_host_value(
        &mut self,
        layer: Layer,
        name: &str,
        json: &str,
    ) -> Result<(), InvalidValue> {
        let is_reserved = keys::find(name).is_some() || name.starts_with("chatalog.");
        ensure(
            !is_reserved,
            "a host's key cannot have the name of one of Chatalog's",
        )?;
        let mut values = self.host_values(layer);
        values.insert(name, json)?;
        self.set(layer, &keys::HOST, &values)
    }

    /// Like [`set_text`](Self::set_text), but keeps the host's keys that `text` lacks.
    pub fn merge_text(
        &mut self,
        layer: Layer,
        key: &str,
        text: String,
    ) -> Result<(), InvalidValue> {
        if key != keys::HOST.name() {
            return self.set_text(layer, key, text);
        }
        let mut values = self.host_values(layer);
        values.merge(HostValues::decode(&text)?);
        self.set(layer, &keys::HOST, &values)
    }

    /// Removes one layer's value of a key of any kind.
    pub fn unset(&mut self, layer: Layer, key: &str) -> Result<(), InvalidValue> {
        self.remove(layer, key);
        self.unset_host_value(layer, key)
    }

    fn unset_host_value(&mut self, layer: Layer, name: &str) -> Result<(), InvalidValue> {
        let mut values = self.host_values(layer);
        if values.remove(name) {
            self.remove(layer, keys::HOST.name());
            if !values.is_empty() {
                self.set(layer, &keys::HOST, &values)?;
            }
        }
        Ok(())
    }

    fn host_values(&self, layer: Layer) -> HostValues {
        HostValues::of_text(self.text(layer, keys::HOST.name()))
    }

    /// Sets a value as text. A registered key validates the text; other keys only limit its size.
    pub fn set_text(&mut self, layer: Layer, key: &str, text: String) -> Result<(), InvalidValue> {
        host::check_name(key)?;
        keys::find(key).map_or_else(|| key::check_size(&text), |key| key.check(&text))?;
        self.remove(layer, key);
        self.insert_unchecked(layer, key.to_owned(), text);
        Ok(())
    }

    /// Removes one layer's value, which exposes the value of a weaker layer.
    pub fn remove(&mut self, layer: Layer, key: &str) {
        if let Some(values) = self.0.get_mut(&layer) {
            values.remove(key);
            let all = keys::ALL.iter();
            for dependent in all.filter(|it| it.rules.describes == Some(key)) {
                values.remove(dependent.name());
            }
        }
        self.0.retain(|_, values| !values.is_empty());
    }

    /// The valid value of the strongest layer for a key, if any.
    pub fn entry(&self, key: &str) -> Option<MetadataEntry> {
        let descriptor = keys::find(key);
        let precedence = descriptor.map_or(Precedence::Stored, SessionMetadataKey::precedence);
        let mut strongest_first = precedence.weakest_first().into_iter().rev();
        strongest_first.find_map(|layer| {
            let text = self.text(layer, key)?;
            let is_valid = descriptor.is_none_or(|it| it.check(text).is_ok());
            is_valid.then(|| MetadataEntry {
                key: key.to_owned(),
                value: text.to_owned(),
                layer,
            })
        })
    }

    /// The winning value of each key, by name.
    pub fn entries(&self) -> Vec<MetadataEntry> {
        let names: BTreeSet<_> = self.iter().map(|(_, key, _)| key).collect();
        names.iter().filter_map(|key| self.entry(key)).collect()
    }

    /// The value that wins for a key.
    pub fn get<T>(&self, key: &Key<T>) -> Option<T> {
        self.try_get(key).ok()?
    }

    /// Like [`get`](Self::get), but fails if a host's key has a value of another type.
    pub fn try_get<T>(&self, key: &Key<T>) -> Result<Option<T>, InvalidValue> {
        if key.member.is_none() {
            return self
                .entry(key.name())
                .map(|it| (key.decode)(&it.value))
                .transpose();
        }
        let mut values = HostValues::default();
        for layer in key.descriptor.precedence.weakest_first() {
            values.merge(self.host_values(layer));
        }
        key.among(&values)
    }

    /// Rebuilds lost metadata from a cached payload. Each value returns to its original layer, so
    /// chosen values still win and later imports still update imported values.
    pub fn recovered_from(payload: &SessionPayload) -> Self {
        let mut metadata = Self::default();
        for key in keys::ALL {
            let name = key.rules.describes.unwrap_or(key.name());
            let layer = match (&payload.layers, key.precedence()) {
                (Some(layers), _) => layers.get(name).copied().unwrap_or(Layer::Imported),
                // The layer is unknown, so assume that a person may have chosen the value.
                (None, Precedence::Stored) => Layer::Stored,
                (None, Precedence::Live) => Layer::Imported,
            };
            if let Some(text) = (key.recover)(payload) {
                metadata.insert_unchecked(layer, key.name().to_owned(), text);
            }
        }
        metadata
    }

    /// Inserts a value loaded from storage without validation. Projection reports invalid values.
    pub fn insert_unchecked(&mut self, layer: Layer, key: String, text: String) {
        self.0.entry(layer).or_default().insert(key, text);
    }

    /// Overwrites values with those of `newer`. Keys that `newer` lacks are kept.
    pub fn update(&mut self, newer: Self) {
        for (layer, values) in newer.0 {
            for key in values.keys() {
                self.remove(layer, key);
            }
            self.0.entry(layer).or_default().extend(values);
        }
    }

    /// Names the session's machine, unless it has one.
    pub fn note_machine(&mut self, machine: Option<&Title>) {
        if let Some(name) = machine.filter(|_| self.entry(keys::MACHINE.name()).is_none()) {
            self.insert_unchecked(
                Layer::Imported,
                keys::MACHINE.name().to_owned(),
                name.to_string(),
            );
        }
    }

    /// Records whether the agent on this machine lacks the transcript.
    pub fn note_source(&mut self, is_missing: bool) {
        self.remove(Layer::Imported, keys::SOURCE_MISSING.name());
        if is_missing {
            self.insert_unchecked(
                Layer::Imported,
                keys::SOURCE_MISSING.name().to_owned(),
                true.to_string(),
            );
        }
    }

    /// Replaces all values of one layer with those of the same layer in `other`.
    pub(crate) fn replace_layer(&mut self, layer: Layer, other: &Self) {
        match other.0.get(&layer) {
            Some(values) => self.0.insert(layer, values.clone()),
            None => self.0.remove(&layer),
        };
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

    /// Applies every registered key to `payload`, weakest layer first. Stronger values overwrite
    /// weaker values, and an invalid value falls back to the layer below.
    pub(crate) fn project(&self, payload: &mut SessionPayload) -> Vec<RejectedValue> {
        let mut rejected = Vec::new();
        let mut layers = BTreeMap::new();
        let recorded = keys::ALL.iter().map(|key| (key.rules.is_recorded)(payload));
        let recorded: Vec<_> = recorded.collect();
        for rank in 0..Precedence::LAYERS {
            for (key, is_recorded) in keys::ALL.iter().zip(&recorded) {
                let layer = key.precedence().weakest_first()[rank];
                let applied = self.text(layer, key.name()).map(|text| match layer {
                    Layer::Imported | Layer::Migrated if *is_recorded => key.check(text),
                    _ => key.apply(text, payload),
                });
                match applied {
                    Some(Ok(())) if layer != Layer::Imported => {
                        layers.insert(key.name().to_owned(), layer);
                    }
                    Some(Err(cause)) => rejected.push(RejectedValue {
                        key: key.name(),
                        cause,
                    }),
                    _ => {}
                }
            }
        }
        payload.layers = Some(layers);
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
    fn a_recovered_value_returns_to_its_layer() {
        let values = [
            (Imported, "archived", "true"),
            (Live, "title", "Suggested"),
            (Live, "titleSource", "agent"),
            (Stored, "read", "false"),
        ];
        let (mut payload, _) = project(&values);
        assert!(Metadata::recovered_from(&payload).iter().eq(values));

        payload.layers = None;
        assert!(
            Metadata::recovered_from(&payload)
                .iter()
                .all(|(layer, ..)| layer == Stored)
        );
    }

    #[test]
    fn setting_a_value_checks_its_bounds() {
        let branch = Some("b".repeat(1025));
        let git = crate::GitState {
            branch,
            ..Default::default()
        };
        let mut metadata = Metadata::default();
        assert!(metadata.set(Stored, &keys::GIT, &git).is_err());
        assert_eq!(metadata, Metadata::default());
    }

    #[test]
    fn a_hosts_own_key_is_kept_as_it_is() {
        let mut metadata = Metadata::default();
        metadata
            .set_text(Stored, "__proto__", " {raw".into())
            .unwrap();
        assert_eq!(metadata.entries()[0].value, " {raw");
        assert!(metadata.set_text(Stored, "", "x".into()).is_err());
        assert!(
            metadata
                .set_text(Stored, "big", "x".repeat((1 << 20) + 1))
                .is_err()
        );
    }

    #[test]
    fn each_of_a_hosts_keys_has_its_own_winning_layer() {
        let (rank, team) = (Key::<f64>::host("rank"), Key::<String>::host("team"));
        let mut metadata = Metadata::default();
        metadata.set(Imported, &rank, &0.1).unwrap();
        metadata.set(Imported, &team, &"web".to_owned()).unwrap();
        let imported = metadata.clone();
        metadata.set(Stored, &rank, &2.0).unwrap();
        assert_eq!(
            (metadata.get(&rank), metadata.get(&team)),
            (Some(2.0), Some("web".into()))
        );
        assert!(metadata.set(Stored, &rank, &f64::NAN).is_err());
        assert!(metadata.try_get(&Key::<bool>::host("rank")).is_err());

        let mut payload = SessionPayload::default();
        metadata.project(&mut payload);
        assert!(
            payload
                .host
                .terms()
                .eq([r#"["rank",2]"#, r#"["team","web"]"#])
        );
        assert_eq!(
            SessionPayload::decode(payload.clone().seal().unwrap().text()),
            Ok(payload)
        );

        metadata.unset(Stored, rank.name()).unwrap();
        assert_eq!(metadata, imported);
    }

    #[test]
    fn a_hosts_key_is_held_to_its_bounds() {
        let mut metadata = Metadata::default();
        let mut set = |name: &str, json: &str| metadata.set_host_value(Stored, name, json).is_ok();
        assert!(set("n", "9007199254740991") && !set("n", "[9007199254740992]"));
        let text = |bytes: usize| format!("\"{}\"", "x".repeat(bytes - 2));
        assert!(set("n", &text(4096)) && !set("n", &text(4097)));
        assert!(!set("", "1") && !set("title", "1") && !set("chatalog.new", "1"));
        assert!((1..64).all(|number| set(&number.to_string(), "1")));
        assert!(!set("64", "1") && set("n", "1"));
    }

    #[test]
    fn a_title_takes_its_source_with_it() {
        let mut metadata = Metadata::default();
        metadata
            .set_text(Imported, "title", "Theirs".into())
            .unwrap();
        let imported = metadata.clone();
        metadata
            .set_text(Stored, "title", "Suggested".into())
            .unwrap();
        metadata
            .set_text(Stored, "titleSource", "agent".into())
            .unwrap();
        metadata.set_text(Stored, "title", "Mine".into()).unwrap();
        assert_eq!(metadata.get(&keys::TITLE_SOURCE), None);
        metadata.remove(Stored, "title");
        assert_eq!(metadata, imported);
    }

    #[test]
    fn an_update_keeps_what_the_newer_side_lacks() {
        let mut metadata = Metadata::default();
        let mut newer = Metadata::default();
        metadata.set(Imported, &keys::READ, &true).unwrap();
        metadata.set(Imported, &keys::ARCHIVED, &true).unwrap();
        newer.set(Imported, &keys::ARCHIVED, &false).unwrap();
        metadata.update(newer);
        let expected = [(Imported, "archived", "false"), (Imported, "read", "true")];
        assert_eq!(metadata.iter().collect::<Vec<_>>(), expected);
    }
}
