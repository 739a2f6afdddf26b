//! What a chat keeps besides its turns. Only a file edit touches the catalog, through its totals.

use chatalog_domain::{
    Annotation, AttachmentInfo, ChangedFile, Changes, Changeset, FileEdit, FileEditSummary,
    ItemKey, ItemValue, Message, ReviewedFile, StorageId,
};
use chatalog_ports::ChatEdit;

use super::ChatHandle;
use crate::{Result, WriteOutcome};

impl ChatHandle {
    /// The message that is being written, if there is one.
    pub async fn draft(&self) -> Result<Option<Message>> {
        Ok(self.all().await?.pop())
    }

    /// Saves the message that is being written. `None` discards it.
    pub async fn set_draft(&self, draft: Option<&Message>) -> Result<()> {
        match draft {
            Some(draft) => self.put(draft, None).await,
            None => self.discard(ItemKey::draft()).await,
        }
    }

    /// The chat's attachments, without their contents.
    pub async fn attachments(&self) -> Result<Vec<AttachmentInfo>> {
        self.all().await
    }

    /// The content of one attachment.
    pub async fn attachment(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let [content, _] = self
            .contents(AttachmentInfo::key(name))
            .await?
            .unwrap_or_default();
        Ok(content)
    }

    /// Keeps a file of at most 64 MiB with the chat, in place of any with that name.
    pub async fn attach(&self, name: &str, content_type: &str, content: Vec<u8>) -> Result<()> {
        self.put(
            &AttachmentInfo::of(name, content_type, &content),
            Some(content),
        )
        .await
    }

    /// Removes an attachment, if it exists.
    pub async fn detach(&self, name: &str) -> Result<()> {
        self.discard(AttachmentInfo::key(name)).await
    }

    /// The chat's annotations, oldest first.
    pub async fn annotations(&self) -> Result<Vec<Annotation>> {
        self.all().await
    }

    /// Adds an annotation, or replaces the one with its id.
    pub async fn annotate(&self, annotation: &Annotation) -> Result<()> {
        self.put(annotation, None).await
    }

    /// Removes an annotation, if it exists.
    pub async fn remove_annotation(&self, id: &str) -> Result<()> {
        self.discard(Annotation::key(id)).await
    }

    /// The files that were looked over, each with the version that was seen.
    pub async fn reviewed_files(&self) -> Result<Vec<ReviewedFile>> {
        self.all().await
    }

    /// Notes that a version of a file was looked over.
    pub async fn mark_reviewed(&self, file: &ReviewedFile) -> Result<()> {
        self.put(file, None).await
    }

    /// Notes that a file needs another look.
    pub async fn unmark_reviewed(&self, path: &str) -> Result<()> {
        self.discard(ReviewedFile::key(path)).await
    }

    /// The chat's changesets, oldest first.
    pub async fn changesets(&self) -> Result<Vec<Changeset>> {
        self.all().await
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
        self.all().await
    }

    /// One file edit with its contents.
    pub async fn file_edit(&self, summary: &FileEditSummary) -> Result<Option<FileEdit>> {
        let contents = self.contents(FileEditSummary::key(&summary.name())).await?;
        Ok(contents.map(|[before, after]| {
            let mut edit = FileEdit::new(
                summary.turn.clone(),
                summary.tool_call.clone(),
                &summary.file.path,
            );
            (edit.before, edit.after) = (before, after);
            edit
        }))
    }

    /// Records what a tool call did to a file, in place of any earlier account of that, and brings
    /// the session's change totals up to date. The turn need not have been appended yet.
    pub async fn record_edit(&self, edit: FileEdit) -> Result<WriteOutcome> {
        let (summary, item) = edit.into_item()?;
        let (locked, mut chat) = self.lock().await?;
        let mut edits: Vec<FileEditSummary> = self.list(&chat.entry.storage).await?;
        edits.retain(|known| known.name() != item.key.name);
        edits.push(summary);
        chat.changes = change_totals(&edits);
        locked.save_chat(chat, ChatEdit::put(item)).await
    }

    pub(crate) async fn list<T: ItemValue>(&self, storage: &StorageId) -> Result<Vec<T>> {
        let descriptions = self.ports().chats.items(storage, T::KIND).await?;

        let decode = |json: &String| T::from_json(json).ok_or_else(|| self.damaged());
        descriptions.iter().map(decode).collect()
    }

    async fn all<T: ItemValue>(&self) -> Result<Vec<T>> {
        self.list(&self.storage().await?).await
    }

    async fn contents(&self, key: ItemKey) -> Result<Option<[Option<Vec<u8>>; 2]>> {
        let item = self
            .ports()
            .chats
            .item(&self.storage().await?, &key)
            .await?;
        Ok(item.map(|item| item.contents))
    }

    async fn put(&self, value: &impl ItemValue, content: Option<Vec<u8>>) -> Result<()> {
        self.edit(ChatEdit::put(value.to_item([content, None])?))
            .await
    }

    async fn discard(&self, key: ItemKey) -> Result<()> {
        self.edit(ChatEdit::remove(key)).await
    }

    async fn edit(&self, edit: ChatEdit) -> Result<()> {
        Ok(self
            .ports()
            .chats
            .write(&self.storage().await?, None, edit)
            .await?)
    }
}

pub(super) fn change_totals(edits: &[FileEditSummary]) -> Option<Changes> {
    (!edits.is_empty()).then(|| ChangedFile::totals(edits.iter().map(|edit| &edit.file)))
}
