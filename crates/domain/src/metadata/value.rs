//! The text encoding of metadata values.

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use validator::Validate;

use crate::ids::folder::check_working_directories;
use crate::payload::check_artifacts;
use crate::{
    Artifact, Changes, CreatedBy, FolderPicker, FolderUri, GitHubState, GitState, HostValues,
    InvalidValue, MultiRoot, Project, SessionLink, SessionUri, SourceControl, Tag, Title,
    TitleSource, ensure, limits,
};

/// The type of a registered key's values. Only Chatalog implements it.
pub trait MetadataValue: Sized + sealed::Sealed {
    /// Encodes the value for storage.
    #[doc(hidden)]
    fn encode(&self) -> Result<String, InvalidValue>;

    /// Parses and validates a value that was stored or typed by a person.
    #[doc(hidden)]
    fn decode(text: &str) -> Result<Self, InvalidValue>;
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for bool {}
    impl Sealed for crate::HostValues {}
    impl Sealed for u32 {}
    impl Sealed for std::collections::BTreeSet<crate::Tag> {}
    impl Sealed for crate::SessionLink {}
    impl Sealed for Vec<crate::SessionUri> {}
    impl Sealed for crate::Title {}
    impl Sealed for crate::TitleSource {}
    impl Sealed for Vec<crate::FolderUri> {}
    impl Sealed for Vec<crate::Artifact> {}
}

impl MetadataValue for bool {
    fn encode(&self) -> Result<String, InvalidValue> {
        Ok(self.to_string())
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        text.parse()
            .map_err(|_| InvalidValue::new("a flag is `true` or `false`"))
    }
}

impl MetadataValue for u32 {
    fn encode(&self) -> Result<String, InvalidValue> {
        Ok(self.to_string())
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        text.parse()
            .map_err(|_| InvalidValue::new("a count is a whole number, 0 or more"))
    }
}

impl MetadataValue for Title {
    fn encode(&self) -> Result<String, InvalidValue> {
        Ok(self.to_string())
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        text.to_owned().try_into()
    }
}

impl MetadataValue for TitleSource {
    fn encode(&self) -> Result<String, InvalidValue> {
        Ok(to_json(self)?.trim_matches('"').to_owned())
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        let source: Result<_, serde::de::value::Error> =
            serde::Deserialize::deserialize(text.into_deserializer());
        source.map_err(|_| InvalidValue::new("a title's source is `user`, `agent` or `auto`"))
    }
}

impl MetadataValue for Vec<FolderUri> {
    fn encode(&self) -> Result<String, InvalidValue> {
        to_json(self)
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        let folders: Self = if text.trim_start().starts_with('[') {
            from_json(text)?
        } else {
            // One folder, as a person would type it.
            vec![FolderUri::parse(text)?]
        };
        check_working_directories(&folders).map_err(|error| InvalidValue::new(error.code))?;
        Ok(folders)
    }
}

impl MetadataValue for Vec<Artifact> {
    fn encode(&self) -> Result<String, InvalidValue> {
        to_json(self)
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        let artifacts: Self = from_json(text)?;
        check_artifacts(&artifacts).map_err(|error| InvalidValue::new(error.code))?;
        Ok(artifacts)
    }
}

impl MetadataValue for BTreeSet<Tag> {
    fn encode(&self) -> Result<String, InvalidValue> {
        to_json(self)
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        let tags: Self = from_json(text)?;
        ensure(tags.len() <= limits::TAGS, "a session has at most 64 tags")?;
        Ok(tags)
    }
}

impl MetadataValue for SessionLink {
    fn encode(&self) -> Result<String, InvalidValue> {
        Ok(self.to_string())
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        text.parse().map_err(InvalidValue::of)
    }
}

impl MetadataValue for Vec<SessionUri> {
    fn encode(&self) -> Result<String, InvalidValue> {
        to_json(self)
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        let sessions: Self = from_json(text)?;
        ensure(
            sessions.len() <= limits::HANDOFFS,
            "a session links to at most 100 others",
        )?;
        Ok(sessions)
    }
}

impl MetadataValue for HostValues {
    fn encode(&self) -> Result<String, InvalidValue> {
        to_json(self)
    }

    fn decode(text: &str) -> Result<Self, InvalidValue> {
        from_json::<Self>(text)?.checked()
    }
}

impl HostValues {
    /// Decodes a stored value. An invalid one counts as empty, and the projection reports it.
    pub(super) fn of_text(text: Option<&str>) -> Self {
        text.and_then(|it| Self::decode(it).ok())
            .unwrap_or_default()
    }
}

/// Implements [`MetadataValue`] for structs as JSON, with validation on decoding.
macro_rules! validated_json {
    ($($type:ty),+) => {$(
        impl sealed::Sealed for $type {}

        impl MetadataValue for $type {
            fn encode(&self) -> Result<String, InvalidValue> {
                to_json(self)
            }

            fn decode(text: &str) -> Result<Self, InvalidValue> {
                let value: Self = from_json(text)?;
                value.validate().map_err(|errors| InvalidValue::out_of_bounds(&errors))?;
                Ok(value)
            }
        }
    )+};
}

validated_json!(
    Changes,
    CreatedBy,
    FolderPicker,
    GitHubState,
    GitState,
    MultiRoot,
    Project,
    SourceControl
);

pub(super) fn to_json<T: Serialize>(value: &T) -> Result<String, InvalidValue> {
    serde_json::to_string(value).map_err(InvalidValue::of)
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, InvalidValue> {
    // The parser's message can quote the value, so only "missing field" errors are passed on.
    serde_json::from_str(text).map_err(|error| {
        let fault = match error.is_data() {
            true if error.to_string().starts_with("missing field") => {
                return InvalidValue::of(error);
            }
            true => "a part of the JSON has a wrong type or value",
            false => "the JSON is malformed",
        };
        let (line, column) = (error.line(), error.column());
        InvalidValue::new(format!("{fault} at line {line} column {column}"))
    })
}

#[cfg(test)]
mod tests {
    use crate::keys;

    #[test]
    fn no_error_quotes_the_value() {
        for key in keys::ALL {
            let wrong = [
                "s3cret",
                r#""s3cret""#,
                r#"{"outcome":"s3cret","ahead":"s3cret"}"#,
            ];
            for error in wrong.iter().filter_map(|text| key.check(text).err()) {
                assert!(!error.to_string().contains("s3cret"), "{error}");
            }
        }
        let missing = keys::PROJECT.descriptor().check("{}").unwrap_err();
        assert!(missing.to_string().starts_with("missing field `uri`"));
    }
}
