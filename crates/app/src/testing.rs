//! Constructors for a host's tests, of values that only Chatalog makes otherwise.

use chatalog_domain::{
    Chat, ChatEntry, ChatId, ChatKind, ChatRecord, Envelope, Registration, RowHealth, SessionLink,
    SessionPayload, SessionRow, SessionUri, StorageId, Timestamp, Turn,
};

use crate::Conversation;

/// The row of an idle, read session without metadata. Set its fields to what a test needs.
pub fn row(session: SessionUri) -> SessionRow {
    let envelope = Envelope {
        session,
        started_at: Timestamp::default(),
        modified_at: Timestamp::default(),
        external: false,
        registration: Registration::Explicit,
    };
    let payload = SessionPayload {
        read: true,
        ..SessionPayload::default()
    };
    SessionRow::new(envelope, payload, RowHealth::Current)
}

/// The linked chat with these turns. If the last has not ended, it is the active turn.
pub fn chat(link: &SessionLink, turns: Vec<Turn>) -> Chat {
    let id = link.chat().cloned().unwrap_or_else(ChatId::default_chat);
    let kind = match &id {
        id if id.is_default() => ChatKind::Default,
        id if id.is_subagent() => ChatKind::Subagent,
        _ => ChatKind::Peer,
    };
    let entry = ChatEntry::new(id, kind, StorageId::new(""));
    let mut record = ChatRecord::new(link.session().clone(), entry, Timestamp::default());
    for turn in &turns {
        record.note_turn(turn, Timestamp::default());
    }
    Chat::at(record.modified_at, record, turns)
}

/// A session with these chats.
pub fn conversation(session: SessionRow, chats: Vec<Chat>) -> Conversation {
    Conversation {
        chats,
        ..Conversation::new(session)
    }
}

/// The errors that a host commonly handles.
pub mod errors {
    use chatalog_domain::{ChatId, InvalidValue, SessionUri, TurnId};
    use chatalog_ports::{AgentError, AgentErrorKind, StoreError, StoreErrorKind};

    use crate::Error;

    /// Makes an [`Error::SessionNotFound`].
    pub fn session_not_found(reference: &str) -> Error {
        Error::SessionNotFound {
            reference: reference.to_owned(),
        }
    }

    /// Makes an [`Error::SessionDeleted`].
    pub fn session_deleted(session: SessionUri) -> Error {
        Error::SessionDeleted { session }
    }

    /// Makes an [`Error::SessionExcluded`].
    pub fn session_excluded(session: SessionUri, reason: &str) -> Error {
        Error::SessionExcluded {
            session,
            reason: reason.to_owned(),
        }
    }

    /// Makes an [`Error::AmbiguousSession`].
    pub fn ambiguous_session(reference: &str, matches: Vec<SessionUri>) -> Error {
        Error::AmbiguousSession {
            reference: reference.to_owned(),
            matches,
        }
    }

    /// Makes an [`Error::ChatNotFound`].
    pub fn chat_not_found(session: SessionUri, chat: ChatId) -> Error {
        Error::ChatNotFound { session, chat }
    }

    /// Makes an [`Error::DuplicateChat`].
    pub fn duplicate_chat(session: SessionUri, chat: ChatId) -> Error {
        Error::DuplicateChat { session, chat }
    }

    /// Makes an [`Error::ChatBusy`].
    pub fn chat_busy(session: SessionUri, chat: ChatId) -> Error {
        Error::ChatBusy { session, chat }
    }

    /// Makes an [`Error::TurnNotFound`].
    pub fn turn_not_found(chat: ChatId, turn: TurnId) -> Error {
        Error::TurnNotFound { chat, turn }
    }

    /// Makes an [`Error::DuplicateTurn`].
    pub fn duplicate_turn(chat: ChatId, turn: TurnId) -> Error {
        Error::DuplicateTurn { chat, turn }
    }

    /// Makes an [`Error::BackingTaken`].
    pub fn backing_taken(session: SessionUri) -> Error {
        Error::BackingTaken { session }
    }

    /// Makes an [`Error::Conflict`].
    pub fn conflict(session: SessionUri) -> Error {
        Error::Conflict { session }
    }

    /// Makes an [`Error::Invalid`].
    pub fn invalid(rule: &str) -> Error {
        InvalidValue::new(rule.to_owned()).into()
    }

    /// Makes an [`Error::Agent`].
    pub fn agent(kind: AgentErrorKind, message: &str) -> Error {
        AgentError::new(kind, message).into()
    }

    /// Makes an [`Error::Store`].
    pub fn store(kind: StoreErrorKind) -> Error {
        StoreError::new(kind, "the store").into()
    }
}
