//! The migrations of the session and chat databases.

use crate::connection::open::Schema;

pub(super) const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLC"),
    // Each table and index takes at least one page, and there are thousands of small files.
    page_size: 1024,
    migrations: &[include_str!("schema.sql")],
    oldest_reader: 1,
    oldest_writer: 1,
};
