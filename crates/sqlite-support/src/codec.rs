//! Converts domain values to and from column text. `what` names the value in an error message.

use std::io;
use std::str::FromStr;

use serde::Serialize;
use serde::de::{DeserializeOwned, value};

use crate::failure::{Failure, Result};

/// Encodes a value as JSON.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(io::Error::other)?)
}

/// Decodes a value from JSON.
pub fn from_json<T: DeserializeOwned>(what: &'static str, json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| Failure::Undecodable(what))
}

/// The serde name of a unit variant, without quotes.
pub fn to_name(variant: &impl Serialize) -> Result<String> {
    Ok(to_json(variant)?.trim_matches('"').to_owned())
}

/// The inverse of [`to_name`].
pub fn from_name<T: DeserializeOwned>(what: &'static str, name: &str) -> Result<T> {
    let name = value::StrDeserializer::<value::Error>::new(name);
    T::deserialize(name).map_err(|_| Failure::Undecodable(what))
}

/// Decodes a value with `FromStr`.
pub fn parse<T: FromStr>(what: &'static str, text: &str) -> Result<T> {
    text.parse().map_err(|_| Failure::Undecodable(what))
}

/// Borrows a text column.
pub fn text<'a>(row: &'a rusqlite::Row<'_>, column: usize) -> Result<&'a str> {
    let value = row.get_ref(column)?.as_str();
    value.map_err(|_| Failure::Undecodable("a column"))
}
