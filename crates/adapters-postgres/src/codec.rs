//! Converts domain values to and from column values. `what` names the value in an error message.

use std::io;
use std::str::FromStr;

use chatalog_ports::{StoreError, StoreErrorKind};
use serde::Serialize;
use serde::de::{DeserializeOwned, value};
use sha2::{Digest, Sha256};

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

pub(crate) fn damaged(what: &str) -> StoreError {
    StoreError::new(StoreErrorKind::Damaged, format!("{what} in PostgreSQL"))
}

fn unencodable(cause: impl Into<io::Error>) -> StoreError {
    StoreError::new(StoreErrorKind::Unavailable, "a value for PostgreSQL").because(cause.into())
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(unencodable)
}

pub(crate) fn from_json<T: DeserializeOwned>(what: &str, json: impl AsRef<[u8]>) -> Result<T> {
    serde_json::from_slice(json.as_ref()).map_err(|_| damaged(what))
}

/// The serde name of a unit variant.
pub(crate) fn to_name(variant: &impl Serialize) -> Result<String> {
    Ok(to_json(variant)?.replace('"', ""))
}

pub(crate) fn from_name<T: DeserializeOwned>(what: &str, name: &str) -> Result<T> {
    T::deserialize(value::StrDeserializer::<value::Error>::new(name)).map_err(|_| damaged(what))
}

pub(crate) fn parse<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| damaged("an id"))
}

pub(crate) fn utf8(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| damaged("a text"))
}

/// Makes a Zstandard frame with a checksum.
pub(crate) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1).map_err(unencodable)?;
    compressor.include_checksum(true).map_err(unencodable)?;
    compressor.compress(bytes).map_err(unencodable)
}

pub(crate) fn decompress(what: &str, frame: &[u8]) -> Result<Vec<u8>> {
    zstd::decode_all(frame).map_err(|_| damaged(what))
}

pub(crate) fn to_frame(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(to_json(value)?.as_bytes())
}

pub(crate) fn from_frame<T: DeserializeOwned>(what: &str, frame: &[u8]) -> Result<T> {
    from_json(what, decompress(what, frame)?)
}

/// A key of fixed size for text of any length and content.
pub(crate) fn digest(text: &str) -> Vec<u8> {
    Sha256::digest(text)[..16].to_vec()
}

/// A hash that is the same in every process and version.
pub(crate) fn hash(text: &str) -> i64 {
    let first = Sha256::digest(text).first_chunk().copied();
    i64::from_le_bytes(first.unwrap_or_default())
}

pub(crate) fn random() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    (high ^ low).cast_signed()
}

/// A count or an index as a `bigint`.
pub(crate) fn bigint(number: usize) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub(crate) fn index(number: i64) -> Result<usize> {
    usize::try_from(number).map_err(|_| damaged("a number"))
}

/// The values as a `text[]`.
pub(crate) fn texts<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    values.into_iter().map(|it| it.to_string()).collect()
}
