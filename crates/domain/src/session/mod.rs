//! A session's identity, and what its own database holds.

pub(crate) mod chat_list;
pub(crate) mod totals;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    ChatEntry, ChatKind, ChatList, ChatRecord, ChatSummary, Generation, Metadata, PayloadHash,
    RejectedValue, Revision, SealedPayload, SessionPayload, SessionTotals, SessionUri, Timestamp,
};

/// How a session was added to the catalog.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Registration {
    /// A host created the session.
    Explicit,
    /// A host reopened the session.
    Restore,
    /// An import found the session.
    Discovery,
}

/// The fields of a session for which the catalog is authoritative.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The session's URI, which includes the provider.
    pub session: SessionUri,
    /// When the session began.
    pub started_at: Timestamp,
    /// The time of the last conversation activity. It decreases only to correct a wrong clock.
    pub modified_at: Timestamp,
    /// Whether another program created the session.
    pub external: bool,
    /// How the session was added to the catalog.
    pub registration: Registration,
}

impl Envelope {
    /// Notes activity at `time`. A plausible time is never given up for one after `latest_plausible`.
    pub fn note_activity(&mut self, time: Timestamp, latest_plausible: Timestamp) {
        if time <= latest_plausible || self.modified_at > latest_plausible {
            self.modified_at = self.modified_at.max(time);
        }
    }

    /// Replaces a modification time that came from a wrong clock.
    pub fn correct_times(&mut self, modified_at: Timestamp) {
        self.modified_at = modified_at;
        self.started_at = self.started_at.min(modified_at);
    }

    /// Registers a known session again. The start time and an explicit registration are kept.
    pub fn register_again(&mut self, registration: Registration, modified_at: Option<Timestamp>) {
        if self.registration != Registration::Explicit {
            self.registration = registration;
            self.external = registration == Registration::Discovery;
        }
        self.modified_at = self.modified_at.max(modified_at.unwrap_or_default());
    }
}

/// The outbox of a session's database: the last payload written for the catalog.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// Distinguishes this session from an earlier, deleted session with the same URI.
    pub generation: Generation,
    /// The payload's revision within that generation.
    pub revision: Revision,
    /// The payload's hash.
    pub hash: PayloadHash,
    /// The payload, until the catalog is known to have it.
    pub pending: Option<String>,
    /// The dirty epoch of the write, if this payload may mark the row as clean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<i64>,
}

impl Receipt {
    /// A receipt for a payload that the catalog has.
    pub fn acknowledged(generation: Generation, revision: Revision, of: &SealedPayload) -> Self {
        Self {
            generation,
            revision,
            hash: of.hash().clone(),
            pending: None,
            epoch: None,
        }
    }

    /// A receipt for a payload that the catalog does not have yet.
    pub fn pending(generation: Generation, revision: Revision, of: &SealedPayload) -> Self {
        Self {
            pending: Some(of.text().to_owned()),
            ..Self::acknowledged(generation, revision, of)
        }
    }
}

/// The contents of a session's database apart from turns: enough to recreate its catalog rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionRecord {
    /// A copy of the catalog's envelope.
    pub envelope: Envelope,
    /// The metadata, for which this database is authoritative.
    pub metadata: Metadata,
    /// The default chat, which lives in this database.
    pub default_chat: ChatRecord,
    /// A copy of the catalog's list of the other chats.
    pub chats: ChatList,
    /// Cached summaries of the peers, so that a write need not open every peer's database.
    pub peers: Vec<ChatSummary>,
    /// Cached summaries of the subagents that are running or have edited files, sorted by id.
    pub subagents: Vec<ChatSummary>,
    /// Cached totals of all the chats.
    pub totals: SessionTotals,
    /// How many writes may have changed a chat other than the default one.
    pub other_writes: u32,
}

impl SessionRecord {
    /// A session that has only its default chat.
    pub fn new(envelope: Envelope, metadata: Metadata, default_chat: ChatRecord) -> Self {
        Self {
            envelope,
            metadata,
            default_chat,
            chats: ChatList::default(),
            peers: Vec::new(),
            subagents: Vec::new(),
            totals: SessionTotals::new(),
            other_writes: 0,
        }
    }

