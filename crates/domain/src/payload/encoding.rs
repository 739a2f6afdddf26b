//! The payload as stored: versioned canonical JSON (RFC 8785) and its SHA-256.

use std::fmt::Write as _;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use validator::Validate;

use super::SessionPayload;
use crate::{InvalidValue, limits};

/// Why a payload cannot be stored or used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PayloadError {
    /// The payload was written by a build with a different payload version.
    #[error("the list payload has version {0}")]
    Outdated(u64),
    /// The payload exceeds [`limits::PAYLOAD_BYTES`].
    #[error("the list payload is over 4 MiB")]
    TooLarge,
    /// The payload is malformed, or a field is out of bounds.
    #[error("the list payload is invalid: {0}")]
    Invalid(InvalidValue),
}

impl From<serde_json::Error> for PayloadError {
    // Report only the position, because the parser's message can quote a title.
    fn from(error: serde_json::Error) -> Self {
        let column = error.column();
        Self::Invalid(InvalidValue::new(format!("malformed at byte {column}")))
    }
}

/// The SHA-256 of an encoded payload, in lowercase hexadecimal.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PayloadHash(String);

impl PayloadHash {
    /// The hash of an encoded payload.
    pub fn of(text: &str) -> Self {
        let mut hex = String::with_capacity(64);
        for byte in Sha256::digest(text) {
            let _infallible = write!(hex, "{byte:02x}");
        }
        Self(hex)
    }

    /// Wraps a hash loaded from storage, without verifying it.
    pub fn stored(hex: &str) -> Self {
        Self(hex.to_owned())
    }

    /// The hash as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A validated payload with its encoding and hash. Stores accept only sealed payloads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SealedPayload {
    data: SessionPayload,
    text: String,
    hash: PayloadHash,
}

impl SealedPayload {
    /// The fields.
    pub fn data(&self) -> &SessionPayload {
        &self.data
    }

