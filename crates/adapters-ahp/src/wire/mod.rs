//! The protocol's shapes. Stored turns and their actions have those shapes already.

pub(crate) mod actions;
pub(crate) mod rpc;
pub(crate) mod state;
