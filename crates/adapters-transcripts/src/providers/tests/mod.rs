//! Tests that cover several providers.

mod agents;
mod growing;
mod importer;
mod locating;
