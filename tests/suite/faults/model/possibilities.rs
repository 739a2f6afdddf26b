//! The states that a session can be in, given what its callers were told.

use std::collections::BTreeSet;

use super::reference::{Change, ChatName, State};

/// What the caller of a change was told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Acknowledged,
    /// It is certain to take effect, at the latest with the next reconciliation.
    Promised,
    Refused,
    Unknown,
}

#[derive(Debug, Clone)]
pub(super) struct Event {
    change: Change,
    verdict: Verdict,
    /// Whether it may be in the ledger, where it waits for the next process that looks.
    may_come_late: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Possibility {
    state: State,
    /// What may still take effect, and whether it has to.
    late: Vec<(Change, bool)>,
}

#[derive(Debug, Clone)]
pub(super) struct Possibilities(BTreeSet<Possibility>);

impl Event {
    /// A change, after the parts of it that can take effect alone. These are all the exceptions to
    /// "wholly there or wholly absent".
    pub(super) fn of(change: Change, verdict: Verdict) -> Vec<Self> {
        use Change::{Admit, Delete, ImportChat, RemoveChat, Restore};
        let parts = match &change {
            Change::Create(_) => vec![Admit],
            Change::Append(chat, _) if *chat != ChatName::Default => vec![Change::MarkRead(false)],
            Change::Import(transcript) => vec![
                ImportChat(ChatName::Subagent, transcript.subagent_turns.clone()),
                ImportChat(ChatName::Default, transcript.turns.clone()),
            ],
            _ => Vec::new(),
        };
        let is_open = matches!(verdict, Verdict::Promised | Verdict::Unknown);
        let event = |(change, verdict)| Self {
            may_come_late: is_open && matches!(change, Admit | Delete | RemoveChat(_) | Restore),
            change,
            verdict,
        };
        let parts = parts.into_iter().map(|it| (it, Verdict::Unknown));
        parts.chain([(change, verdict)]).map(event).collect()
    }
}

impl Possibilities {
    pub(super) fn states(&self) -> impl Iterator<Item = &State> {
        self.0.iter().map(|it| &it.state)
    }

    /// After two callers' events, in any order that keeps each caller's own. If no order explains
    /// their verdicts, nothing is possible.
    pub(super) fn after(&self, one: &[Event], other: &[Event]) -> Self {
        if one.is_empty() && other.is_empty() {
            return self.clone();
        }
        let mut all = BTreeSet::new();
        for (mover, waiter) in [(one, other), (other, one)] {
            if let Some((event, rest)) = mover.split_first() {
                all.extend(self.after_one(event).after(rest, waiter).0);
            }
        }
        Self(all)
    }

    pub(super) fn has_late_changes(&self) -> bool {
        self.0.iter().any(|it| !it.late.is_empty())
    }

    pub(super) fn retain(&mut self, was_seen: impl Fn(&State) -> bool) {
        self.0.retain(|it| was_seen(&it.state));
    }

    /// After a reconciliation, what has not taken effect never will.
    pub(super) fn settle(&mut self) {
        let settled = |state: &State| Possibility {
            state: state.clone(),
            late: Vec::new(),
        };
        (self.0).retain(|it| it.late.iter().all(|(_, is_due)| !is_due));
        self.0 = self.states().map(settled).collect();
    }

    fn after_one(&self, event: &Event) -> Self {
        let Event {
            change, verdict, ..
        } = event;
        let mut next = Vec::new();
        for Possibility { state, late } in &self.0 {
            let changed = state.after(change).filter(|_| *verdict != Verdict::Refused);
            let may_stay = match verdict {
                Verdict::Acknowledged => false,
                Verdict::Promised => changed.is_some(),
                Verdict::Refused => state.may_refuse(change),
                Verdict::Unknown => true,
            };
            // A write that succeeds has looked into the ledger, so no earlier deletion can take it.
            let is_write = matches!(
                change,
                Change::Rename(_) | Change::Append(..) | Change::AddChat(_)
            );
            let is_overtaken = |(late, _): &(Change, bool)| {
                is_write && *verdict == Verdict::Acknowledged && *late == Change::Delete
            };
            if let Some(state) = changed.filter(|_| !late.iter().any(|it| is_overtaken(it) && it.1))
            {
                let late = late
                    .iter()
                    .filter(|it| !is_overtaken(it))
                    .cloned()
                    .collect();
                next.push(Possibility { state, late });
            }
            if may_stay {
                let (state, mut late) = (state.clone(), late.clone());
                let is_due = *verdict == Verdict::Promised;
                late.extend(event.may_come_late.then(|| (change.clone(), is_due)));
                next.push(Possibility { state, late });
            }
        }
        Self::with_late_changes(next)
    }

    fn with_late_changes(mut open: Vec<Possibility>) -> Self {
        let mut all = BTreeSet::new();
        while let Some(possibility) = open.pop() {
            if !all.insert(possibility.clone()) {
                continue;
            }
            for at in 0..possibility.late.len() {
                let mut late = possibility.late.clone();
                let (now, (change, _)) = (&possibility.state, late.remove(at));
                let state = now.after(&change).unwrap_or_else(|| now.clone());
                open.push(Possibility { state, late });
            }
        }
        Self(all)
    }
}

impl Default for Possibilities {
    fn default() -> Self {
        Self([Possibility::default()].into())
    }
}
