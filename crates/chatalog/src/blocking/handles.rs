//! The blocking handles of sessions, chats and their turns.

use std::path::Path;

use super::events::{SessionSubscription, Subscription};
use crate::stream::{AgentEvent, Update};
use crate::{
    Annotation, AttachmentInfo, Backing, Changeset, Chat, ChatId, ChatInfo, ChatUri, Conversation,
    DeleteOutcome, FileEdit, FileEditSummary, FolderUri, Key, LogRecord, Message, MetadataEntry,
    NewChat, Prompt, ProviderId, QueuedMessage, ResumeCommand, ReviewedFile, ReviveOptions,
    Revived, Saved, SessionLink, SessionRow, SessionUpdate, SessionUri, ToolCallId,
    TranscriptState, Turn, TurnId, TurnPage, TurnQuery, WriteOutcome,
};

wrapper!(
    #[derive(Debug, Clone)]
    Session(crate::Session)
);

impl Session {
    /// See [`uri`](crate::Session::uri).
    pub fn uri(&self) -> &SessionUri {
        self.0.uri()
    }

    /// See [`default_chat`](crate::Session::default_chat).
    pub fn default_chat(&self) -> ChatHandle {
        self.0.default_chat().into()
    }

    /// See [`chat`](crate::Session::chat).
    pub fn chat(&self, id: ChatId) -> ChatHandle {
        self.0.chat(id).into()
    }

    methods! { crate::Session:
        fn row([&]) -> SessionRow;
        fn conversation([&]) -> Conversation;
        fn get<T>([&], key: &Key<T>) -> Option<T>;
        fn metadata([&]) -> Vec<MetadataEntry>;
        fn set<T>([&], key: &Key<T>, value: &T) -> WriteOutcome;
        fn modify<T>([&], key: &Key<T>, change: impl FnOnce(Option<T>) -> Option<T>) -> Saved<Option<T>>;
        fn modify_text([&], key: &str, change: impl FnOnce(Option<String>) -> Option<String>) -> Saved<Option<String>>;
        fn rename([&], title: &str) -> WriteOutcome;
        fn update([&], update: SessionUpdate) -> WriteOutcome;
        fn subscribe([&]) -> SessionSubscription => SessionSubscription::from;
        fn chats([&]) -> Vec<ChatInfo>;
        fn chats_with_titles([&]) -> Vec<ChatInfo>;
        fn find_chat([&], fragment: &str) -> ChatHandle => ChatHandle::from;
        fn add_chat([&], chat: NewChat) -> Saved<ChatHandle> => |it| it.map(ChatHandle::from);
        fn delete([&]) -> DeleteOutcome;
    }
}

wrapper!(
    #[derive(Debug, Clone)]
    ChatHandle(crate::ChatHandle)
);

impl ChatHandle {
    /// See [`id`](crate::ChatHandle::id).
    pub fn id(&self) -> &ChatId {
        self.0.id()
    }

    /// See [`session`](crate::ChatHandle::session).
    pub fn session(&self) -> Session {
        self.0.session().clone().into()
    }

    /// See [`link`](crate::ChatHandle::link).
    pub fn link(&self) -> SessionLink {
        self.0.link()
    }

    /// See [`uri`](crate::ChatHandle::uri).
    pub fn uri(&self) -> ChatUri {
        self.0.uri()
    }

