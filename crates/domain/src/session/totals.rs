//! The sums over a session's turns that lists show.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ChatEntry, ChatId, SessionPayload, StoredTurn, Title, Tokens, Usage, limits};

/// The largest integer that every reader of JSON can hold.
const JSON_INTEGER: u64 = (1 << 53) - 1;

/// The sums over some turns, which can be kept up to date as turns come and go.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The number of current turns.
    turns: u32,
    /// Sorted by name. A map would be larger: a session can have thousands of chats, and most have one model.
    models: Vec<ModelTotal>,
}

/// A model's name or `""`, its number of shares, and its tokens. Rewound turns count.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ModelTotal(String, u32, [u64; 4]);

/// The sums over a chat's turns.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatTotals {
    /// The sums over all the chat's turns.
    pub all: Totals,
    /// The sums over the turns that a fork began with, once they have been counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Totals>,
}

/// The totals of each of a session's chats. A chat that no write has counted since version 0.1.0 has none.
pub type SessionTotals = BTreeMap<ChatId, ChatTotals>;

impl Totals {
    /// Counts more turns.
    pub fn add(&mut self, turns: &[StoredTurn]) {
        for stored in turns {
            self.turns += u32::from(stored.position.is_some());
            for (model, tokens) in shares(stored) {
                let at = self.models.partition_point(|it| it.0 < model);
                if self.models.get(at).is_none_or(|it| it.0 != model) {
                    self.models.insert(at, ModelTotal(model, 0, [0; 4]));
                }
                let ModelTotal(_, count, sums) = &mut self.models[at];
                let mut sum = Tokens::new(*sums);
                sum += tokens;
                (*count, *sums) = (*count + 1, sum.counts());
            }
        }
    }

    /// Stops counting a turn.
    pub fn remove(&mut self, stored: &StoredTurn) {
        self.turns = self.turns.saturating_sub(stored.position.is_some().into());
        for (model, tokens) in shares(stored) {
            if let Some(ModelTotal(_, count, sums)) =
                self.models.iter_mut().find(|it| it.0 == model)
            {
                (*count, *sums) = (
                    count.saturating_sub(1),
                    Tokens::new(*sums).saturating_sub(tokens).counts(),
                );
            }
        }
        self.models.retain(|ModelTotal(_, count, _)| *count > 0);
    }

    fn tokens(&self) -> Tokens {
        let mut sum = Tokens::default();
        for ModelTotal(_, _, counts) in &self.models {
            sum += Tokens::new(*counts);
        }
        sum
    }
}

fn shares(stored: &StoredTurn) -> impl Iterator<Item = (String, Tokens)> {
    let shares = stored.turn.usage.iter().flat_map(Usage::shares);
    shares.map(|it| {
        (
            it.model.unwrap_or_default(),
            it.tokens.capped(limits::TURN_TOKENS),
        )
    })
}

impl ChatTotals {
    /// Counts the chat's next turns, which come in order.
    pub fn count(&mut self, chat: &ChatEntry, turns: &[StoredTurn]) {
        for stored in turns {
            self.all.add(std::slice::from_ref(stored));
            if chat
                .inherited_turn
                .as_ref()
                .is_some_and(|id| stored.turn.ids().any(|it| it == id))
            {
                self.inherited = Some(self.all.clone());
            }
        }
    }
}

pub(super) fn project(totals: &SessionTotals, payload: &mut SessionPayload) {
    let Some(default_chat) = totals.get(&ChatId::default_chat()) else {
        return;
    };
    let mut tokens = Tokens::default();
    let mut models = BTreeMap::<&str, u64>::new();
    for ChatTotals { all, inherited } in totals.values() {
        tokens += all
            .tokens()
            .saturating_sub(inherited.as_ref().map(Totals::tokens).unwrap_or_default());
        for ModelTotal(model, _, [_, output, ..]) in &all.models {
            *models.entry(model).or_default() += output;
        }
    }
    let mut models: Vec<_> = models.into_iter().collect();
    models.sort_by_key(|(_, output)| std::cmp::Reverse(*output));
    let names = models
        .into_iter()
        .filter_map(|(name, _)| Title::shortened(name));
    payload.models = names
        .map(|it| it.to_string())
        .take(limits::LISTED_MODELS)
        .collect();
    payload.turn_count = Some(default_chat.all.turns);
    payload.tokens = (tokens != Tokens::default()).then(|| tokens.capped(JSON_INTEGER).counts());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{StorageId, Turn, TurnId};

    fn turn(position: Option<u32>, model: &str, output: u64) -> StoredTurn {
        let mut turn = Turn::exchange(TurnId::new(model), "Hi", "Hello");
        turn.usage = Some(Usage::of_call(
            Tokens::new([0, output, 0, 0]),
            Some(model.into()),
        ));
        StoredTurn {
            position,
            recorded: false,
            turn,
        }
    }

    #[test]
    fn removing_a_turn_undoes_adding_it() {
        let turns = [
            turn(Some(0), "a", 1),
            turn(Some(1), "b", u64::MAX),
            turn(None, "a", 0),
        ];
        let (mut totals, mut first) = (Totals::default(), Totals::default());
        totals.add(&turns);
        first.add(&turns[..1]);
        turns[1..].iter().for_each(|it| totals.remove(it));
        assert_eq!(totals, first);
    }

    #[test]
    fn rewound_turns_count_for_the_tokens_and_inherited_ones_for_nothing() {
        let mut entry = ChatEntry::default_chat(StorageId::new("s"));
        let [mut source, mut fork] = [(); 2].map(|()| ChatTotals::default());
        source.count(&entry, &[turn(Some(0), "a", 1), turn(None, "b", 20)]);
        entry.inherited_turn = Some(TurnId::new("a"));
        fork.count(&entry, &[turn(Some(0), "a", 1), turn(Some(1), "c", 300)]);

        let mut payload = SessionPayload::default();
        project(
            &[
                (ChatId::default_chat(), source),
                ("f".parse().unwrap(), fork),
            ]
            .into(),
            &mut payload,
        );
        assert_eq!(
            (payload.turn_count, payload.tokens),
            (Some(1), Some([0, 321, 0, 0]))
        );
        assert_eq!(payload.models, ["c", "b", "a"]);
    }
}
