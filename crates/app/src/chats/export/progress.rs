//! Cutting the pages of a chat into the sections of a document.

use std::collections::VecDeque;

use chatalog_domain::{
    Chat, ChatUri, ResponsePart, StorageId, ToolContent, Turn, TurnId, TurnOffset,
};

use super::cleaner::Cleaner;
use super::pages;
use super::plan::Source;
use crate::store::Store;
use crate::{Error, Result};

/// How far a chat has been rendered.
pub(super) struct ChatProgress {
    /// The chat without any turns.
    pub(super) chat: Chat,
    active_turn: Option<TurnId>,
    storage: StorageId,
    /// Where the next page starts, or `None` after the last page.
    next: Option<TurnOffset>,
    /// The position of the first turn that is not exported.
    end: u32,
    /// The turn that the last page ended within.
    split_turn: Option<TurnId>,
    /// What has been read, and is not rendered yet.
    pub(super) sections: VecDeque<Section>,
}

/// What a [`Document`](super::document::Document) renders with one call.
pub(super) enum Section {
    StartChat,
    StartTurn(Box<Turn>, u32),
    Part(ResponsePart),
    Subagent(ChatUri),
    EndTurn(Box<Turn>),
    EndChat,
}

impl ChatProgress {
    pub(super) fn new(mut chat: Chat, source: Source, cleaner: &mut Cleaner) -> Result<Self> {
        let (storage, positions) = source;
        chat.turns = Vec::new();
        let active_turn = chat.active_turn.take().map(|it| it.id);
        cleaner.clean(&mut chat)?;
        Ok(Self {
            chat,
            active_turn,
            storage,
            next: Some(TurnOffset::of_turn(positions.start)),
            end: positions.end,
            split_turn: None,
            sections: VecDeque::from([Section::StartChat]),
        })
    }

    /// Reads the next page, once the last one has been rendered. A failure changes nothing.
    pub(super) async fn read(&mut self, store: &Store, cleaner: &mut Cleaner) -> Result<()> {
        let Some(start) = self.next.filter(|_| self.sections.is_empty()) else {
            return Ok(());
        };
        let (page, mut next) = pages::read(store, &self.storage, start, self.end).await?;
        let first = page.turns.first().map(|it| &it.turn.id);
        if self.split_turn.is_some() && first != self.split_turn.as_ref() {
            let session = page.record.session;
            return Err(Error::Conflict { session });
        }
        let mut sections = VecDeque::new();
        let mut split_turn = None;
        for stored in page.turns {
            let position = stored.position.unwrap_or(0);
            let mut turn = stored.turn;
            let id = turn.id.clone();
            let is_active = self.active_turn.as_ref() == Some(&id);
            if !is_active {
                turn.close();
            }
            cleaner.clean_turn(&mut turn)?;
            // One part is enough to tell a preamble from other turns.
            let is_preamble = turn.is_preamble();
            let parts = std::mem::take(&mut turn.response_parts);
            turn.response_parts
                .extend(parts.first().filter(|_| is_preamble).cloned());
            if self.split_turn.as_ref() != Some(&id) {
                sections.push_back(Section::StartTurn(Box::new(turn.clone()), position + 1));
            }
            for part in parts {
                let subagents = subagents(&part);
                sections.push_back(Section::Part(part));
                sections.extend(subagents);
            }
            if next.is_some_and(|it| it.position == position) {
                split_turn = Some(id);
                break;
            }
            sections.push_back(Section::EndTurn(Box::new(turn)));
            if is_active {
                // Turns that have begun since the first pass cannot follow the running turn.
                next = None;
                break;
            }
        }
        sections.extend(next.is_none().then_some(Section::EndChat));
        (self.sections, self.next, self.split_turn) = (sections, next, split_turn);
        Ok(())
    }
}

fn subagents(part: &ResponsePart) -> Vec<Section> {
    let ResponsePart::ToolCall { tool_call, .. } = part else {
        return Vec::new();
    };
    let started = |content: &ToolContent| match content {
        ToolContent::Subagent { resource, .. } => Some(Section::Subagent(resource.clone())),
        _ => None,
    };
    tool_call.content.iter().filter_map(started).collect()
}
