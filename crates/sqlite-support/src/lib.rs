//! What Chatalog's adapters share for working with SQLite databases and their files.

pub mod codec;
mod failure;
pub mod foreign;
pub mod platform;
pub mod sql;
mod task;

pub use failure::{Failure, Result, blocking};
pub use task::run_blocking;
