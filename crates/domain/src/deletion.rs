//! The deletion ledger: deleted sessions and chats, and excluded sessions.

use serde::{Deserialize, Serialize};

use crate::{Backing, ChatId, Generation, SessionUri, StorageId, Timestamp};

/// One entry of the deletion ledger. Replaying all entries in order is idempotent, and rebuilds the
/// catalog's tombstones and exclusions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "camelCase")]
pub enum LedgerEntry {
    /// A session was deleted with all its chats.
    DeleteSession {
        /// The session.
        session: SessionUri,
        /// The deleted generation. A later session with the same URI is not affected.
        generation: Option<Generation>,
        /// The resources deleted with the session.
        #[serde(flatten)]
        remains: DeletedResources,
    },
    /// A peer or subagent chat was deleted.
    DeleteChat {
        /// The chat's session.
        session: SessionUri,
        /// The chat.
        chat: ChatId,
        /// The resources deleted with the chat.
        #[serde(flatten)]
        remains: DeletedResources,
    },
    /// The tombstones of a session and of its chats were removed.
    Restore {
        /// The session.
        session: SessionUri,
        /// When the session was restored.
        at: Timestamp,
    },
    /// A session was hidden.
    Exclude(Exclusion),
    /// An exclusion was removed.
    Include {
        /// The session.
        session: SessionUri,
        /// When the exclusion was removed.
        at: Timestamp,
    },
}

/// The databases and conversations that a deletion covers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeletedResources {
    /// When the deletion was requested.
    pub at: Timestamp,
    /// The databases to remove.
    pub databases: Vec<StorageId>,
    /// The conversations that must not be imported again.
    pub backings: Vec<Backing>,
}

/// A session that is hidden from the list and skipped by imports. Its data is kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exclusion {
    /// The session.
    pub session: SessionUri,
    /// Why the session is excluded.
    pub reason: String,
    /// When the session was excluded.
    pub at: Timestamp,
    /// The cause, or `None` if a host requested the exclusion.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<ExclusionSource>,
}

/// Why Chatalog itself excluded a session. Code must match on this, not on the reason's text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum ExclusionSource {
    /// The session was deleted in VS Code.
    DeletedInProfile {
        /// The profile's folder.
        profile: String,
    },
    /// In VS Code, the session's conversation is the backing of a chat.
    BackingInProfile {
        /// The profile's folder.
        profile: String,
    },
}

impl Exclusion {
    #[doc(hidden)]
    pub fn new(session: SessionUri, reason: String, at: Timestamp) -> Self {
        Self {
            session,
            reason,
            at,
            source: None,
        }
    }
}

impl ExclusionSource {
    /// The exclusion of a session for this cause.
    pub fn exclude(self, session: SessionUri, at: Timestamp) -> Exclusion {
        let reason = match &self {
            Self::DeletedInProfile { profile } => format!("it was deleted in VS Code ({profile})"),
            Self::BackingInProfile { profile } => {
                format!("it is behind a chat in VS Code ({profile})")
            }
        };
        Exclusion {
            source: Some(self),
            ..Exclusion::new(session, reason, at)
        }
    }
}

impl LedgerEntry {
    /// The entry that makes a chat's tombstone again. That of a default chat is its session's.
    pub fn of_tombstone(session: SessionUri, chat: ChatId, remains: DeletedResources) -> Self {
        if chat.is_default() {
            Self::DeleteSession {
                session,
                generation: None,
                remains,
            }
        } else {
            Self::DeleteChat {
                session,
                chat,
                remains,
            }
        }
    }

    /// The session that the entry is about.
    pub fn session(&self) -> &SessionUri {
        match self {
            Self::DeleteSession { session, .. }
            | Self::DeleteChat { session, .. }
            | Self::Restore { session, .. }
            | Self::Exclude(Exclusion { session, .. })
            | Self::Include { session, .. } => session,
        }
    }

    fn at(&self) -> Timestamp {
        match self {
            Self::DeleteSession { remains, .. } | Self::DeleteChat { remains, .. } => remains.at,
            Self::Restore { at, .. }
            | Self::Exclude(Exclusion { at, .. })
            | Self::Include { at, .. } => *at,
        }
    }

