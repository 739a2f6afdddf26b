//! Rendering a conversation piece by piece, so that it need not fit in memory.

mod cleaner;
mod document;
mod html;
mod json;
mod labels;
mod markdown;
mod options;
mod pages;
mod plan;
mod progress;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use chatalog_domain::{InvalidValue, SessionLink};

use self::cleaner::Cleaner;
use self::document::Document;
pub use self::options::{ExportFormat, ExportOptions};
use self::progress::{ChatProgress, Section};
use super::{Chats, Conversation, UnreadableChat};
use crate::Result;
use crate::store::Store;

/// A conversation as a document, in pieces of a few megabytes or of one part of a turn.
pub struct Export {
    store: Arc<Store>,
    /// The conversation with only the outlines of its turns.
    conversation: Conversation,
    cleaner: Cleaner,
    document: Box<dyn Document>,
    stage: Stage,
    /// The chats that have not begun.
    waiting: VecDeque<ChatProgress>,
    /// The chat that is being rendered, after the chats that it is nested in.
    open: Vec<ChatProgress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Start,
    Chats,
    Done,
}

impl Chats {
    /// Reads every turn once, since the document starts with their usage.
    pub(crate) async fn export(
        &self,
        link: &SessionLink,
        options: ExportOptions,
    ) -> Result<Export> {
        let (mut conversation, sources) = self.plan_export(link, options.turns).await?;
        let document: Box<dyn Document> = match options.format {
            ExportFormat::Markdown => Box::new(markdown::Markdown),
            ExportFormat::Json => Box::<json::Json>::default(),
            ExportFormat::Html => Box::<html::Html>::default(),
        };
        let mut cleaner = Cleaner::new(options)?;
        cleaner.clean(&mut conversation.session)?;
        let mut waiting = VecDeque::new();
        for (outline, source) in conversation.chats.iter().zip(sources) {
            waiting.push_back(ChatProgress::new(outline.clone(), source, &mut cleaner)?);
        }
        Ok(Export {
            store: Arc::clone(&self.store),
            conversation,
            cleaner,
            document,
            stage: Stage::Start,
            waiting,
            open: Vec::new(),
        })
    }
}

impl Export {
    /// The further chats that the document leaves out, because their databases could not be read.
    pub fn unreadable_chats(&self) -> &[UnreadableChat] {
        &self.conversation.unreadable_chats
    }

    /// How many different secrets have been found so far. They are in the document, unless the
    /// options say to [redact](ExportOptions::redact) them.
    pub fn secrets(&self) -> usize {
        self.cleaner.secrets()
    }

    /// The next piece of the document, or `None` after the last. Each piece shows its turns as they
    /// are at that moment. If a turn is erased between two of its pieces, the call fails.
    pub async fn next_piece(&mut self) -> Result<Option<String>> {
        if self.open.is_empty() {
            self.open.extend(self.waiting.pop_front());
        }
        let mut piece = String::new();
        let written = match (self.stage, self.open.last_mut()) {
            (Stage::Done, _) => return Ok(None),
            (Stage::Start, _) => {
                self.stage = Stage::Chats;
                self.document.start(&mut piece, &self.conversation)
            }
            (Stage::Chats, Some(progress)) => {
                progress.read(&self.store, &mut self.cleaner).await?;
                self.render(&mut piece)
            }
            (Stage::Chats, None) => {
                self.stage = Stage::Done;
                self.document.end(&mut piece, &self.conversation)
            }
        };
        written
            .map_err(|_| InvalidValue::new("the conversation cannot be written in this format"))?;
        Ok(Some(piece))
    }

    /// Renders what has been read of the open chat, up to the next subagent that is nested in it.
    fn render(&mut self, out: &mut String) -> fmt::Result {
        while let Some(progress) = self.open.last_mut()
            && let Some(section) = progress.sections.pop_front()
        {
            match section {
                Section::StartChat => self.document.start_chat(out, &progress.chat)?,
                Section::StartTurn(turn, number) => self.document.start_turn(out, &turn, number)?,
                Section::Part(part) => self.document.part(out, &part)?,
                Section::Subagent(uri) if self.document.nests_subagents() => {
                    if let Some(at) = self.waiting.iter().position(|it| it.chat.resource == uri) {
                        self.open.extend(self.waiting.remove(at));
                    }
                }
                Section::Subagent(_) => {}
                Section::EndTurn(turn) => self.document.end_turn(out, &turn)?,
                Section::EndChat => {
                    self.document.end_chat(out, &progress.chat)?;
                    self.open.pop();
                    break;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export")
            .field("stage", &self.stage)
            .finish_non_exhaustive()
    }
}
