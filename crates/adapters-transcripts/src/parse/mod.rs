//! Turning files into JSON records, and recovering what can be recovered from damage.

pub(crate) mod copies;
pub(crate) mod document;
pub(crate) mod lines;
