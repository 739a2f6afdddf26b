//! The session list: its queries, rows and statuses.

pub(crate) mod filter;
pub(crate) mod query;
pub(crate) mod row;
mod row_json;
pub(crate) mod status;
