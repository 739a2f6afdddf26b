//! Suites that cross crates or processes, in one binary so that they link once.

#![cfg(test)]

#[cfg(target_os = "linux")]
mod agents;
mod architecture;
mod backings;
mod command_line;
#[cfg(feature = "legacy")]
mod compatibility;
mod continuing;
mod decoding;
mod effort;
mod embedding;
mod faults;
mod finding;
#[cfg(target_os = "linux")]
mod heavy;
mod hosting;
mod importing;
mod library;
#[cfg(feature = "legacy")]
mod migrating;
#[cfg(target_os = "linux")]
mod opening;
mod organising;
mod reading;
mod recordings;
mod recovery;
mod release;
#[cfg(target_os = "linux")]
mod safety;
mod sandbox;
#[cfg(target_os = "linux")]
mod scheduling;
#[cfg(target_os = "linux")]
mod serving;
mod sharing;
mod streaming;
#[cfg(target_os = "linux")]
mod tools;
mod usage;
mod writing;
