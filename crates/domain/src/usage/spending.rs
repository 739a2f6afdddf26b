//! The tokens of each turn, in the form that the index sums up.

use sha2::{Digest, Sha256};

use crate::chat::usage::UsageShare;
use crate::provider::ProviderDescriptor;
use crate::{ChatRecord, SessionUri, StoredTurn, Timestamp, Tokens, Usage, limits};

/// A shorter id, such as a turn's number, can occur in unrelated conversations.
const UNIQUE_ID_BYTES: usize = 20;

/// One share of a turn's usage: the tokens of one model within a quarter of an hour.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spending {
    /// The turn's position, or `None` for a rewound turn.
    pub position: Option<u32>,
    /// Every copy of the turn has the same key for this share, and only the earliest counts.
    pub key: i64,
    /// The quarter of an hour in which the calls were made.
    pub quarter: Timestamp,
    /// The model, or `""` if it is unknown.
    pub model: String,
    /// The tokens.
    pub tokens: Tokens,
}

/// One model's tokens in a session or in a quarter of an hour.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UsageSum {
    /// The session, if the sum is of one.
    pub session: Option<SessionUri>,
    /// The name of that session's main folder.
    pub project: Option<String>,
    /// The quarter, if the sum is of one.
    pub quarter: Option<Timestamp>,
    /// The model, or `""` if it is unknown.
    pub model: String,
    /// The tokens.
    pub tokens: Tokens,
}

impl Spending {
    /// What these turns of a chat spent.
    pub fn of(chat: &ChatRecord, turns: &[StoredTurn]) -> Vec<Self> {
        let mut all = Vec::new();
        for stored in turns {
            let start = stored.turn.started_at.unwrap_or(chat.modified_at);
            for (index, share) in stored.turn.usage.iter().flat_map(Usage::shares).enumerate() {
                if share.tokens != Tokens::default() {
                    all.push(Self {
                        position: stored.position,
                        key: key(&chat.session, stored, index, &share),
                        quarter: share.at.unwrap_or(start).quarter(),
                        model: share.model.unwrap_or_default(),
                        tokens: share.tokens.capped(limits::TURN_TOKENS),
                    });
                }
            }
        }
        all
    }
}

fn key(session: &SessionUri, stored: &StoredTurn, index: usize, share: &UsageShare) -> i64 {
    let turn = &stored.turn;
    let provider = session.provider().as_str();
    // A reader gives a copy the id of its original as an alias.
    let id = turn
        .aliases
        .first()
        .filter(|_| !stored.recorded)
        .unwrap_or(&turn.id)
        .as_str();
    let keeps_ids = ProviderDescriptor::of(session.provider()).is_none_or(|it| it.forks_keep_ids);
    let identity = match turn.started_at {
        Some(start) if !keeps_ids => format!("{} {}", start.as_millis(), turn.message.text),
        _ if id.len() >= UNIQUE_ID_BYTES => id.to_owned(),
        _ => format!("{session} {id}"),
    };
    let digest = Sha256::digest(format!(
        "{provider} {index} {:?} {identity}",
        share.tokens.counts()
    ));
    i64::from_le_bytes(std::array::from_fn(|at| digest[at]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ChatEntry, StorageId, Turn, TurnId};

    fn key_of(session: &str, id: &str, start: i64) -> i64 {
        let entry = ChatEntry::default_chat(StorageId::new("s"));
        let chat = ChatRecord::new(session.parse().unwrap(), entry, Timestamp::default());
        let mut turn = Turn::exchange(TurnId::new(id), "Hi", "Hello");
        turn.started_at = Some(Timestamp::from_millis(start));
        turn.usage = Some(Usage::of_call(Tokens::new([1, 2, 0, 0]), None));
        Spending::of(
            &chat,
            &[StoredTurn {
                position: Some(0),
                recorded: false,
                turn,
            }],
        )[0]
        .key
    }

    #[test]
    fn a_copy_is_known_by_a_unique_id_or_where_forks_change_ids_by_its_time() {
        let [one, other] = ["1", "2"].map(|it| it.repeat(UNIQUE_ID_BYTES));
        assert_eq!(key_of("codex:/a", &one, 1), key_of("codex:/b", &one, 2));
        assert_ne!(key_of("codex:/a", &one, 1), key_of("codex:/b", &other, 1));
        assert_ne!(key_of("codex:/a", "t1", 1), key_of("codex:/b", "t1", 1));
        assert_eq!(
            key_of("opencode:/a", &one, 1),
            key_of("opencode:/b", &other, 1)
        );
        assert_ne!(
            key_of("opencode:/a", &one, 1),
            key_of("opencode:/b", &other, 2)
        );
    }
}
