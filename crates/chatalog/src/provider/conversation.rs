//! A conversation in a host's own format, and its conversion for an import.

use std::collections::HashSet;

use chatalog_domain::{
    ChatId, FileEdit, FolderUri, History, Layer, Metadata, NativeId, Spawn, Subagent, Timestamp,
    Title, TitleSource, ToolCallId, Transcript, Turn, ensure, keys,
};
use chatalog_ports::Reading;

use crate::{Result, SessionUpdate};

/// A conversation as a [`Provider`](crate::Provider) has it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProviderConversation {
    /// When the conversation started.
    pub started_at: Timestamp,
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// The title that the agent gave the conversation.
    pub title: Option<String>,
    /// The conversation's working directory.
    pub folder: Option<FolderUri>,
    /// The subagents at every depth, each after the one that started it.
    pub subagents: Vec<ProviderSubagent>,
    /// What the calls of these turns did to files.
    pub edits: Vec<FileEdit>,
    /// Values of any keys, including the host's own. They count as imported, so a value that is set on
    /// the session wins.
    pub metadata: SessionUpdate,
}

/// A subagent of a [`ProviderConversation`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProviderSubagent {
    /// Unique within the conversation, and the same on every read. The chat's id is
    /// [`ChatId::subagent`] of it.
    pub id: NativeId,
    /// The call that started the subagent. The import links that call to the subagent's chat.
    pub call: Option<ToolCallId>,
    /// The subagent that made that call, or `None` for the conversation's own agent.
    pub parent: Option<NativeId>,
    /// The name that the parent gave the subagent.
    pub title: Option<String>,
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
    /// What the calls of these turns did to files.
    pub edits: Vec<FileEdit>,
}

impl ProviderSubagent {
    /// A subagent without a call, a title or edits.
    pub fn new(id: NativeId, turns: Vec<Turn>) -> Self {
        Self {
            id,
            call: None,
            parent: None,
            title: None,
            turns,
            edits: Vec::new(),
        }
    }
}

impl ProviderConversation {
    /// A conversation that has only turns.
    pub fn new(started_at: Timestamp, turns: Vec<Turn>) -> Self {
        Self {
            started_at,
            turns,
            title: None,
            folder: None,
            subagents: Vec::new(),
            edits: Vec::new(),
            metadata: SessionUpdate::new(),
        }
    }

    pub(super) fn into_reading(self) -> Result<Reading> {
        let mut transcript = Transcript {
            started_at: self.started_at,
            metadata: self.imported_metadata()?,
            history: history(self.turns)?,
            ..Transcript::default()
        };
        let mut edits = vec![(ChatId::default_chat(), self.edits)];
        let mut known = HashSet::from([ChatId::default_chat()]);
        for subagent in self.subagents {
            let chat = ChatId::subagent(&subagent.id)?;
            let parent = subagent
                .parent
                .as_ref()
                .map_or(Ok(ChatId::default_chat()), ChatId::subagent)?;
            ensure(
                known.contains(&parent),
                "a subagent must come after its parent",
            )?;
            ensure(known.insert(chat.clone()), "two subagents have the same id")?;
            edits.push((chat.clone(), subagent.edits));
            transcript.subagents.push(Subagent {
                chat,
                backing: None,
                title: subagent.title.as_deref().and_then(Title::shortened),
                spawn: subagent.call.map(|call| Spawn { parent, call }),
                history: history(subagent.turns)?,
            });
        }
        edits.retain(|(_, edits)| !edits.is_empty());
        Ok(Reading {
            transcript,
            edits,
            ..Reading::default()
        })
    }

    fn imported_metadata(&self) -> Result<Metadata> {
        let mut metadata = Metadata::default();
        metadata.set(Layer::Imported, &keys::READ, &true)?;
        if let Some(title) = self.title.as_deref().and_then(Title::shortened) {
            metadata.set(Layer::Imported, &keys::TITLE, &title)?;
            metadata.set(Layer::Imported, &keys::TITLE_SOURCE, &TitleSource::Agent)?;
        }
        if let Some(folder) = self.folder.clone() {
            metadata.set(Layer::Imported, &keys::WORKING_DIRECTORIES, &vec![folder])?;
        }
        self.metadata.clone().into_imported().apply(&mut metadata)?;
        Ok(metadata)
    }
}

fn history(turns: Vec<Turn>) -> Result<History> {
    let mut ids = HashSet::new();
    for turn in &turns {
        turn.id.check()?;
        ensure(ids.insert(&turn.id), "two turns have the same id")?;
    }
    Ok(History {
        last_activity: turns.iter().filter_map(Turn::ended_at).max(),
        turns,
        ..History::default()
    })
}
