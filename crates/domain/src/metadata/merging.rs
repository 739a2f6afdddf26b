//! Merging the metadata of another store's copy of a session.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Layer, Metadata, keys};
use crate::{Generation, InvalidValue, ItemKind, ItemValue, Revision};

/// The values that were set on another store's copy of a session when it was last merged. They tell
/// the next merge which side has changed a value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergedValues {
    /// The copy's generation, which its backups share.
    source: Generation,
    values: BTreeMap<String, String>,
    /// The copy's revision.
    revision: Revision,
    /// Our own revision, as the copy had last merged it.
    acknowledged: Option<Revision>,
    /// Identifies the copy's last write, if all its turns were merged.
    #[serde(default)]
    pub state: Option<String>,
}

impl MergedValues {
    /// The values that are set on a copy now.
    pub fn of(source: Generation, revision: Revision, metadata: &Metadata) -> Self {
        Self {
            source,
            revision,
            acknowledged: None,
            state: None,
            values: metadata.0.get(&Layer::Stored).cloned().unwrap_or_default(),
        }
    }

    /// Notes what the copy has `seen` of ours in its own merges. Returns that, if the `last` merge did
    /// not know it yet.
    pub fn acknowledge(&mut self, seen: Option<Self>, last: Option<&Self>) -> Option<Self> {
        let known = last.and_then(|it| it.acknowledged);
        let seen = seen.filter(|it| Some(it.revision) > known);
        self.acknowledged = seen.as_ref().map(|it| it.revision).or(known);
        seen
    }
}

impl ItemValue for MergedValues {
    const KIND: ItemKind = ItemKind::MergedValues;

    fn name(&self) -> String {
        self.source.to_string()
    }
}

impl Metadata {
    /// Takes each set value that only `theirs` has changed since the `last` merge, or since it has `seen`
    /// ours. Of the values that nobody set, it takes those that are lacking or, if that copy `is_ahead`, all.
    pub fn merge(
        &mut self,
        theirs: &Self,
        last: Option<&MergedValues>,
        seen: Option<&MergedValues>,
        is_ahead: bool,
    ) -> Result<(), InvalidValue> {
        let before = self.clone();
        let old = |key: &str| last.and_then(|it| it.values.get(key)).map(String::as_str);
        let earlier = last
            .iter()
            .chain(&seen)
            .flat_map(|it| it.values.keys())
            .map(|key| (Layer::Stored, key.as_str()));
        let names: BTreeSet<_> = theirs
            .iter()
            .map(|(layer, key, _)| (layer, key))
            .chain(earlier)
            .collect();
        for (layer, key) in names {
            // A value that describes another, as a title's source does, comes from the same side.
            let leader = keys::find(key)
                .and_then(|it| it.rules.describes)
                .unwrap_or(key);
            let ours = before.text(layer, leader);
            let is_taken = match layer {
                _ if key == keys::SOURCE_MISSING.name() => false,
                // A path means something else on each machine.
                _ if key == keys::WORKING_DIRECTORIES.name() => before.entry(key).is_none(),
                Layer::Stored => {
                    // A value that they have seen and do not have was changed there, or lost a conflict.
                    let seen = seen.map(|it| it.values.get(leader).map(String::as_str));
                    // A value that they copied from us must not return after we have changed it.
                    let is_echo = seen == Some(theirs.text(layer, leader));
                    seen == Some(ours) || ours == old(leader) && !is_echo
                }
                _ => ours.is_none() || is_ahead && key != keys::MACHINE.name(),
            };
            match theirs.text(layer, key) {
                Some(text) if is_taken => {
                    self.insert_unchecked(layer, key.to_owned(), text.to_owned());
                }
                None if is_taken => self.remove(layer, key),
                Some(text) if key == keys::HOST.name() && Some(text) != old(key) => {
                    let mut values = theirs.host_values(layer);
                    values.merge(before.host_values(layer));
                    self.set(layer, &keys::HOST, &values)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(layer: Layer, value: Option<&str>) -> Metadata {
        let mut metadata = Metadata::default();
        value.inspect(|it| metadata.insert_unchecked(layer, "note".into(), (*it).to_owned()));
        metadata
    }

    #[test]
    fn a_set_value_follows_the_side_that_changed_it_and_ours_wins_a_conflict() {
        let (a, b, c) = (Some("a"), Some("b"), Some("c"));
        for (last, ours, theirs, expected) in [
            (None, None, a, a),
            (None, a, b, a),
            (a, a, b, b),
            (a, a, None, None),
            (a, None, a, None),
            (a, b, c, b),
        ] {
            let last = MergedValues::of(
                Generation::new("g"),
                Revision(0),
                &with(Layer::Stored, last),
            );
            let mut merged = with(Layer::Stored, ours);
            merged
                .merge(&with(Layer::Stored, theirs), Some(&last), None, true)
                .unwrap();
            assert_eq!(
                merged,
                with(Layer::Stored, expected),
                "{last:?} {ours:?} {theirs:?}"
            );
        }
    }

    #[test]
    fn an_imported_value_follows_the_copy_that_is_ahead() {
        for (is_ahead, expected) in [(true, "b"), (false, "a")] {
            let mut merged = with(Layer::Imported, Some("a"));
            merged
                .merge(&with(Layer::Imported, Some("b")), None, None, is_ahead)
                .unwrap();
            assert_eq!(merged, with(Layer::Imported, Some(expected)));
        }
    }
}
