//! Chats that are running.

mod leases;
