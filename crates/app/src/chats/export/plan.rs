//! The first pass of an export, which chooses the chats and sums their usage for the heading.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use chatalog_domain::reading::TurnRange;
use chatalog_domain::{
    Chat, ChatEntry, ChatOrigin, ChatUri, SessionLink, StorageId, ToolCallId, TurnOffset,
};

use super::pages;
use crate::Result;
use crate::chats::{Chats, Conversation};

/// A chat's database, and the positions of its turns that are exported.
pub(super) type Source = (StorageId, Range<u32>);

/// The calls in the exported turns of each chat.
type Calls = HashMap<ChatUri, HashSet<ToolCallId>>;

impl Chats {
    /// The conversation with only the outlines of its turns, and the source of each of its chats.
    pub(super) async fn plan_export(
        &self,
        link: &SessionLink,
        turns: Option<TurnRange>,
    ) -> Result<(Conversation, Vec<Source>)> {
        let (entry, first, mut further) = self.linked_chats(link).await?;
        let mut conversation = Conversation::new(self.listing.row(entry).await);
        let mut positions = pages::ALL;
        let mut activity = None;
        if let Some(turns) = turns {
            let end = self.chat_end(&first).await?;
            positions = end.positions(turns)?;
            activity = Some(end.chat.activity);
            conversation.earlier_turns = positions.start as usize;
            conversation.later_turns = (end.turn_count - positions.end) as usize;
        }

        let mut sources = vec![(first, positions)];
        let mut calls = turns.map(|_| Calls::new());
        let mut chat = self.outline(&sources[0], &mut calls).await?;
        chat.activity = activity.unwrap_or(chat.activity);
        conversation.chats.push(chat);
        while let Some(at) = further.iter().position(|it| is_wanted(it, calls.as_ref())) {
            let entry = further.remove(at);
            let source = (entry.storage, pages::ALL);
            let read = self.outline(&source, &mut calls).await;
            sources.extend(read.is_ok().then_some(source));
            conversation.add(entry.id, read);
        }
        Ok((conversation, sources))
    }

    /// Reads a chat, and keeps only the outlines of its turns.
    async fn outline(&self, source: &Source, calls: &mut Option<Calls>) -> Result<Chat> {
        let (storage, positions) = source;
        let mut outlines = Vec::new();
        let mut start = TurnOffset::of_turn(positions.start);
        loop {
            let (mut page, next) = pages::read(&self.store, storage, start, positions.end).await?;
            for stored in &mut page.turns {
                let content = stored.turn.take_content();
                if let Some(calls) = calls {
                    let chat = page.record.session.chat(&page.record.entry.id);
                    let ids = content.tool_calls().map(|it| it.tool_call_id.clone());
                    calls.entry(chat).or_default().extend(ids);
                }
            }
            outlines.extend(page.turns.drain(..).skip(usize::from(start.part > 0)));
            let Some(next) = next else {
                page.turns = outlines;
                return self.with_queue(storage, page).await;
            };
            start = next;
        }
    }
}

/// Without `calls`, every chat is wanted. Otherwise only a chat that one of them started is.
fn is_wanted(entry: &ChatEntry, calls: Option<&Calls>) -> bool {
    calls.is_none_or(|calls| {
        matches!(&entry.origin, Some(ChatOrigin::Tool { chat, tool_call_id, .. })
            if calls.get(chat).is_some_and(|it| it.contains(tool_call_id)))
    })
}