    /// The canonical JSON.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The hash of the canonical JSON.
    pub fn hash(&self) -> &PayloadHash {
        &self.hash
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Versioned<T> {
    data: T,
    payload_version: u64,
}

impl SessionPayload {
    /// Increase this when a field changes its meaning, but not for a new optional field. Also raise
    /// the catalog's oldest allowed writer, or two versions will keep rewriting each other's rows.
    pub const VERSION: u8 = 1;

    /// Validates and encodes the payload.
    pub fn seal(self) -> Result<SealedPayload, PayloadError> {
        self.check()?;
        let text = serde_json_canonicalizer::to_string(&Versioned {
            data: &self,
            payload_version: Self::VERSION.into(),
        })?;
        check_size(&text)?;
        Ok(SealedPayload {
            hash: PayloadHash::of(&text),
            data: self,
            text,
        })
    }

    /// Decodes and validates a stored payload. Unknown members are dropped.
    pub fn decode(text: &str) -> Result<Self, PayloadError> {
        check_size(text)?;
        match serde_json::from_str::<Versioned<Self>>(text) {
            Ok(stored) => {
                check_version(stored.payload_version)?;
                stored.data.check()?;

                Ok(stored.data)
            }
            Err(error) => {
                // Check the version first: another version's data may have a different shape.
                let any: Versioned<Option<serde::de::IgnoredAny>> = serde_json::from_str(text)?;
                check_version(any.payload_version)?;
                Err(error.into())
            }
        }
    }

    fn check(&self) -> Result<(), PayloadError> {
        self.validate()
            .map_err(|errors| PayloadError::Invalid(InvalidValue::out_of_bounds(&errors)))
    }
}

fn check_size(text: &str) -> Result<(), PayloadError> {
    let fits = text.len() <= limits::PAYLOAD_BYTES;
    fits.then_some(()).ok_or(PayloadError::TooLarge)
}

fn check_version(version: u64) -> Result<(), PayloadError> {
    let current = version == u64::from(SessionPayload::VERSION);
    current.then_some(()).ok_or(PayloadError::Outdated(version))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{FolderUri, Title};

    const TEXT: &str = r#"{"data":{"activity":"idle","archived":false,"read":true,"title":"Fix café \"menu\"","titleSource":"auto","workingDirectories":["file:///work/app"]},"payloadVersion":1}"#;

    fn payload() -> SessionPayload {
        SessionPayload {
            title: Title::shortened("Fix café \"menu\""),
            read: true,
            working_directories: vec![FolderUri::parse("/work/app").unwrap()],
            ..SessionPayload::default()
        }
    }

    fn decode_with(field: &str, value: Value) -> Result<SessionPayload, PayloadError> {
        let mut stored: Value = serde_json::from_str(TEXT).unwrap();
        stored["data"][field] = value;
        SessionPayload::decode(&stored.to_string())
    }

    #[test]
    fn the_encoding_and_its_hash_are_fixed_to_the_byte() {
        let sealed = payload().seal().unwrap();
        assert_eq!(sealed.text(), TEXT);
        assert_eq!(
            sealed.hash().as_str(),
            "bd7a9b27fd6bb4266d19de9742a92071d09404fdb7ca87cd5180e32eccfb9985"
        );
        assert_eq!(SessionPayload::decode(TEXT), Ok(payload()));
    }

    #[test]
    fn unknown_members_are_dropped() {
        assert_eq!(decode_with("future", json!({"a": 1})), Ok(payload()));
        let nested = decode_with("git", json!({"future": 1})).unwrap();
        assert_eq!(nested.git, Some(crate::GitState::default()));
        assert_eq!(nested.differences(&payload()), ["git"]);
        let outermost = TEXT.replacen('{', r#"{"future":1,"#, 1);
        assert_eq!(SessionPayload::decode(&outermost), Ok(payload()));
    }

    #[test]
    fn wrong_types_and_values_out_of_bounds_are_invalid() {
        let folders: Vec<_> = (0..1001).map(|n| format!("file:///{n}")).collect();
        for (field, value) in [
            ("read", json!(null)),
            ("read", json!("yes")),
            ("title", json!("t".repeat(1025))),
            ("workingDirectories", json!(["not a uri"])),
            ("workingDirectories", json!(["file:///a", "file:///a"])),
            ("workingDirectories", json!(folders)),
            ("git", json!({"branch": ""})),
            (
                "folderPicker",
                json!({"hidden": false, "primary": "file:///a"}),
            ),
            ("sourceControl", json!({"outcome": "merge"})),
            ("project", json!({"uri": "file:///a"})),
            (
                "artifacts",
                json!(vec![json!({"id": "a", "type": "file", "label": "A"}); 2]),
            ),
            ("github", json!({"pullRequestUrls": ["17"]})),
            (
                "chats",
                json!(vec![
                    json!({"id": "c", "kind": "peer", "activity": "idle"});
                    1002
                ]),
            ),
        ] {
            let decoded = decode_with(field, value);
            assert!(matches!(decoded, Err(PayloadError::Invalid(_))), "{field}");
        }
    }

    #[test]
    fn another_version_is_outdated_whatever_its_data() {
        for text in [
            &TEXT.replace(":1}", ":2}"),
            r#"{"data":7,"payloadVersion":2}"#,
            r#"{"payloadVersion":2}"#,
        ] {
            assert_eq!(SessionPayload::decode(text), Err(PayloadError::Outdated(2)));
        }
    }

    #[test]
    fn an_oversized_payload_is_neither_read_nor_written() {
        let text = " ".repeat(limits::PAYLOAD_BYTES) + TEXT;
        assert_eq!(SessionPayload::decode(&text), Err(PayloadError::TooLarge));

        let folder = |n| FolderUri::parse(&format!("odd:/{n:04}{}", "\"".repeat(4000))).unwrap();
        let mut payload = payload();
        payload.working_directories = (0..1000).map(folder).collect();
        assert_eq!(payload.seal(), Err(PayloadError::TooLarge));
    }
}
