//! The ports that a storage back end implements.

pub(crate) mod catalog;
pub(crate) mod change_log;
pub(crate) mod chat_store;
pub(crate) mod deletion;
pub(crate) mod error;
pub(crate) mod import_cache;
pub(crate) mod leases;
pub(crate) mod maintenance;
pub(crate) mod membership;
pub(crate) mod quotas;
pub(crate) mod search;
pub(crate) mod session_store;
pub(crate) mod shared;
pub(crate) mod staging;

use std::sync::Arc;

/// Everything that a storage back end provides. It must pass the contract suite in `contract`.
#[derive(Clone)]
#[expect(missing_docs, reason = "each field is documented by its type")]
pub struct Storage {
    pub catalog: Arc<dyn catalog::Catalog>,
    pub membership: Arc<dyn membership::Membership>,
    pub tombstones: Arc<dyn deletion::Tombstones>,
    pub changes: Arc<dyn change_log::ChangeLog>,
    pub ledger: Arc<dyn deletion::DeletionLedger>,
    pub sessions: Arc<dyn session_store::SessionStore>,
    pub chats: Arc<dyn chat_store::ChatStore>,
    pub leases: Arc<dyn leases::Leases>,
    pub quotas: Arc<dyn quotas::Quotas>,
    pub staging: Arc<dyn staging::Staging>,
    pub import_cache: Arc<dyn import_cache::ImportCache>,
    pub search: Arc<dyn search::SearchIndex>,
    pub shared: Option<Arc<dyn shared::SharedStorage>>,
    pub maintenance: Option<maintenance::Maintenance>,
}
