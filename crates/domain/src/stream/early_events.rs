//! A buffer for events that arrive before their subagent has started.

use std::collections::BTreeMap;

use super::{AgentEvent, Update};
use crate::{NativeId, Timestamp};

const MAX_EVENTS: usize = 1000;
const TIMEOUT_MS: i64 = 30_000;

/// Buffers the events of unknown agents, with a timeout and a size limit.
#[derive(Debug, Default)]
pub(super) struct EarlyEvents(BTreeMap<NativeId, Waiting>);

#[derive(Debug)]
struct Waiting {
    deadline: Timestamp,
    events: Vec<AgentEvent>,
}

impl EarlyEvents {
    /// Buffers an event. Returns a `Discarded` update for each agent if the buffer overflows.
    pub(super) fn hold(
        &mut self,
        agent: NativeId,
        event: AgentEvent,
        now: Timestamp,
    ) -> Vec<Update> {
        let waiting = self.0.entry(agent).or_insert_with(|| Waiting {
            deadline: Timestamp::from_millis(now.as_millis() + TIMEOUT_MS),
            events: Vec::new(),
        });
        waiting.events.push(event);
        let held: usize = self.0.values().map(|it| it.events.len()).sum();
        self.discard(|_| held > MAX_EVENTS)
    }

    pub(super) fn release(&mut self, agent: &NativeId) -> Vec<AgentEvent> {
        self.0.remove(agent).map_or_else(Vec::new, |it| it.events)
    }

    /// Drops the events of each agent whose deadline satisfies `is_over`.
    pub(super) fn discard(&mut self, is_over: impl Fn(Timestamp) -> bool) -> Vec<Update> {
        let over = self.0.extract_if(.., |_, it| is_over(it.deadline));
        let report = |(agent, waiting): (_, Waiting)| Update::Discarded {
            agent,
            events: waiting.events.len(),
        };
        over.map(report).collect()
    }
}
