//! Changes to a session's metadata.

use chatalog_domain::{InvalidValue, Key, Layer, Metadata};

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
    change: Change,
}

#[derive(Debug, Clone)]
enum Change {
    Set(Result<String, InvalidValue>),
    SetHostValue(Result<String, InvalidValue>),
    Unset,
}

impl Change {
    fn to<T>(key: &Key<T>, value: &T) -> Self {
        let text = key.encode(value);
        if key.is_host_key() {
            Self::SetHostValue(text)
        } else {
            Self::Set(text)
        }
    }
}

impl SessionUpdate {
    /// Creates an empty update.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key. The value wins over an imported one.
    pub fn set<T>(self, key: &Key<T>, value: &T) -> Self {
        self.step(Layer::Stored, key.name(), Change::to(key, value))
    }

    /// Reports what a running agent shows, such as its branch or a title that it suggests. The
    /// key's [`Precedence`](chatalog_domain::Precedence) says whether this or a set value wins.
    pub fn observe<T>(self, key: &Key<T>, value: &T) -> Self {
        self.step(Layer::Live, key.name(), Change::to(key, value))
    }

    /// Sets a key by name. The text is validated for a registered key. Under any other name it is
    /// stored unchanged, and lists do not show it.
    ///
    /// Keys that later versions register start with `chatalog.`, so they never collide with a host's.
    pub fn set_text(self, key: &str, text: impl Into<String>) -> Self {
        self.step(Layer::Stored, key, Change::Set(Ok(text.into())))
    }

    /// Removes what was set or observed for a key, so that an imported value shows again.
    pub fn unset(self, key: &str) -> Self {
        self.step(Layer::Stored, key, Change::Unset)
            .step(Layer::Live, key, Change::Unset)
    }

    fn step(mut self, layer: Layer, key: &str, change: Change) -> Self {
        let key = key.to_owned();
        self.steps.push(Step { layer, key, change });
        self
    }

    /// Moves every change to the imported layer.
    #[doc(hidden)]
    pub fn into_imported(mut self) -> Self {
        for step in &mut self.steps {
            step.layer = Layer::Imported;
        }
        self
    }

    pub(super) fn check(&self) -> Result<(), InvalidValue> {
        self.apply(&mut Metadata::default())
    }

    #[doc(hidden)]
    pub fn apply(&self, metadata: &mut Metadata) -> Result<(), InvalidValue> {
        for Step { layer, key, change } in self.steps.clone() {
            match change {
                Change::Set(text) => metadata.set_text(layer, &key, text?)?,
                Change::SetHostValue(json) => metadata.set_host_value(layer, &key, &json?)?,
                Change::Unset => metadata.unset(layer, &key)?,
            }
        }
        Ok(())
    }
}
