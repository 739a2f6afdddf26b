//! The data directory as files: paths, file locks, leases, the deletion ledger, and moving or
//! removing databases.

pub(crate) mod files;
pub(crate) mod layout;
pub(crate) mod leases;
pub(crate) mod ledger;
pub(crate) mod locks;
