//! Reaching the server.

mod client;
mod control;
mod driver;
mod failure;
mod fences;
mod notifications;
mod server;
mod tls;
mod url;

pub(crate) use client::{Connection, Parameters, Statement, get};
pub(crate) use control::Control;
pub(crate) use failure::retry;
pub(crate) use fences::{Fence, Fences};
pub(crate) use server::Server;
