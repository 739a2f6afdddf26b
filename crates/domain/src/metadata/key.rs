//! The descriptor of a metadata key.

use std::marker::PhantomData;

use serde::Serialize;

use crate::{ChatRecord, InvalidValue, Precedence, SessionPayload, ensure, limits};

/// The descriptor of a metadata key. [`keys::ALL`](super::keys::ALL) lists all descriptors.
#[derive(Debug, Serialize)]
pub struct SessionMetadataKey {
    pub(super) name: &'static str,
    #[serde(serialize_with = "trimmed")]
    pub(super) summary: &'static str,
    pub(super) example: &'static str,
    #[serde(rename = "wins")]
    pub(super) precedence: Precedence,
    #[serde(skip)]
    pub(super) decode_into: fn(&str, &mut SessionPayload) -> Result<(), InvalidValue>,
    #[serde(skip)]
    pub(super) recover: fn(&SessionPayload) -> Option<String>,
    #[serde(skip)]
    pub(super) rules: Rules,
}

/// The rules that only some keys have.
#[derive(Debug)]
pub(super) struct Rules {
    /// The key that this key annotates. The two share a layer, and are removed together.
    pub(super) describes: Option<&'static str>,
    /// Whether the payload has a value computed from the session's chats. Such a value wins over
    /// the imported and migrated layers.
    pub(super) is_recorded: fn(&SessionPayload) -> bool,
    /// Stores the value in a chat's record, when a session becomes a chat of another session.
    pub(super) set_on_chat: Option<SetOnChat>,
}

type SetOnChat = fn(&mut ChatRecord, &str) -> Result<(), InvalidValue>;

impl Rules {
    pub(super) const NONE: Self = Self {
        describes: None,
        is_recorded: |_| false,
        set_on_chat: None,
    };
}

fn trimmed<S: serde::Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text.trim())
}

impl SessionMetadataKey {
    /// The name under which values are stored.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What the key means.
    pub fn summary(&self) -> &'static str {
        self.summary.trim()
    }

    /// A valid value, as text.
    pub fn example(&self) -> &'static str {
        self.example
    }

    /// Whether the stored or the live value wins.
    pub fn precedence(&self) -> Precedence {
        self.precedence
    }

    /// Checks that `text` is a valid value for this key.
    pub fn check(&self, text: &str) -> Result<(), InvalidValue> {
        self.apply(text, &mut SessionPayload::default())
    }

    /// The function that stores this key's value in a chat's record, if the record has such a
    /// field.
    #[doc(hidden)]
    pub fn set_on_chat(&self) -> Option<SetOnChat> {
        self.rules.set_on_chat
    }

    pub(super) fn apply(
        &self,
        text: &str,
        payload: &mut SessionPayload,
    ) -> Result<(), InvalidValue> {
        check_size(text)?;
        (self.decode_into)(text, payload)
    }
}

pub(super) fn check_size(text: &str) -> Result<(), InvalidValue> {
    let fits = text.len() <= limits::METADATA_VALUE_BYTES;
    ensure(fits, "a metadata value has at most 1 MiB")
}

/// A metadata key whose values have the type `T`.
#[derive(Debug)]
pub struct Key<T> {
    pub(super) descriptor: SessionMetadataKey,
    pub(super) value: PhantomData<fn(T) -> T>,
}

impl<T> Key<T> {
    /// The name under which values are stored.
    pub const fn name(&self) -> &'static str {
        self.descriptor.name
    }

    /// The key's entry in the registry.
    pub const fn descriptor(&self) -> &SessionMetadataKey {
        &self.descriptor
    }
}
