//! The turns of a chat. Rewinds make them a tree: the path from the root to the current turn is the
//! chat, and the other turns are rewound.

use std::collections::{HashMap, HashSet};
use std::iter;

use chatalog_domain::{History, Spilled, Timestamp, Turn, TurnId, TurnState};

use crate::spill::Spill;

#[derive(Default)]
pub(super) struct TurnTree {
    pub(super) nodes: Vec<Node>,
    pub(super) current: Option<usize>,
    kept: HashSet<usize>,
    /// How often each turn id has been used, to make duplicates unique.
    turn_ids: HashMap<TurnId, u32>,
    spill: Spill,
    /// The nodes whose content has changed since it was last offered to the spill.
    changed: Vec<usize>,
}

pub(super) struct Node {
    /// Only an outline while the content is spilled. [`TurnTree::content`] gives the whole turn.
    pub(super) turn: Turn,
    /// Where the content is, and its number of parts.
    spilled: Option<(Spilled, usize)>,
    pub(super) parent: Option<usize>,
    /// Whether a later message took over while the agent was working. The turn then counts as
    /// complete without an end marker.
    pub(super) was_steered: bool,
    /// Whether another turn started after this turn's last output, even if that turn was later
    /// rewound.
    pub(super) was_superseded: bool,
    /// Whether the turn starts with notices that were buffered before it began.
    pub(super) starts_with_notices: bool,
}

impl Node {
    pub(super) fn parts(&self) -> u32 {
        let parts = self
            .spilled
            .map_or(self.turn.response_parts.len(), |it| it.1);
        parts.try_into().unwrap_or(u32::MAX)
    }
}

impl TurnTree {
    pub(super) fn new(spill: Spill) -> Self {
        Self {
            spill,
            ..Self::default()
        }
    }

    /// Adds a turn after the current one, and makes it current. Returns its index.
    pub(super) fn push(&mut self, turn: Turn, starts_with_notices: bool) -> usize {
        self.spill_changed();
        if let Some(current) = self.current {
            self.nodes[current].was_superseded = true;
        }
        let at = self.nodes.len();
        self.nodes.push(Node {
            turn,
            spilled: None,
            parent: self.current.replace(at),
            was_steered: false,
            was_superseded: false,
            starts_with_notices,
        });
        self.changed.push(at);
        at
    }

    pub(super) fn current_node(&mut self) -> Option<&mut Node> {
        self.current.map(|at| &mut self.nodes[at])
    }

    /// A turn with its content.
    pub(super) fn content(&mut self, at: usize) -> &mut Turn {
        let node = &mut self.nodes[at];
        if let Some((place, _)) = node.spilled.take() {
            self.spill.restore(&mut node.turn, place);
            self.changed.push(at);
        }
        &mut node.turn
    }

    /// The current turn and its ancestors, latest first.
    pub(super) fn path(&self) -> impl Iterator<Item = usize> {
        iter::successors(self.current, |at| self.nodes[*at].parent)
    }

    /// Keeps a turn and its ancestors in the chat, whichever branch is current at the end.
    pub(super) fn keep(&mut self, turn: Option<usize>) {
        (self.kept).extend(iter::successors(turn, |at| self.nodes[*at].parent));
    }

    /// A turn without an id is named after its time, which, unlike its index, is unaffected by a
    /// lost line.
    pub(super) fn unique_id(&mut self, id: Option<String>, at: Option<Timestamp>) -> TurnId {
        let unnamed = || TurnId::provisional(at.map_or(0, Timestamp::as_millis));
        let mut id = id.map_or_else(unnamed, TurnId::new);
        while let Some(uses) = self.turn_ids.get_mut(&id) {
            *uses += 1;
            id = TurnId::new(format!("{id}.{uses}"));
        }
        self.turn_ids.insert(id.clone(), 1);
        id
    }

    /// Adds the turns to `history`. Unless `spills_last`, the latest turn stays in memory.
    pub(super) fn finish(mut self, history: &mut History, spills_last: bool) {
        self.keep(self.current);
        if spills_last {
            self.spill_changed();
        }
        for (at, mut node) in self.nodes.into_iter().enumerate() {
            if node.was_steered && node.turn.state == TurnState::InProgress {
                node.turn.state = TurnState::Complete;
            }
            if node.was_superseded || node.turn.state != TurnState::InProgress {
                node.turn.close();
            }
            history
                .spilled
                .extend(node.spilled.map(|it| (node.turn.id.clone(), it.0)));
            if self.kept.contains(&at) {
                history.turns.push(node.turn);
            } else {
                history.rewound.push(node.turn);
            }
        }
    }

    fn spill_changed(&mut self) {
        for at in self.changed.drain(..) {
            let node = &mut self.nodes[at];
            let parts = node.turn.response_parts.len();
            node.spilled = self.spill.offer_turn(&mut node.turn).map(|it| (it, parts));
        }
    }
}
