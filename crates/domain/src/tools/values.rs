//! Parsing individual argument values.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::{
    Cursor, FolderUri, InvalidCursor, InvalidId, InvalidTimestamp, ProviderId, SessionLink,
    SessionUri, StatusName, Tag, Timestamp, Title,
};

/// A value that is given as a string.
#[derive(Debug)]
pub struct Parsed<T>(pub T);

/// Parses a value from the string that a model passes.
#[doc(hidden)]
pub trait FromText: Sized {
    /// Parses the value. The error says what is wrong.
    fn from_text(text: &str) -> Result<Self, impl Display>;
}

impl<'de, T: FromText> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        T::from_text(&text).map(Self).map_err(D::Error::custom)
    }
}

impl<T> JsonSchema for Parsed<T> {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string"})
    }
}

macro_rules! from_text {
    ($($type:ty => $parse:expr),+ $(,)?) => {$(
        impl FromText for $type {
            fn from_text(text: &str) -> Result<Self, impl Display> {
                $parse(text)
            }
        }
    )+};
}

from_text! {
    Cursor => Cursor::from_str,
    FolderUri => FolderUri::parse,
    ProviderId => ProviderId::from_name,
    SessionLink => parse_reference,
    SessionReference => SessionReference::new,
    Since => Since::new,
    StatusName => StatusName::from_str,
    String => not_blank,
    Tag => Tag::from_str,
    Timestamp => date_or_time,
    Title => Title::from_str,
    u16 => |text: &str| text.parse::<u16>().map_err(|_| InvalidCursor),
}

/// A well-formed link or URI, or else the start or end of a session's id.
#[derive(Debug)]
pub struct SessionReference(pub String);

impl SessionReference {
    fn new(text: &str) -> Result<Self, InvalidId> {
        if text.contains(":/") {
            parse_reference(text)?;
        }
        Ok(Self(text.to_owned()))
    }
}

/// A time, or an age such as `7d`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Since {
    At(Timestamp),
    MinutesAgo(i64),
}

impl Since {
    fn new(text: &str) -> Result<Self, &'static str> {
        let units = [("m", 1), ("h", 60), ("d", 24 * 60), ("w", 7 * 24 * 60)];
        let age = units.into_iter().find_map(|(unit, minutes)| {
            let count: u16 = text.strip_suffix(unit)?.parse().ok()?;
            Some(Self::MinutesAgo(i64::from(count) * minutes))
        });
        (age.or_else(|| date_or_time(text).ok().map(Self::At)))
            .ok_or("it is an ISO 8601 date or time, or an age such as 30m, 12h, 7d or 2w")
    }

    pub(super) fn resolve(self, now: Timestamp) -> Timestamp {
        match self {
            Self::At(time) => time,
            Self::MinutesAgo(minutes) => Timestamp::from_millis(now.as_millis() - minutes * 60_000),
        }
    }
}

/// Parses a link or a session's URI.
fn parse_reference(text: &str) -> Result<SessionLink, InvalidId> {
    if text.contains("://") {
        return text.parse();
    }
    Ok(text.parse::<SessionUri>()?.link())
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    let words = (!text.trim().is_empty()).then(|| text.to_owned());
    words.ok_or("it cannot be blank")
}

fn date_or_time(text: &str) -> Result<Timestamp, InvalidTimestamp> {
    (text.parse())
        .or_else(|_| format!("{text}Z").parse())
        .or_else(|_| format!("{text}T00:00Z").parse())
}

/// A count of at least 1. Fractions are rounded down.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(extend("type" = "integer", "minimum" = 1))]
pub(super) struct Count(pub(super) u32);

impl TryFrom<f64> for Count {
    type Error = &'static str;

    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "it is positive, and a huge number saturates"
    )]
    fn try_from(number: f64) -> Result<Self, Self::Error> {
        let count = (number >= 1.0).then_some(Self(number as u32));
        count.ok_or("it must be 1 or more")
    }
}
