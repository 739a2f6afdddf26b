//! A hash that is the same in every process.

use std::hash::{Hash, Hasher};

use twox_hash::XxHash64;

/// The result may differ between builds. That is harmless: the files are only read again.
pub(crate) fn digest(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = XxHash64::default();
    value.hash(&mut hasher);
    hasher.finish()
}
