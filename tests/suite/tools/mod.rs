//! The session tools through the real program: over MCP with the protocol's own client, and with
//! `chatalog tool`.

mod caller;
mod client;
mod command;
mod reading;
mod server;
mod setup;
mod upkeep;

use serde_json::Value;

use crate::sandbox::items;

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    (items(rows)
        .iter()
        .map(|row| row[field].as_str().unwrap_or_default()))
    .collect()
}
