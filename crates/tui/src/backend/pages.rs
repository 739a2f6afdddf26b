//! Reading a page of a chat. Only the turns near the target are read, a few at a time.

use std::cmp::Reverse;
use std::ops::Range;

use chatalog::{ChatHandle, ChatInfo, Chatalog, TurnQuery};
use tokio::task::{self, JoinError};

use crate::messages::{Reading, Target};
use crate::transcript::Direction::{Backward, Forward};
use crate::transcript::{self, Direction, Format, Mark, Page, Position, Row};

/// How many turns are in memory at once. One turn can hold megabytes of tool output.
const BATCH: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("{}", .0.with_cause())]
    Store(#[from] chatalog::Error),
    #[error("cannot lay out a turn: {0}")]
    Layout(#[from] JoinError),
}

type Result<T> = std::result::Result<T, ReadError>;

/// The page around the target, or `None` if a seek finds nothing or goes stale.
pub(crate) async fn read(
    store: &Chatalog,
    reading: &Reading,
    is_stale: impl Fn() -> bool,
) -> Result<Option<Page>> {
    let session = store.session(&reading.session);
    let mut chat = Source::open(session.chat(reading.chat.clone()), &reading.format).await?;
    let target = match reading.target {
        Target::At(position) | Target::Around(position) => position,
        Target::MatchIn(turn) => Position::of_turn(turn),
        Target::LastTurn => Position::of_turn(chat.turn_count.saturating_sub(1)),
        Target::End => Position::END,
        Target::Seek(from, direction, mark) => {
            let mut found = chat.seek(Some(from), direction, mark, &is_stale).await?;
            if found.is_none() && mark == Mark::Match {
                let mut chats = session.chats().await?;
                if direction == Backward {
                    chats.reverse();
                }
                let later = chats.into_iter().skip_while(|it| it.id != reading.chat);
                found = chat.seek_among(later, direction, &is_stale).await?;
            }
            let Some(found) = found else { return Ok(None) };
            found
        }
        Target::Find(from) => {
            let mut found = chat
                .seek(Some(from), Forward, Mark::Match, &is_stale)
                .await?;
            if found.is_none() {
                // Start just past the position, whose own row may match.
                let from = Position {
                    byte: from.byte + 1,
                    ..from
                };
                found = chat
                    .seek(Some(from), Backward, Mark::Match, &is_stale)
                    .await?;
            }
            if found.is_none() {
                let chats = session.chats().await?.into_iter();
                found = chat.seek_among(chats, Forward, &is_stale).await?;
            }
            let Some(found) = found else { return Ok(None) };
            found
        }
    };
    let mut page = chat.page(target, reading.margin).await?;
    if let Target::MatchIn(turn) = reading.target {
        let rows = page.rows.iter().filter(|it| it.position.turn == turn);
        let best = rows.min_by_key(|it| Reverse(it.matches));
        page.target = best.map_or(target, |it| it.position);
    }
    Ok(Some(page))
}

/// A chat, as rows.
struct Source<'a> {
    chat: ChatHandle,
    format: &'a Format,
    turn_count: u32,
}

impl<'a> Source<'a> {
    async fn open(chat: ChatHandle, format: &'a Format) -> Result<Self> {
        let last = chat.turns(TurnQuery::last(1)).await?;
        let turn_count = last.start + u32::from(!last.turns.is_empty());
        Ok(Self {
            chat,
            format,
            turn_count,
        })
    }

    /// The target's turn, with at least `margin` rows on each side of it if the chat has them.
    async fn page(&self, target: Position, margin: usize) -> Result<Page> {
        let mut start = target.turn.min(self.turn_count.saturating_sub(1));
        let mut end = self.turn_count.min(start + 1);
        let own = self.rows(start..end).await?;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        while after.len() < margin && end < self.turn_count {
            let next = self.turn_count.min(end + BATCH);
            after.extend(self.rows(end..next).await?);
            end = next;
        }
        while before.len() < margin && start > 0 {
            let next = start.saturating_sub(BATCH);
            before.splice(..0, self.rows(next..start).await?);
            start = next;
        }
        Ok(Page {
            chat: self.chat.id().clone(),
            rows: before.into_iter().chain(own).chain(after).collect(),
            turn_count: self.turn_count,
            target,
        })
    }

    async fn seek(
        &self,
        from: Option<Position>,
        direction: Direction,
        mark: Mark,
        is_stale: impl Fn() -> bool,
    ) -> Result<Option<Position>> {
        let mut left = match (from, direction) {
            (None, _) => 0..self.turn_count,
            (Some(from), Forward) => from.turn..self.turn_count,
            (Some(from), Backward) => 0..self.turn_count.min(from.turn + 1),
        };
        while !left.is_empty() && !is_stale() {
            let size = BATCH.min(left.end - left.start);
            let batch = if direction == Forward {
                left.start += size;
                left.start - size..left.start
            } else {
                left.end -= size;
                left.end..left.end + size
            };
            if let Some(found) = mark.seek(&self.rows(batch).await?, from, direction) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Moves to the first of the other `chats` that has a match.
    async fn seek_among(
        &mut self,
        chats: impl Iterator<Item = ChatInfo>,
        direction: Direction,
        is_stale: impl Fn() -> bool,
    ) -> Result<Option<Position>> {
        let own = self.chat.id().clone();
        for info in chats.filter(|it| it.id != own).take_while(|_| !is_stale()) {
            let other = Self::open(self.chat.session().chat(info.id), self.format).await?;
            if let Some(found) = other.seek(None, direction, Mark::Match, &is_stale).await? {
                *self = other;
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn rows(&self, turns: Range<u32>) -> Result<Vec<Row>> {
        let query = TurnQuery::last(turns.end - turns.start).before(turns.end);
        let page = self.chat.turns(query).await?;
        let format = self.format.clone();
        // A long turn must not hold up the searches on this runtime.
        let rows = task::spawn_blocking(move || {
            // If the chat was truncated meanwhile, the store gives earlier turns.
            let read = (page.start..)
                .zip(&page.turns)
                .filter(|(at, _)| turns.contains(at));
            read.flat_map(|(at, turn)| transcript::rows(turn, at, &format))
                .collect()
        });
        Ok(rows.await?)
    }
}
