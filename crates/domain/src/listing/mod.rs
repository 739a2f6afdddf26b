//! The session list: its queries, rows and statuses.

pub(crate) mod query;
pub(crate) mod row;
pub(crate) mod status;
