//! The methods of a chat's handle for what it keeps besides its turns.

use chatalog_domain::{
    Annotation, AttachmentInfo, Changeset, ChatFlags, FileEdit, FileEditSummary, ItemKey,
    ItemValue, LogRecord, Message, ReviewedFile, TurnId,
};
use chatalog_ports::ChatEdit;

use super::ChatHandle;
use crate::{Result, WriteOutcome};

impl ChatHandle {
    /// Returns the draft, which is the message that is being written, if there is one.
    pub async fn draft(&self) -> Result<Option<Message>> {
        Ok(self.chats().items(&self.chat).await?.pop())
    }

    /// Saves the draft. `None` discards it.
    pub async fn set_draft(&self, draft: Option<&Message>) -> Result<()> {
        match draft {
            Some(draft) => self.put(draft, None).await,
            None => self.discard(ItemKey::draft()).await,
        }
    }

    /// Marks the chat as read or archived, apart from its session.
    #[doc(hidden)]
    pub async fn set_flags(&self, flags: ChatFlags) -> Result<()> {
        self.put(&flags, None).await
    }

    /// The chat's attachments, without their contents.
    pub async fn attachments(&self) -> Result<Vec<AttachmentInfo>> {
        self.chats().items(&self.chat).await
    }

    /// The content of one attachment.
    pub async fn attachment(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let contents = self.chats().contents(&self.chat, AttachmentInfo::key(name));
        Ok(contents.await?.and_then(|[content, _]| content))
    }

    /// Stores a file of at most 64 MiB with the chat, replacing any attachment with that name.
    pub async fn attach(&self, name: &str, content_type: &str, content: Vec<u8>) -> Result<()> {
        let info = AttachmentInfo::of(name, content_type, &content);
        self.put(&info, Some(content)).await
    }

    /// Removes an attachment, if it exists.
    pub async fn detach(&self, name: &str) -> Result<()> {
        self.discard(AttachmentInfo::key(name)).await
    }

    /// The chat's annotations, oldest first.
    pub async fn annotations(&self) -> Result<Vec<Annotation>> {
        self.chats().items(&self.chat).await
    }

    /// Adds an annotation, or replaces the one with its id.
    pub async fn annotate(&self, annotation: &Annotation) -> Result<()> {
        self.put(annotation, None).await
    }

    /// Removes an annotation, if it exists.
    pub async fn remove_annotation(&self, id: &str) -> Result<()> {
        self.discard(Annotation::key(id)).await
    }

    /// The reviewed files, each with the version that was reviewed.
    pub async fn reviewed_files(&self) -> Result<Vec<ReviewedFile>> {
        self.chats().items(&self.chat).await
    }

    /// Marks a version of a file as reviewed.
    pub async fn mark_reviewed(&self, file: &ReviewedFile) -> Result<()> {
        self.put(file, None).await
    }

    /// Marks a file as not reviewed.
    pub async fn unmark_reviewed(&self, path: &str) -> Result<()> {
        self.discard(ReviewedFile::key(path)).await
    }

    /// The chat's changesets, oldest first.
    pub async fn changesets(&self) -> Result<Vec<Changeset>> {
        self.chats().items(&self.chat).await
    }

    /// Adds a changeset, or replaces the one with its id.
    pub async fn set_changeset(&self, changeset: &Changeset) -> Result<()> {
        self.put(changeset, None).await
    }

    /// Removes a changeset, if it exists.
    pub async fn remove_changeset(&self, id: &str) -> Result<()> {
        self.discard(Changeset::key(id)).await
    }

    /// The chat's file edits in order, without their contents.
    pub async fn file_edits(&self) -> Result<Vec<FileEditSummary>> {
        self.chats().items(&self.chat).await
    }

    /// One file edit with its contents.
    pub async fn file_edit(&self, summary: &FileEditSummary) -> Result<Option<FileEdit>> {
        let key = FileEditSummary::key(&summary.name());
        let contents = self.chats().contents(&self.chat, key).await?;
        let turn = summary.turn.clone();
        let mut edit = FileEdit::new(turn, summary.tool_call.clone(), &summary.file.path);
        Ok(contents.map(|contents| {
            [edit.before, edit.after] = contents;
            edit
        }))
    }

    /// Records what a tool call did to a file, replacing any earlier record for that call and file,
    /// and updates the session's change totals. The turn need not have been appended yet.
    pub async fn record_edit(&self, edit: FileEdit) -> Result<WriteOutcome> {
        self.chats().record_edit(&self.chat, edit).await
    }

    /// Appends records to the chat's raw log, which Chatalog compresses but never interprets. One call
    /// is atomic, and takes up to 64 MiB.
    ///
    /// The records are forked and truncated with `turn`, which need not have been appended yet. With
    /// `None` they belong to the whole chat: every fork gets them, and no truncation erases them.
    pub async fn append_log(
        &self,
        turn: Option<&TurnId>,
        records: impl IntoIterator<Item = impl Into<Vec<u8>>>,
    ) -> Result<()> {
        let records: Vec<_> = records.into_iter().map(Into::into).collect();
        self.chats().append_log(&self.chat, turn, &records).await
    }

    /// The raw log, in the order in which it was appended.
    pub async fn log(&self) -> Result<Vec<LogRecord>> {
        self.chats().log(&self.chat).await
    }

    async fn put(&self, value: &impl ItemValue, content: Option<Vec<u8>>) -> Result<()> {
        let edit = ChatEdit::put(value.to_item([content, None])?);
        self.chats().edit(&self.chat, edit).await
    }

    async fn discard(&self, key: ItemKey) -> Result<()> {
        self.chats().edit(&self.chat, ChatEdit::remove(key)).await
    }
}