    /// The entries of `current`, a catalog's tombstones and exclusions, that replaying `ledger`
    /// would not recreate.
    pub fn unrecorded(current: Vec<Self>, ledger: &[Self]) -> Vec<Self> {
        let mut by_session = std::collections::HashMap::<_, Vec<_>>::new();
        for entry in ledger {
            by_session.entry(entry.session()).or_default().push(entry);
        }
        let is_unrecorded = |wanted: &Self| {
            let mut latest_first = by_session.get(wanted.session()).into_iter().flatten().rev();
            latest_first.find_map(|entry| wanted.is_decided_by(entry)) != Some(true)
        };
        current.into_iter().filter(is_unrecorded).collect()
    }

    /// Entries that undo the tombstones and exclusions that `ledger` has but `current` lacks. The
    /// real time is unknown, so each gets the earliest possible: that of the entry it undoes.
    pub fn lifted(current: &[Self], ledger: &[Self]) -> Vec<Self> {
        let in_force = |(at, entry): &(usize, &Self)| {
            let mut later = ledger[at + 1..]
                .iter()
                .filter(|it| it.session() == entry.session());
            !later.any(|it| entry.is_decided_by(it) == Some(false))
        };
        let in_force = ledger.iter().enumerate().filter(in_force);
        let undone = Self::unrecorded(in_force.map(|(_, it)| it.clone()).collect(), current);
        undone.iter().filter_map(|it| it.lift(it.at())).collect()
    }

    /// The entry that undoes this tombstone or exclusion.
    pub fn lift(&self, at: Timestamp) -> Option<Self> {
        let session = self.session().clone();
        match self {
            Self::DeleteSession { .. } | Self::DeleteChat { .. } => {
                Some(Self::Restore { session, at })
            }
            Self::Exclude(_) => Some(Self::Include { session, at }),
            Self::Restore { .. } | Self::Include { .. } => None,
        }
    }

    /// `Some(true)` if `entry` sets this tombstone or exclusion, `Some(false)` if `entry` undoes
    /// it, and `None` if the two are unrelated.
    fn is_decided_by(&self, entry: &Self) -> Option<bool> {
        match (self, entry) {
            (Self::DeleteSession { .. }, Self::DeleteSession { .. })
            | (Self::Exclude(_), Self::Exclude(_)) => Some(true),
            (Self::DeleteChat { chat, .. }, Self::DeleteChat { chat: other, .. }) => {
                (chat == other).then_some(true)
            }
            (Self::DeleteSession { .. } | Self::DeleteChat { .. }, Self::Restore { .. })
            | (Self::Exclude(_), Self::Include { .. }) => Some(false),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delete(uri: &str) -> LedgerEntry {
        LedgerEntry::DeleteSession {
            session: uri.parse().unwrap(),
            generation: Some(Generation::new("g")),
            remains: DeletedResources::default(),
        }
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let json = r#"{"op":"deleteSession","session":"a:/b","generation":"g","at":"1970-01-01T00:00:00.000Z","databases":[],"backings":[]}"#;
        assert_eq!(serde_json::to_string(&delete("a:/b")).unwrap(), json);
        assert_eq!(
            serde_json::from_str::<LedgerEntry>(json).unwrap(),
            delete("a:/b")
        );
    }

    #[test]
    fn the_stored_form_of_a_source_is_fixed() {
        let source = ExclusionSource::DeletedInProfile {
            profile: "/p".into(),
        };
        let json = r#"{"kind":"deletedInProfile","profile":"/p"}"#;
        assert_eq!(serde_json::to_string(&source).unwrap(), json);
    }

    #[test]
    fn a_tombstone_is_recorded_only_if_not_undone_later() {
        let session = "a:/lifted".parse().unwrap();
        let at = Timestamp::default();
        let ledger = [
            delete("a:/kept"),
            delete("a:/lifted"),
            LedgerEntry::Restore { session, at },
        ];
        let current = ["a:/kept", "a:/lifted", "a:/absent"].map(delete);
        assert_eq!(
            LedgerEntry::unrecorded(current.to_vec(), &ledger),
            current[1..]
        );
        let session = "a:/kept".parse().unwrap();
        assert_eq!(
            LedgerEntry::lifted(&[], &ledger),
            [LedgerEntry::Restore { session, at }]
        );
        assert_eq!(LedgerEntry::lifted(&current, &ledger), []);
    }
}
