//! The migrations of the session and chat databases.

use crate::connection::open::Schema;

pub(super) const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLC"),
    // Each table and index takes at least one page, and there are thousands of small files.
    page_size: 1024,
    migrations: &[include_str!("schema.sql"), include_str!("schema_2.sql")],
    // Reading thousands of old files must not write to them.
    oldest_readable: 1,
    oldest_reader: 2,
    oldest_writer: 2,
};
