//! The catalog's migrations.

use crate::connection::open::Schema;

pub(crate) const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLG"),
    page_size: 4096,
    migrations: &[include_str!("schema.sql"), include_str!("schema_2.sql")],
    oldest_readable: 2,
    // Version 1 could use the tables. But its searches would keep replacing the index with one that
    // lacks every migrated chat, and would find nothing without saying why.
    oldest_reader: 2,
    oldest_writer: 2,
};
