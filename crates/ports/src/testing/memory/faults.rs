//! Making a memory store fail.

use crate::{StoreError, StoreErrorKind};

/// A kind of call to a store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// Reading a session's or a chat's database. Most writes do that too.
    Read,
    /// Storing a change or a deletion. Nothing is stored if this fails.
    Write,
    /// Reading a page of the list, or searching.
    List,
    /// Updating a session's row after a change, which then has the outcome `ListBehind`.
    UpdateList,
}

/// The faults to come, each with the number of calls that it still fails.
#[derive(Default)]
pub(super) struct Faults(pub(super) Vec<(Operation, StoreErrorKind, usize)>);

impl Faults {
    pub(super) fn check(&mut self, operation: Operation) -> Result<(), StoreError> {
        let due = self
            .0
            .iter_mut()
            .find(|(of, _, left)| *of == operation && *left > 0);
        let Some((_, kind, left)) = due else {
            return Ok(());
        };
        *left -= 1;
        Err(StoreError::new(*kind, "the memory store"))
    }
}
