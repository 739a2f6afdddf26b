//! Migrating a profile that the real program wrote.
