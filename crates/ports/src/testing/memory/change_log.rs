//! The change log.

use async_trait::async_trait;

use super::state::{Shared, State};
use crate::{ChangeLog, ChangePosition, RowChange, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

#[async_trait]
impl ChangeLog for Shared {
    async fn latest(&self) -> Result<ChangePosition> {
        Ok(self.lock().latest())
    }

    async fn since(
        &self,
        from: &ChangePosition,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
        Ok(self.lock().changes_after(from, from.sequence, usize::MAX))
    }

    async fn written(
        &self,
        from: &ChangePosition,
        limit: usize,
    ) -> Result<Option<(Vec<RowChange>, ChangePosition)>> {
        Ok(self.lock().changes_after(from, 0, limit))
    }
}

impl State {
    fn latest(&self) -> ChangePosition {
        ChangePosition {
            catalog: "memory".to_owned(),
            sequence: self.changes.last().map_or(0, |it| it.written),
        }
    }

    /// The sessions that were written after `from`, and whose rows changed after `shown_after`.
    fn changes_after(
        &self,
        from: &ChangePosition,
        shown_after: i64,
        limit: usize,
    ) -> Option<(Vec<RowChange>, ChangePosition)> {
        let mut end = self.latest();
        if end.catalog != from.catalog || end.sequence < from.sequence {
            return None;
        }
        let later = self.changes.iter();
        let later = later.filter(|it| it.written > from.sequence && it.shown > shown_after);
        let later: Vec<_> = later.take(limit).collect();
        if let Some(last) = later.last().filter(|_| later.len() == limit) {
            end.sequence = last.written;
        }
        let changes = later.iter().map(|it| match self.entry(&it.session) {
            None => RowChange::Removed(it.session.clone()),
            Some(entry) if it.added > from.sequence => RowChange::Added(entry),
            Some(entry) => RowChange::Changed(entry),
        });
        Some((changes.collect(), end))
    }
}
