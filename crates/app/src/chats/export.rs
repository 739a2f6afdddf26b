//! Rendering a conversation piece by piece, so that it need not fit in memory.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use chatalog_domain::{Chat, InvalidValue, SessionLink, StorageId, Turn, TurnId, TurnOffset};
use chatalog_ports::{StoredChat, TurnScope};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Chats, Conversation, UnreadableChat, markdown};
use crate::store::{PAGE_BYTES, Store};
use crate::{Error, Result};

/// The kind of document that an [`Export`] gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// The Markdown that [`Conversation::markdown`] gives, in pieces of whole lines.
    Markdown,
    /// The JSON of a [`Conversation`], on one line.
    Json,
}

/// A conversation as a document, in pieces of a few megabytes or of one part of a turn.
pub struct Export {
    store: Arc<Store>,
    format: ExportFormat,
    steps: VecDeque<Step>,
    unreadable_chats: Vec<UnreadableChat>,
}

enum Step {
    Text(String),
    Turns(Box<Place>),
}

/// How far a chat has been rendered.
struct Place {
    /// The chat without any turns.
    chat: Chat,
    active_turn: Option<TurnId>,
    storage: StorageId,
    next: TurnOffset,
    /// The turn whose first parts have been rendered.
    open_turn: Option<TurnId>,
}

impl Chats {
    /// Reads every turn once, since the document starts with their usage.
    pub(crate) async fn export(&self, link: &SessionLink, format: ExportFormat) -> Result<Export> {
        let (entry, first, further) = self.linked_chats(link).await?;
        let mut conversation = Conversation {
            chats: vec![self.outline(&first).await?],
            session: self.listing.row(entry).await,
            earlier_turns: 0,
            unreadable_chats: Vec::new(),
        };
        let mut databases = vec![first];
        for entry in further {
            let read = self.outline(&entry.storage).await;
            databases.extend(read.is_ok().then_some(entry.storage));
            conversation.add(entry.id, read);
        }

        let header = fmt::from_fn(|f| markdown::header(&conversation, f)).to_string();
        let chats = std::mem::take(&mut conversation.chats);
        let (header, footer) = match format {
            ExportFormat::Markdown => (
                header,
                fmt::from_fn(|f| markdown::footer(&conversation, f)).to_string(),
            ),
            ExportFormat::Json => around(&conversation, "chats")?,
        };
        let mut steps = VecDeque::from([Step::Text(header)]);
        for (at, (mut chat, storage)) in chats.into_iter().zip(databases).enumerate() {
            if at > 0 && format == ExportFormat::Json {
                steps.push_back(Step::Text(",".to_owned()));
            }
            chat.turns = Vec::new();
            let active_turn = chat.active_turn.take().map(|it| it.id);
            steps.push_back(Step::Turns(Box::new(Place {
                chat,
                active_turn,
                storage,
                next: TurnOffset::default(),
                open_turn: None,
            })));
        }
        steps.push_back(Step::Text(footer));
        Ok(Export {
            store: Arc::clone(&self.store),
            format,
            steps,
            unreadable_chats: conversation.unreadable_chats,
        })
    }

    /// Reads a chat, and keeps only the outlines of its turns.
    async fn outline(&self, storage: &StorageId) -> Result<Chat> {
        let (mut outlines, mut start) = (Vec::new(), TurnOffset::default());
        loop {
            let (StoredChat { record, mut turns }, next) =
                page(&self.store, storage, start).await?;
            for stored in &mut turns {
                drop(stored.turn.take_content());
            }
            outlines.extend(turns.into_iter().skip(usize::from(start.part > 0)));
            match next {
                Some(next) => start = next,
                None => {
                    return self
                        .with_queue(
                            storage,
                            StoredChat {
                                record,
                                turns: outlines,
                            },
                        )
                        .await;
                }
            }
        }
    }
}

impl Export {
    /// The further chats that the document leaves out, because their databases could not be read.
    pub fn unreadable_chats(&self) -> &[UnreadableChat] {
        &self.unreadable_chats
    }

    /// The next piece of the document, or `None` after the last. Each piece shows its turns as they
    /// are at that moment. If a turn is erased between two of its pieces, the call fails.
    pub async fn next_piece(&mut self) -> Result<Option<String>> {
        let Some(Step::Turns(place)) = self.steps.front_mut() else {
            return Ok(self.steps.pop_front().and_then(Step::into_text));
        };
        let (read, next) = page(&self.store, &place.storage, place.next).await?;
        let (piece, is_last) = place.render(self.format, read, next)?;
        if is_last {
            self.steps.pop_front();
        }
        Ok(Some(piece))
    }
}

