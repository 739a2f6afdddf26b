//! The catalog's migrations.

use crate::connection::open::Schema;

pub(crate) const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLG"),
    page_size: 4096,
    migrations: &[include_str!("schema.sql"), include_str!("schema_2.sql")],
    oldest_readable: 2,
    oldest_reader: 1,
    oldest_writer: 1,
};
