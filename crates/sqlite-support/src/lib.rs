//! What Chatalog's adapters share for working with SQLite databases and their files.

pub mod codec;
mod failure;
pub mod foreign;
pub mod platform;
pub mod sql;

pub use failure::{Failure, Result, blocking};