    /// Updates the record with the new state of one of the session's chats.
    pub fn note_chat(&mut self, chat: &ChatRecord, latest_plausible: Timestamp) {
        self.envelope
            .note_activity(chat.modified_at, latest_plausible);
        match chat.entry.kind {
            ChatKind::Default => self.default_chat.clone_from(chat),
            ChatKind::Peer => match self.peers.iter_mut().find(|it| it.id == chat.entry.id) {
                Some(known) => *known = ChatSummary::of(chat),
                None => self.peers.push(ChatSummary::of(chat)),
            },
            ChatKind::Subagent => {
                self.subagents.retain(|it| it.id != chat.entry.id);
                if chat.activity.is_running() || chat.changes.is_some() {
                    let id = &chat.entry.id;
                    let at = self.subagents.partition_point(|it| it.id < *id);
                    let summary = ChatSummary {
                        title: None,
                        ..ChatSummary::of(chat)
                    };
                    self.subagents.insert(at, summary);
                }
            }
            ChatKind::Hidden => {}
        }
    }

    /// Replaces the list of chats with the catalog's list, and reorders the peers' summaries to
    /// match.
    pub fn note_membership(&mut self, chats: ChatList) {
        let mut known: HashMap<_, _> = self.peers.drain(..).map(|it| (it.id.clone(), it)).collect();
        let summary = |peer: &ChatEntry| {
            let summary = known.remove(&peer.id);
            summary.unwrap_or_else(|| ChatSummary::blank(peer))
        };
        self.peers = chats.peers().map(summary).collect();
        let ids: HashSet<_> = chats.entries.iter().map(|it| &it.id).collect();
        self.subagents.retain(|it| ids.contains(&it.id));
        self.totals
            .retain(|id, _| id.is_default() || ids.contains(id));
        self.chats = chats;
    }

    /// Computes the session's list payload. Also returns the invalid values that were left out.
    pub fn project(&self) -> (SessionPayload, Vec<RejectedValue>) {
        let mut payload =
            SessionPayload::of_chats(&self.default_chat, &self.peers, &self.subagents);
        totals::project(&self.totals, &mut payload);
        payload.other_writes = self.other_writes;
        let rejected = self.metadata.project(&mut payload);
        payload.omit_implied_chat();
        (payload, rejected)
    }
}

#[cfg(test)]
mod tests {
    use super::Registration::{Discovery, Explicit, Restore};
    use super::*;
    use crate::{Activity, Changes, Layer, StorageId, Title, TitleSource, keys};

    fn latest() -> Timestamp {
        Timestamp::from_millis(100)
    }

    fn envelope(registration: Registration) -> Envelope {
        Envelope {
            session: "a:/b".parse().unwrap(),
            started_at: Timestamp::from_millis(1),
            modified_at: Timestamp::from_millis(5),
            external: registration == Discovery,
            registration,
        }
    }

    fn chat(id: &str, kind: ChatKind) -> ChatRecord {
        let entry = ChatEntry::new(id.parse().unwrap(), kind, StorageId::new(id));
        let mut chat = ChatRecord::new("a:/b".parse().unwrap(), entry, Timestamp::default());
        chat.title = Title::shortened(&id.repeat(300));
        chat
    }

    fn record() -> SessionRecord {
        SessionRecord::new(
            envelope(Explicit),
            Metadata::default(),
            chat("default", ChatKind::Default),
        )
    }

    #[test]
    fn registering_again_never_weakens_an_explicit_session_or_moves_time_back() {
        for (first, then, expected) in [
            (Explicit, Discovery, Explicit),
            (Explicit, Restore, Explicit),
            (Discovery, Restore, Restore),
            (Discovery, Explicit, Explicit),
        ] {
            let mut known = envelope(first);
            known.register_again(then, Some(Timestamp::from_millis(2)));
            assert_eq!(known, envelope(expected));
        }
        let mut known = envelope(Explicit);
        known.register_again(Explicit, Some(Timestamp::from_millis(9)));
        assert_eq!(
            (known.started_at.as_millis(), known.modified_at.as_millis()),
            (1, 9)
        );
    }

