//! The descriptor of a metadata key.

use serde::Serialize;

use crate::{ChatRecord, HostValues, InvalidValue, Precedence, SessionPayload, ensure, limits};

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

/// A metadata key whose values have the type `T`: one of [`keys`](super::keys), or a
/// [host's own](Self::host).
#[derive(Debug)]
pub struct Key<T> {
    pub(super) descriptor: &'static SessionMetadataKey,
    /// The name of a host's own key, whose value is a member of the descriptor's value.
    pub(super) member: Option<&'static str>,
    pub(super) encode: fn(&T) -> Result<String, InvalidValue>,
    pub(super) decode: fn(&str) -> Result<T, InvalidValue>,
}

impl<T> Key<T> {
    /// The name under which values are stored.
    pub const fn name(&self) -> &'static str {
        match self.member {
            Some(name) => name,
            None => self.descriptor.name,
        }
    }

    /// The key's entry in the registry.
    pub const fn descriptor(&self) -> &SessionMetadataKey {
        self.descriptor
    }

    /// Whether this is a host's own key.
    #[doc(hidden)]
    pub fn is_host_key(&self) -> bool {
        self.member.is_some()
    }

    /// A value as the text that is stored.
    #[doc(hidden)]
    pub fn encode(&self, value: &T) -> Result<String, InvalidValue> {
        (self.encode)(value)
    }

    /// The value of a host's key among `values`. It fails if the value has another type.
    pub(crate) fn among(&self, values: &HostValues) -> Result<Option<T>, InvalidValue> {
        let value = self.member.and_then(|name| values.get(name));
        value.map(|it| (self.decode)(&it.to_string())).transpose()
    }
}