impl Place {
    /// Renders a page, and moves on to `next`. Also returns whether the chat is complete.
    fn render(
        &mut self,
        format: ExportFormat,
        page: StoredChat,
        next: Option<TurnOffset>,
    ) -> Result<(String, bool)> {
        if self
            .open_turn
            .as_ref()
            .is_some_and(|open| page.turns.first().is_none_or(|it| it.turn.id != *open))
        {
            return Err(Error::Conflict {
                session: page.record.session,
            });
        }
        let (opening, closing) = format.around_turns(&self.chat)?;
        let mut piece = if self.next == TurnOffset::default() {
            opening
        } else {
            String::new()
        };
        let count = page.turns.len();
        for (at, mut turn) in page.turns.into_iter().map(|it| it.turn).enumerate() {
            let is_active = self.active_turn.as_ref() == Some(&turn.id);
            if !is_active {
                turn.close();
            }
            let is_continued = self.open_turn.take().is_some();
            let [start, parts, end] = format.turn(&mut turn, is_continued)?;
            if !is_continued {
                piece += format.before_turn(at == 0 && self.next.position == 0, is_active);
                piece += &start;
            }
            piece += &parts;
            if at + 1 == count && next.is_some_and(|it| it.part > 0) {
                self.open_turn = Some(turn.id);
                break;
            }
            piece += &end;
            if is_active {
                // The array of turns has been closed before the active turn.
                return Ok((piece + closing.trim_start_matches(']'), true));
            }
        }
        let Some(next) = next else {
            return Ok((piece + &closing, true));
        };
        self.next = next;
        Ok((piece, false))
    }
}

impl ExportFormat {
    fn around_turns(self, chat: &Chat) -> Result<(String, String)> {
        match self {
            Self::Markdown => Ok((
                fmt::from_fn(|f| markdown::heading(chat, f)).to_string(),
                String::new(),
            )),
            Self::Json => around(chat, "turns"),
        }
    }

    fn before_turn(self, is_first: bool, is_active: bool) -> &'static str {
        match self {
            Self::Json if is_active => r#"],"activeTurn":"#,
            Self::Json if !is_first => ",",
            _ => "",
        }
    }

    /// A turn's start, parts and end. If it is continued, its parts follow earlier ones.
    fn turn(self, turn: &mut Turn, is_continued: bool) -> Result<[String; 3]> {
        if self == Self::Markdown {
            let sections = [markdown::turn_start, markdown::parts, markdown::turn_end];
            return Ok(sections.map(|section| fmt::from_fn(|f| section(turn, f)).to_string()));
        }
        let mut parts = String::new();
        for part in std::mem::take(&mut turn.response_parts) {
            parts += if is_continued || !parts.is_empty() {
                ","
            } else {
                ""
            };
            parts += &json(&part)?;
        }
        let (start, end) = around(turn, "responseParts")?;
        Ok([start, parts, end])
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Export")
            .field("format", &self.format)
            .finish_non_exhaustive()
    }
}

impl Step {
    fn into_text(self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text),
            Self::Turns(..) => None,
        }
    }
}

async fn page(
    store: &Store,
    storage: &StorageId,
    start: TurnOffset,
) -> Result<(StoredChat, Option<TurnOffset>)> {
    let scope = TurnScope::From {
        start,
        bytes: PAGE_BYTES,
        may_split: true,
    };
    let read = store.read_chat(storage, scope).await?;
    let next = read.next_page(scope);
    Ok((read, next))
}

/// The JSON of `value` before and after the items of its empty array with this name.
fn around(value: &impl Serialize, name: &str) -> Result<(String, String)> {
    let whole = json(value)?;
    // A text search could find the name within a host's `_meta`.
    let members: HashMap<&str, &RawValue> = serde_json::from_str(&whole).map_err(invalid)?;
    let array = members.get(name).ok_or_else(|| invalid(name))?.get();
    let (beginning, end) = whole.split_at(array.as_ptr().addr() - whole.as_ptr().addr() + 1);
    Ok((beginning.to_owned(), end.to_owned()))
}

fn invalid(cause: impl fmt::Display) -> Error {
    InvalidValue::new(cause.to_string()).into()
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(invalid)
}