    #[test]
    fn a_wrong_clock_advances_only_a_session_without_a_plausible_time() {
        for (own, time, expected) in [(5, 9, 9), (5, 2, 5), (5, 200, 5), (150, 200, 200)] {
            let mut envelope = envelope(Explicit);
            envelope.modified_at = Timestamp::from_millis(own);
            envelope.note_activity(Timestamp::from_millis(time), latest());
            assert_eq!(envelope.modified_at.as_millis(), expected);
        }
    }

    #[test]
    fn status_time_and_changes_are_aggregated_and_summaries_follow_the_list() {
        let mut record = record();
        let mut list = ChatList::default();
        let [mut a, mut b, gone] = ["a", "b", "gone"].map(|id| chat(id, ChatKind::Peer));
        let mut subagent = chat("s", ChatKind::Subagent);
        (a.activity, a.changes) = (Activity::Error, Some(Changes::new(1, 2, 3)));
        b.changes = Some(Changes::new(1, 1, 1));
        subagent.modified_at = Timestamp::from_millis(9);
        for chat in [&a, &b, &gone, &subagent] {
            record.note_chat(chat, latest());
        }
        list.entries = vec![b.entry, a.entry, subagent.entry];
        record.note_membership(list);
        (record
            .metadata
            .set(Layer::Imported, &keys::CHANGES, &Changes::new(9, 9, 9)))
        .unwrap();

        let (payload, _) = record.project();
        let ids: Vec<_> = payload.chats.iter().map(|chat| chat.id.as_str()).collect();
        assert_eq!(ids, ["default", "b", "a"]);
        assert_eq!(
            (payload.activity, payload.changes),
            (Activity::Error, Some(Changes::new(2, 3, 4)))
        );
        assert_eq!(record.envelope.modified_at.as_millis(), 9);
        let title = payload.chats[1].title.as_ref().unwrap();
        assert_eq!(title.as_str().chars().count(), 200);
    }

    #[test]
    fn a_subagent_counts_for_the_status_while_it_runs_and_for_the_totals_while_it_exists() {
        let mut record = record();
        let mut subagent = chat("s", ChatKind::Subagent);
        subagent.changes = Some(Changes::new(1, 2, 3));
        for (activity, listed) in [
            (Activity::InProgress, Activity::InProgress),
            (Activity::InputNeeded, Activity::InputNeeded),
            (Activity::Error, Activity::Idle),
        ] {
            subagent.activity = activity;
            record.note_chat(&subagent, latest());
            let (mut payload, _) = record.project();
            assert_eq!(
                (payload.activity, payload.changes),
                (listed, subagent.changes)
            );
            let running = activity.is_running().then(|| subagent.entry.id.clone());
            assert_eq!(payload.running_chats(), Vec::from_iter(running));
            payload.set_activity(&subagent.entry.id, Activity::Error);
            assert_eq!(payload.activity, Activity::Idle);
        }
        record.note_membership(ChatList::default());
        assert_eq!(record.project().0.changes, None);
    }

    #[test]
    fn an_explicit_title_beats_the_default_chats() {
        let mut record = record();
        assert_eq!(record.project().0.title, record.default_chat.title);
        let title: Title = "Mine".parse().unwrap();
        record
            .metadata
            .set(Layer::Stored, &keys::TITLE, &title)
            .unwrap();
        let (payload, _) = record.project();
        assert_eq!(
            (payload.title, payload.title_source),
            (Some(title), TitleSource::User)
        );
    }

    #[test]
    fn a_lone_chat_is_implied_unless_its_title_is_its_own() {
        let mut only = chat("default", ChatKind::Default);
        (only.title, only.activity) = (Title::shortened("First words"), Activity::InProgress);
        let title = only.title.clone();
        let mut record = SessionRecord::new(envelope(Explicit), Metadata::default(), only);
        for listed in [0, 1] {
            let (mut payload, _) = record.project();
            assert_eq!(payload.chats.len(), listed);
            assert_eq!(
                payload.chat_title(&crate::ChatId::default_chat()),
                title.as_ref()
            );
            assert_eq!(payload.running_chats(), [crate::ChatId::default_chat()]);
            payload.set_activity(&crate::ChatId::default_chat(), Activity::Error);
            assert_eq!(payload.activity, Activity::Error);

            let renamed = Title::shortened("Renamed").unwrap();
            (record.metadata.set(Layer::Stored, &keys::TITLE, &renamed)).unwrap();
        }
    }
}
