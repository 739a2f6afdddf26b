//! Changes to a session's metadata.

use chatalog_domain::{InvalidValue, Key, Layer, Metadata, MetadataValue};

/// Changes to a session's metadata, which are applied in order and committed together.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct SessionUpdate {
    steps: Vec<Step>,
}

#[derive(Debug, Clone)]
struct Step {
    layer: Layer,
    key: String,
    /// `None` removes the value.
    text: Option<Result<String, InvalidValue>>,
}

impl SessionUpdate {
    /// Creates an empty update.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a registered key. The value wins over an imported one.
    pub fn set<T: MetadataValue>(self, key: &Key<T>, value: &T) -> Self {
        self.step(Layer::Stored, key.descriptor().name(), Some(value.encode()))
    }

    /// Reports what a running agent shows, such as its branch or a title that it suggests. The
    /// key's [`Precedence`](chatalog_domain::Precedence) says whether this or a set value wins.
    pub fn observe<T: MetadataValue>(self, key: &Key<T>, value: &T) -> Self {
        self.step(Layer::Live, key.descriptor().name(), Some(value.encode()))
    }

    /// Sets a key by name. The text is validated for a registered key, and stored unchanged for a
    /// host's own key.
    ///
    /// Keys that later versions register start with `chatalog.`, so they never collide with a host's.
    pub fn set_text(self, key: &str, text: impl Into<String>) -> Self {
        self.step(Layer::Stored, key, Some(Ok(text.into())))
    }

    /// Removes what was set or observed for a key, so that an imported value shows again.
    pub fn unset(self, key: &str) -> Self {
        self.step(Layer::Stored, key, None)
            .step(Layer::Live, key, None)
    }

    fn step(mut self, layer: Layer, key: &str, text: Option<Result<String, InvalidValue>>) -> Self {
        let key = key.to_owned();
        self.steps.push(Step { layer, key, text });
        self
    }

    /// Moves every change to the imported layer.
    pub(super) fn into_imported(mut self) -> Self {
        for step in &mut self.steps {
            step.layer = Layer::Imported;
        }
        self
    }

    pub(super) fn check(&self) -> Result<(), InvalidValue> {
        self.apply(&mut Metadata::default())
    }

    pub(super) fn apply(&self, metadata: &mut Metadata) -> Result<(), InvalidValue> {
        for Step { layer, key, text } in self.steps.clone() {
            match text {
                Some(text) => metadata.set_text(layer, &key, text?)?,
                None => metadata.remove(layer, &key),
            }
        }
        Ok(())
    }
}
