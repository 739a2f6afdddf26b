//! Reaching the server.

mod client;
mod driver;
mod failure;
mod fences;
mod notices;
mod server;
mod tls;
mod url;

pub(crate) use client::{Connection, Parameters, Statement, get};
pub(crate) use failure::retry;
pub(crate) use fences::{Control, Fence, Fences};
pub(crate) use server::Server;
