//! The ports to other programs' history.

pub(crate) mod entries;
pub mod legacy;
pub(crate) mod originals;
pub(crate) mod transcripts;
