//! The compatibility matrix.
