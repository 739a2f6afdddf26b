//! The catalog: the list of sessions, and what is stored with it.

mod backings;
mod change_log;
mod entries;
pub(crate) mod filters;
mod import_cache;
mod ledger;
mod maintenance;
mod membership;
mod pages;
mod quotas;
mod sessions;
mod tombstones;
