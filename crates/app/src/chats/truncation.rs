//! Erasing a chat's last turns, with everything that belongs to them.

use std::collections::HashSet;

use chatalog_domain::{
    Activity, ChatEntry, ChatKind, ChatOrigin, ChatRecord, ChatUri, FileEditSummary, ItemValue,
    LogBatch, QueuedMessage, StorageId, StoredTurn, TitleSource, ToolCallId, ToolContent, TurnId,
};
use chatalog_ports::{ChatEdit, TurnScope};

use super::Chats;
use super::items::change_totals;
use crate::store::{ChatRef, Locked};
use crate::{Error, Result, Saved, WriteOutcome};

/// What happens to the subagents of erased turns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subagents {
    Keep,
    Remove,
}

/// The calls of some turns, and the subagents that those calls link to.
#[derive(Default)]
struct Calls<'a> {
    ids: HashSet<&'a ToolCallId>,
    links: HashSet<&'a ChatUri>,
}

impl Chats {
    /// Truncates a chat that is not running.
    pub(crate) async fn truncate(
        &self,
        chat: &ChatRef,
        keep: Option<&TurnId>,
        subagents: Subagents,
    ) -> Result<WriteOutcome> {
        if subagents == Subagents::Keep {
            let (locked, record) = self.lock_idle(chat).await?;
            return Ok(self.erase_turns(locked, record, keep).await?.outcome);
        }
        // The lease keeps a turn from starting between the removals and the truncation.
        let lease = self
            .store
            .take_lease(&self.store.storage(chat).await?)
            .await?;
        let _lease = lease.ok_or_else(|| chat.busy())?;
        Ok(self.truncate_leased(chat, keep, subagents).await?.outcome)
    }

    /// Truncates a chat whose lease the caller holds. Returns the erased turns.
    pub(crate) async fn truncate_leased(
        &self,
        chat: &ChatRef,
        keep: Option<&TurnId>,
        subagents: Subagents,
    ) -> Result<Saved<Vec<TurnId>>> {
        // The subagents go first, because after a crash only their turns would still lead to them.
        if subagents == Subagents::Remove {
            for subagent in self.subagents_after(chat, keep).await? {
                match Box::pin(self.deletion.delete_chat(&chat.session, &subagent.id)).await {
                    Ok(_) | Err(Error::ChatNotFound { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        let (locked, record) = self.store.lock_chat(chat).await?;
        self.erase_turns(locked, record, keep).await
    }

    /// The subagents that the turns after `keep` have started, unless a kept turn uses them too.
    async fn subagents_after(
        &self,
        chat: &ChatRef,
        keep: Option<&TurnId>,
    ) -> Result<Vec<ChatEntry>> {
        let storage = self.store.storage(chat).await?;
        let from = self.position_after(chat, &storage, keep).await?;
        let turns = self
            .chat_store
            .read(&storage, TurnScope::Current)
            .await?
            .turns;
        let (kept, erased) = turns.split_at(turns.len().min(from as usize));
        let (kept, erased) = (Calls::of(kept), Calls::of(erased));
        let parent = chat.session.chat(&chat.id);

        let mut entries = self.store.chat_list(&chat.session).await?.entries;
        entries.retain(|entry| {
            let Some(ChatOrigin::Tool {
                chat: started_in,
                tool_call_id: call,
                ..
            }) = &entry.origin
            else {
                return false;
            };
            let uri = chat.session.chat(&entry.id);
            // A link is certain. A call's id is not, because some models use one in every turn.
            let is_erased = erased.links.contains(&uri)
                || erased.ids.contains(call) && !kept.ids.contains(call);
            entry.kind == ChatKind::Subagent
                && *started_in == parent
                && is_erased
                && !kept.links.contains(&uri)
        });
        Ok(entries)
    }

    async fn erase_turns(
        &self,
        locked: Locked<'_>,
        mut record: ChatRecord,
        keep: Option<&TurnId>,
    ) -> Result<Saved<Vec<TurnId>>> {
        let chat = &ChatRef::new(&record.session, &record.entry.id);
        let storage = &record.entry.storage.clone();
        let from = self.position_after(chat, storage, keep).await?;
        let entries = self
            .chat_store
            .entries(storage, keep.map(|it| vec![it.clone()]))
            .await?;
        let erased: HashSet<_> = entries
            .into_iter()
            .filter(|it| it.position >= Some(from))
            .map(|it| it.id)
            .collect();
        if erased.is_empty() {
            return Ok(locked.save().await?.with(Vec::new()));
        }

        let edits: Vec<FileEditSummary> = self.items_in(chat, storage).await?;
        let (lost, kept): (Vec<_>, Vec<_>) =
            edits.into_iter().partition(|it| erased.contains(&it.turn));
        let mut remove: Vec<_> = lost
            .iter()
            .map(|it| FileEditSummary::key(&it.name()))
            .collect();
        let mut log: Vec<LogBatch> = self.items_in(chat, storage).await?;
        log.retain(|it| it.turn.as_ref().is_some_and(|turn| erased.contains(turn)));
        remove.extend(log.iter().map(|it| LogBatch::key(&it.id)));
        // A crash can leave a message queued after its turn has ended. Remove that message too, or
        // it would run again.
        let mut queue = self.queued(chat, storage).await?;
        queue.retain(|it| erased.contains(&it.id));
        remove.extend(queue.iter().map(|it| QueuedMessage::key(it.id.as_str())));

        record.changes = change_totals(&kept);
        let last_kept = self.store.turn_before(storage, from).await?;
        record.activity = Activity::after(last_kept.as_ref().map(|it| &it.turn));
        if from == 0 && record.title_source == TitleSource::Auto {
            record.title = None;
        }
        let edit = ChatEdit {
            truncate: Some(from),
            remove,
            ..ChatEdit::default()
        };
        Ok(Box::pin(locked.save_chat(record, edit))
            .await?
            .with(Vec::from_iter(erased)))
    }

    async fn position_after(
        &self,
        chat: &ChatRef,
        storage: &StorageId,
        turn: Option<&TurnId>,
    ) -> Result<u32> {
        match turn {
            Some(turn) => Ok(self.position(chat, storage, turn).await? + 1),
            None => Ok(0),
        }
    }
}

impl<'a> Calls<'a> {
    fn of(turns: &'a [StoredTurn]) -> Self {
        let mut calls = Self::default();
        for call in turns.iter().flat_map(|it| it.turn.tool_calls()) {
            calls.ids.insert(&call.tool_call_id);
            calls
                .links
                .extend(call.content.iter().filter_map(|it| match it {
                    ToolContent::Subagent { resource, .. } => Some(resource),
                    _ => None,
                }));
        }
        calls
    }
}
