//! Merging the metadata of another store's copy of a session.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{HostValues, Layer, Metadata, keys};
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

    /// Records which revision of ours the copy has merged. Returns `seen`, our values at that revision,
    /// unless the `last` merge knew of it already.
    pub fn acknowledge(&mut self, seen: Option<Self>, last: Option<&Self>) -> Option<Self> {
        let known = last.and_then(|it| it.acknowledged);
        let seen = seen.filter(|it| Some(it.revision) > known);
        self.acknowledged = seen.as_ref().map(|it| it.revision).or(known);
        seen
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }
}

impl ItemValue for MergedValues {
    const KIND: ItemKind = ItemKind::MergedValues;

    fn name(&self) -> String {
        self.source.to_string()
    }
}

impl Metadata {
    /// Takes each set value that only `theirs` has changed since the `last` merge, or since that copy
    /// has `seen` ours. Of the values that nobody set, it takes those that are lacking or, if that copy
    /// `is_ahead`, all.
    pub fn merge(
        &mut self,
        theirs: &Self,
        last: Option<&MergedValues>,
        seen: Option<&MergedValues>,
        is_ahead: bool,
    ) -> Result<(), InvalidValue> {
        let before = self.clone();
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
            let described = keys::find(key)
                .and_then(|it| it.rules.describes)
                .unwrap_or(key);
            let sides = Sides {
                ours: before.text(layer, described),
                theirs: theirs.text(layer, described),
                last: last.and_then(|it| it.text(described)),
                seen: seen.map(|it| it.text(described)),
            };
            let is_taken = match layer {
                _ if key == keys::SOURCE_MISSING.name() => false,
                // A path means something else on each machine.
                _ if key == keys::WORKING_DIRECTORIES.name() => before.entry(key).is_none(),
                Layer::Stored => sides.is_theirs_newer(),
                _ => sides.ours.is_none() || is_ahead && key != keys::MACHINE.name(),
            };
            match theirs.text(layer, key) {
                Some(text) if is_taken => {
                    self.insert_unchecked(layer, key.to_owned(), text.to_owned());
                }
                None if is_taken => self.remove(layer, key),
                _ if key == keys::HOST.name() => self.merge_host_values(layer, &sides)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// A host's keys share one value, but each follows the side that has changed it.
    fn merge_host_values(&mut self, layer: Layer, sides: &Sides<&str>) -> Result<(), InvalidValue> {
        // Earlier merges record only the values that were set.
        let is_set = layer == Layer::Stored;
        let ours = HostValues::of_text(sides.ours);
        let theirs = HostValues::of_text(sides.theirs);
        let last = HostValues::of_text(sides.last.filter(|_| is_set));
        let seen = sides.seen.filter(|_| is_set).map(HostValues::of_text);
        for (name, _) in ours.iter().chain(theirs.iter()) {
            let sides = Sides {
                ours: ours.get(name),
                theirs: theirs.get(name),
                last: last.get(name),
                seen: seen.as_ref().map(|it| it.get(name)),
            };
            match sides.theirs {
                _ if sides.theirs == sides.ours || !sides.is_theirs_newer() => {}
                Some(value) => self.set_host_value(layer, name, &value.to_string())?,
                None => self.unset_host_value(layer, name)?,
            }
        }
        Ok(())
    }
}

/// The versions of one value that a merge compares.
#[expect(clippy::option_option, reason = "they may have seen that it was unset")]
struct Sides<T> {
    ours: Option<T>,
    theirs: Option<T>,
    /// Theirs, at the last merge.
    last: Option<T>,
    /// Ours, when they merged it. `None` if they have not merged ours since the last merge.
    seen: Option<Option<T>>,
}

impl<T: Copy + PartialEq> Sides<T> {
    fn is_theirs_newer(&self) -> bool {
        // A value that they copied from us must not return after we have changed it.
        let is_our_old_value = self.seen == Some(self.theirs);
        // If they have seen our value and lack it, they have changed it, or it lost a conflict.
        self.seen == Some(self.ours) || self.ours == self.last && !is_our_old_value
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
    fn each_key_of_a_host_follows_the_side_that_changed_it() {
        let host = |json: &str| {
            let mut metadata = Metadata::default();
            metadata.insert_unchecked(Layer::Stored, keys::HOST.name().into(), json.into());
            metadata
        };
        let last = host(r#"{"a":1,"b":1,"c":1,"d":1,"e":1}"#);
        let last = MergedValues::of(Generation::new("g"), Revision(0), &last);
        let mut ours = host(r#"{"a":2,"b":1,"d":1,"e":2}"#);
        let theirs = host(r#"{"a":1,"b":3,"c":1,"e":3,"f":3}"#);
        ours.merge(&theirs, Some(&last), None, false).unwrap();
        assert_eq!(ours, host(r#"{"a":2,"b":3,"e":2,"f":3}"#));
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
