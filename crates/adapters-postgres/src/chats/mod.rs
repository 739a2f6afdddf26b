//! The databases of sessions and chats.

mod edit;
mod items;
mod maintenance;
mod parts;
mod records;
mod sessions;
mod staging;
mod store;
mod turns;

pub(crate) use maintenance::DatabaseMaintenance;
