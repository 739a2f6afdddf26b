//! The ports to other programs' history.

pub mod legacy;
pub(crate) mod originals;
pub(crate) mod transcripts;
