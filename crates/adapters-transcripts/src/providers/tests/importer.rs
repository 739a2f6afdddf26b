//! A small model of an import, which reads a tail where it can and merges readings as the store does.

use std::collections::BTreeMap;

use chatalog_domain::{ChatId, History, Metadata, Spawn, StoredTurn, Title, TurnEntry};
use chatalog_ports::Reading;

use super::agents;
use crate::format::Format;
use crate::incremental::reader_state;
use crate::problems::ReadProblems;
use crate::testing::read;

/// What an import keeps of a session.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Store {
    metadata: Metadata,
    chats: BTreeMap<ChatId, Chat>,
}

#[derive(Debug, Default, PartialEq)]
struct Chat {
    title: Option<Title>,
    spawn: Option<Spawn>,
    turns: Vec<StoredTurn>,
}

#[derive(Default)]
pub(super) struct Importer {
    pub(super) store: Store,
    reader_state: String,
    /// How many imports have read only a tail.
    pub(super) tails: usize,
    /// How many parts of the main chat, and how many subagents, the latest import has read.
    pub(super) last_read: (usize, usize),
}

impl Importer {
    pub(super) fn import(&mut self, format: &impl Format, uses_bookmark: bool) {
        let mut sessions = format.discover(&[], &mut ReadProblems::default());
        sessions.retain(|(id, _)| id == agents::SESSION);
        let Some((_, source_files)) = sessions.pop() else {
            return;
        };
        let bookmark = reader_state::split(&self.reader_state)
            .1
            .filter(|_| uses_bookmark);
        let tail = bookmark.and_then(|it| read(&source_files, Some(it)));
        let chat = self.store.chat(ChatId::default_chat());
        let count = |it: &Reading| {
            let turns = it.transcript.history.turns.iter();
            (
                turns.map(|it| it.response_parts.len()).sum(),
                it.transcript.subagents.len(),
            )
        };
        // An import would go on to read the whole of the mentioned session, which is this one.
        let tail = tail.filter(|it| it.mentions.is_empty());
        let in_tail = tail.as_ref().map(count);
        let tail = tail.and_then(|it| chat.with_whole_first_turn(it));
        self.tails += usize::from(tail.is_some());
        let in_tail = in_tail.filter(|_| tail.is_some());
        let reading = tail.unwrap_or_else(|| read(&source_files, None).unwrap());
        self.last_read = in_tail.unwrap_or(count(&reading));
        self.reader_state.clone_from(&reading.reader_state);
        self.store.take(reading);
    }
}

impl Store {
    fn chat(&mut self, id: ChatId) -> &mut Chat {
        self.chats.entry(id).or_default()
    }

    fn take(&mut self, Reading { mut transcript, .. }: Reading) {
        let mut links = transcript.subagent_links(&"agent:/s".parse().unwrap());
        let subagents = transcript
            .subagents
            .iter_mut()
            .map(|it| (it.chat.clone(), &mut it.history));
        for (chat, history) in subagents.chain([(ChatId::default_chat(), &mut transcript.history)])
        {
            links.remove(&chat).unwrap_or_default().add_to(history);
        }
        self.metadata.update(transcript.metadata);
        self.chat(ChatId::default_chat()).merge(transcript.history);
        for subagent in transcript.subagents {
            let chat = self.chat(subagent.chat);
            chat.title = subagent.title.or(chat.title.take());
            chat.spawn = subagent.spawn.or(chat.spawn.take());
            chat.merge(subagent.history);
        }
    }
}

impl Chat {
    /// The tail with the stored parts before its checkpoint, or `None` if it does not continue the chat.
    fn with_whole_first_turn(&self, mut tail: Reading) -> Option<Reading> {
        let history = &mut tail.transcript.history;
        let own = self
            .turns
            .iter()
            .filter(|it| history.all_turns().any(|turn| turn.id == it.turn.id));
        let position = history.position_in(&own.map(TurnEntry::of).collect::<Vec<_>>())?;
        let (stored, earlier) = (
            &self.turns[position as usize].turn,
            std::mem::take(&mut history.start).part as usize,
        );
        if earlier > 0 {
            history
                .starts_like(&stored.without_first_parts(earlier))
                .then_some(())?;
            let first = &mut history.turns[0];
            first
                .response_parts
                .splice(..0, stored.response_parts[..earlier].to_vec());
            first.number_parts_after(0);
        }
        Some(tail)
    }

    fn merge(&mut self, history: History) {
        self.turns = history.merge(&self.turns);
        // Superseded turns have no order.
        (self.turns).sort_by_key(|it| (it.position.unwrap_or(u32::MAX), it.turn.id.clone()));
    }
}