    methods! { crate::ChatHandle:
        fn read([&]) -> Chat;
        fn rename([&], title: &str) -> WriteOutcome;
        fn folders([&]) -> Vec<FolderUri>;
        fn set_folders([&], folders: Vec<FolderUri>) -> WriteOutcome;
        fn set_backing([&], backing: Backing) -> WriteOutcome;
        fn resume_command([&]) -> ResumeCommand;
        fn transcript_state([&]) -> TranscriptState;
        fn revive([&], options: ReviveOptions) -> Revived;
        fn brief([&]) -> String;
        fn handoff_command([&], provider: &ProviderId, brief: &Path) -> ResumeCommand;
        fn turns([&], query: TurnQuery) -> TurnPage;
        fn find_turn([&], reference: &str) -> TurnId;
        fn append_turn([&], turn: Turn) -> WriteOutcome;
        fn truncate([&], keep: Option<&TurnId>) -> WriteOutcome;
        fn truncate_with_subagents([&], keep: Option<&TurnId>) -> WriteOutcome;
        fn fork([&], at: Option<&TurnId>, new: NewChat) -> Saved<Self> => |it| it.map(Self);
        fn move_to([&], position: usize) -> WriteOutcome;
        fn remove([&]) -> DeleteOutcome;
        fn draft([&]) -> Option<Message>;
        fn set_draft([&], draft: Option<&Message>) -> ();
        fn attachments([&]) -> Vec<AttachmentInfo>;
        fn attachment([&], name: &str) -> Option<Vec<u8>>;
        fn attach([&], name: &str, content_type: &str, content: Vec<u8>) -> ();
        fn detach([&], name: &str) -> ();
        fn annotations([&]) -> Vec<Annotation>;
        fn annotate([&], annotation: &Annotation) -> ();
        fn remove_annotation([&], id: &str) -> ();
        fn reviewed_files([&]) -> Vec<ReviewedFile>;
        fn mark_reviewed([&], file: &ReviewedFile) -> ();
        fn unmark_reviewed([&], path: &str) -> ();
        fn changesets([&]) -> Vec<Changeset>;
        fn set_changeset([&], changeset: &Changeset) -> ();
        fn remove_changeset([&], id: &str) -> ();
        fn file_edits([&]) -> Vec<FileEditSummary>;
        fn file_edit([&], summary: &FileEditSummary) -> Option<FileEdit>;
        fn record_edit([&], edit: FileEdit) -> WriteOutcome;
        fn append_log([&], turn: Option<&TurnId>, records: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> ();
        fn log([&]) -> Vec<LogRecord>;
        fn record([&]) -> Recording => Recording::from;
        fn subscribe([&]) -> Subscription => Subscription::from;
        fn subscribe_to_last([&], turns: u32) -> Subscription => Subscription::from;
        fn send([&], prompt: impl Into<Prompt>) -> Sent => Sent::from;
        fn hand_off([&], provider: ProviderId, prompt: impl Into<Prompt>) -> Sent => Sent::from;
        fn queue([&]) -> Vec<QueuedMessage>;
        fn replace_queued([&], turn: &TurnId, message: Option<Message>) -> bool;
        fn reorder_queue([&], order: &[TurnId]) -> ();
        fn run_queue([&]) -> ();
        fn cancel([&]) -> Option<TurnId>;
        fn cancel_turn([&], turn: &TurnId) -> bool;
        fn wait_for([&], turn: &TurnId) -> Turn;
    }
}

wrapper!(
    #[derive(Debug)]
    Recording(crate::Recording)
);
wrapper!(
    #[derive(Debug)]
    Recorded(crate::Recorded)
);
wrapper!(
    #[derive(Debug)]
    Sent(crate::Sent)
);

impl Recording {
    /// See [`chat`](crate::Recording::chat).
    pub fn chat(&self) -> ChatHandle {
        self.0.chat().clone().into()
    }

    /// See [`revision`](crate::Recording::revision).
    pub fn revision(&self) -> u64 {
        self.0.revision()
    }

    methods! { crate::Recording:
        fn feed([&mut], event: impl Into<AgentEvent>) -> Vec<Update>;
        fn record_edit([&], call: &ToolCallId, path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> WriteOutcome;
        fn truncate([&mut], keep: Option<&TurnId>) -> WriteOutcome;
        fn truncate_with_subagents([&mut], keep: Option<&TurnId>) -> WriteOutcome;
        fn save([&]) -> ();
        fn finish([]) -> Recorded => Recorded;
    }
}

impl Recorded {
    /// See [`chat`](crate::Recorded::chat).
    pub fn chat(&self) -> ChatHandle {
        self.0.chat.clone().into()
    }

    /// See [`updates`](crate::Recorded::updates).
    pub fn updates(&self) -> &[Update] {
        &self.0.updates
    }
}

impl Sent {
    /// See [`chat`](crate::Sent::chat).
    pub fn chat(&self) -> ChatHandle {
        self.0.chat.clone().into()
    }

    /// See [`turn`](crate::Sent::turn).
    pub fn turn(&self) -> &TurnId {
        &self.0.turn
    }

    /// See [`queued`](crate::Sent::queued).
    pub fn queued(&self) -> bool {
        self.0.queued
    }

    /// See [`elsewhere`](crate::Sent::elsewhere).
    pub fn elsewhere(&self) -> bool {
        self.0.elsewhere
    }

    methods! { crate::Sent:
        fn wait([&mut]) -> Turn;
    }
}
