//! What differs between systems.

/// The parameter of an SQLite URI that opens a database without taking locks.
pub(crate) const WITHOUT_LOCKS: &str = if cfg!(windows) {
    "vfs=win32-none"
} else {
    "vfs=unix-none"
};
