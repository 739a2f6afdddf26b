//! The list of sessions, and its selection.

use super::keys::Step;
use crate::messages::{Entry, Listing, Scope};

/// How many sessions are asked for at first. A search makes snippets for each, so this is small.
const FIRST_LIMIT: usize = 32;

#[derive(Default)]
pub(crate) struct Sessions {
    pub(crate) entries: Vec<Entry>,
    pub(crate) selected: usize,
    /// The index of the first visible entry.
    pub(crate) offset: usize,
    /// Why there are no entries.
    pub(crate) failure: Option<String>,
    height: usize,
    request: Listing,
    /// The request that the entries answer.
    answered: Option<Listing>,
}

impl Sessions {
    pub(crate) fn request(&self) -> &Listing {
        &self.request
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.request.scope
    }

    pub(crate) fn current(&self) -> Option<&Entry> {
        self.entries.get(self.selected)
    }

    /// Whether the entries are still those of an earlier search.
    pub(crate) fn is_stale(&self) -> bool {
        (self.answered.as_ref()).is_none_or(|it| it.scope != self.request.scope)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.answered.as_ref() != Some(&self.request)
    }

    pub(crate) fn has_more(&self) -> bool {
        (self.answered.as_ref()).is_some_and(|it| self.entries.len() >= it.limit)
    }

    pub(super) fn change_scope(&mut self, change: impl FnOnce(&mut Scope)) {
        let before = self.request.scope.clone();
        change(&mut self.request.scope);
        if self.request.scope != before || self.answered.is_none() {
            self.request.limit = FIRST_LIMIT.max(self.height + 1);
        }
    }

    pub(super) fn refresh(&mut self) {
        self.request.revision += 1;
    }

    /// Takes a reply, unless it answers an earlier search. A refresh keeps the selected session
    /// selected, except that with `keep_top` the first row stays selected.
    pub(super) fn receive(
        &mut self,
        request: Listing,
        entries: Result<Vec<Entry>, String>,
        keep_top: bool,
    ) {
        if request.scope != self.request.scope {
            return;
        }
        if self.is_stale() {
            self.entries.clear();
            self.selected = 0;
        }
        let followed = self.current().filter(|_| self.selected > 0 || !keep_top);
        let followed = followed.map(|it| it.row.session.clone());
        self.failure = entries.as_ref().err().cloned();
        self.entries = entries.unwrap_or_default();
        self.answered = Some(request);
        let moved = (self.entries.iter()).position(|it| Some(&it.row.session) == followed.as_ref());
        self.select(moved.unwrap_or(self.selected));
    }

    pub(super) fn step(&mut self, step: Step) {
        self.select(step.apply(self.selected, self.height));
    }

    /// Sets how many entries fit in the pane.
    pub(crate) fn resize(&mut self, height: usize) {
        self.height = height.max(1);
        self.select(self.selected);
    }

    fn select(&mut self, index: usize) {
        let length = self.entries.len();
        self.selected = index.min(length.saturating_sub(1));
        self.offset = (self.offset.min(self.selected))
            .min(length.saturating_sub(self.height))
            .max((self.selected + 1).saturating_sub(self.height.max(1)));
        // Ask for more before the selection reaches the end.
        if self.has_more() && !self.is_stale() && self.selected + self.height >= length {
            self.request.limit = self.request.limit.max(2 * length);
        }
    }
}
