//! Suites that cross crates or processes, in one binary so that they link once.

#![cfg(test)]

mod architecture;
mod command_line;
mod embedding;
mod importing;
mod recordings;
mod recovery;
mod sandbox;
mod writing;
