//! Chatalog on a real PostgreSQL server. `.ci/postgres` starts one, and runs these tests.

#![cfg(test)]

mod commands;
mod contract;
#[path = "../suite/effort.rs"]
mod effort;
mod library;
mod machine;
mod model;
mod outages;
mod queues;
#[expect(dead_code, reason = "the main suite uses the rest")]
#[path = "../suite/sandbox.rs"]
mod sandbox;
mod server;
