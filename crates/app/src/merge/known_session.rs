//! Merging their copy of a session that this store has too.

use std::collections::HashSet;

use chatalog_domain::{ChatRecord, FileEditSummary, ItemKind, ItemValue, MergedValues};
use chatalog_ports::{ChatEdit, LockWait};

use super::Run;
use super::pages::ChatReader;
use super::source::TheirSession;
use crate::Result;
use crate::chats::UriMap;
use crate::chats::originals::{Keeper, Kept};
use crate::chats::writer::ChatWriter;
use crate::store::ChatRef;

impl Run<'_> {
    /// `target` is the chat for their default chat. Returns whether anything changed.
    pub(super) async fn merge_session(
        &mut self,
        theirs: &TheirSession,
        target: &ChatRef,
    ) -> Result<bool> {
        let ours = self.ours;
        let source = &theirs.record;
        let storage = ours.store.storage(target).await?;
        let mut merged = MergedValues::of(
            theirs.receipt.generation.clone(),
            theirs.receipt.revision,
            &source.metadata,
        );
        let last = ours
            .chat_store
            .item(&storage, &MergedValues::key(&merged.name()))
            .await?;
        let last = last.and_then(|it| MergedValues::from_json(&it.json));
        // Unchanged turns are skipped, which saves time and does not undo a truncation in this store.
        let is_unchanged = last
            .as_ref()
            .is_some_and(|it| it.state == Some(theirs.state()));

        let mut is_changed = false;
        if target.id.is_default() {
            let mut locked = ours.store.lock(&target.session, LockWait::Full).await?;
            let key = MergedValues::key(&locked.entry.generation.to_string());
            let seen = self
                .their_chats
                .item(&source.default_chat.entry.storage, &key)
                .await?;
            let seen = merged.acknowledge(
                seen.and_then(|it| MergedValues::from_json(&it.json)),
                last.as_ref(),
            );
            let is_ahead = source.envelope.modified_at > locked.record.envelope.modified_at;
            let before = locked.record.metadata.clone();
            locked.record.metadata.merge(
                &source.metadata,
                last.as_ref(),
                seen.as_ref(),
                is_ahead,
            )?;
            is_changed = locked.record.metadata != before;
            locked.save().await?.require_listed()?;
        }

        let is_moved = target.session != source.envelope.session || !target.id.is_default();
        let links = is_moved.then(|| UriMap::new(source, &target.session, &target.id));
        let problems = self.report.problems.len();
        for entry in [&source.default_chat.entry]
            .into_iter()
            .chain(&source.chats.entries)
        {
            let merging = async {
                let chat = if entry.id.is_default() {
                    Some(target.clone())
                } else {
                    self.target(&target.session, entry).await?
                };
                let Some(chat) = chat else { return Ok(false) };
                let mut record = self.their_chat(entry).await?;
                if let Some(links) = &links {
                    links.rewrite_origin(&mut record);
                }
                let chats = self.their_chats.clone();
                let reader = ChatReader {
                    chats: &*chats,
                    record: &record,
                    links: links.as_ref(),
                };
                self.merge_chat(reader, chat, is_unchanged).await
            };
            match Box::pin(merging).await {
                Ok(has_changed) => is_changed |= has_changed,
                Err(error) => self.problem(
                    &target.session,
                    format!(
                        "its chat `{}` was not merged: {}",
                        entry.id,
                        error.with_cause()
                    ),
                ),
            }
        }

        merged.state = (self.report.problems.len() == problems).then(|| theirs.state());
        if last.as_ref() != Some(&merged) {
            ours.chat_store
                .write(&storage, None, ChatEdit::put(merged.to_item([None, None])?))
                .await?;
        }
        Ok(is_changed)
    }

    async fn merge_chat(
        &mut self,
        theirs: ChatReader<'_>,
        chat: ChatRef,
        is_unchanged: bool,
    ) -> Result<bool> {
        let placed = self.merge_turns(theirs, chat.clone(), is_unchanged).await?;
        let mut is_changed = placed.is_changed;
        if let Some(holder) = &placed.chat {
            is_changed |= self.add_items(theirs.record, holder).await?;
        }
        let Some(backing) = &theirs.record.entry.backing else {
            return Ok(is_changed);
        };
        let owner = match (
            self.ours.store.backed_by(backing.clone()).await?,
            &placed.chat,
        ) {
            (Some(owner), _) => owner,
            (None, Some(holder))
                if self
                    .ours
                    .store
                    .lock_chat(holder)
                    .await?
                    .1
                    .entry
                    .backing
                    .is_none() =>
            {
                self.ours
                    .chats
                    .set_backing(holder, backing.clone())
                    .await?
                    .require_listed()?;
                is_changed = true;
                holder.clone()
            }
            (None, _) => return Ok(is_changed),
        };
        let may_replace = placed.has_only_theirs && placed.chat.as_ref() == Some(&owner);
        Ok(self
            .add_originals(theirs.record, &owner, may_replace)
            .await?
            || is_changed)
    }

    /// Adds the items whose names the chat lacks.
    async fn add_items(&self, theirs: &ChatRecord, chat: &ChatRef) -> Result<bool> {
        let ours = self.ours;
        let storage = ours.store.storage(chat).await?;
        let mut writer = ChatWriter::stored(&*ours.chat_store, &storage);
        let mut edits = Vec::new();
        let mut is_changed = false;
        for kind in ItemKind::CONTENT {
            let items = self
                .their_chats
                .whole_items(&theirs.entry.storage, kind)
                .await?;
            if items.is_empty() {
                continue;
            }
            let known = ours.chat_store.whole_items(&storage, kind).await?;
            let known: HashSet<_> = known.into_iter().map(|it| it.key).collect();
            for item in items.into_iter().filter(|it| !known.contains(&it.key)) {
                is_changed = true;
                if kind == FileEditSummary::KIND {
                    edits.push((
                        FileEditSummary::from_json(&item.json).ok_or_else(|| chat.damaged())?,
                        item,
                    ));
                } else {
                    writer.put(item).await?;
                }
            }
        }
        writer.flush().await?;
        if !edits.is_empty() {
            ours.chats
                .store_edits(chat, edits)
                .await?
                .require_listed()?;
        }
        Ok(is_changed)
    }

    async fn add_originals(
        &mut self,
        theirs: &ChatRecord,
        chat: &ChatRef,
        may_replace: bool,
    ) -> Result<bool> {
        let ours = self.ours;
        let storage = ours.store.storage(chat).await?;
        let mut writer = ChatWriter::stored(&*ours.chat_store, &storage);
        let mut keeper = Keeper::new(&mut writer, Some(Kept::new(&ours.chat_store, &storage)));
        let copied = keeper
            .copy(
                &Kept::new(&self.their_chats, &theirs.entry.storage),
                may_replace,
            )
            .await?;
        writer.flush().await?;
        self.report_originals(&chat.session, copied.problems);
        Ok(copied.is_changed)
    }
}
