//! The visible part of a conversation. The preview and the reader are the same pager at two sizes.

use std::sync::atomic::{AtomicU64, Ordering};

use chatalog::{ChatId, SessionLink, SessionUri};

use super::keys::Step;
use crate::messages::{Entry, Reading, Target};
use crate::transcript::{Direction, Format, Mark, Page, Position, Row, RowKind};

pub(crate) struct Pager {
    pub(crate) page: Option<Page>,
    /// Why there is no page.
    pub(crate) failure: Option<String>,
    /// The row of the last jump, from which the next one starts while that row is visible.
    pub(crate) focus: Option<Position>,
    /// The index of the first visible row.
    top: usize,
    height: usize,
    request: Reading,
    is_waiting: bool,
    /// Whether the session has changed since the request was made.
    is_outdated: bool,
    /// The places from which subagents were opened.
    parents: Vec<(ChatId, Position)>,
}

impl Pager {
    /// Opens a session at its best match, or else at its last turn.
    pub(super) fn new(entry: &Entry) -> Self {
        // A chat whose title matches opens at its first turn, which the title usually comes from.
        let found = entry.matches.iter().min_by_key(|it| it.turn.is_none());
        let (chat, target) = match found {
            Some(found) => {
                let turn = found.turn_number.unwrap_or(1).saturating_sub(1);
                (found.chat.clone(), Target::MatchIn(turn))
            }
            None => (ChatId::default_chat(), Target::LastTurn),
        };
        Self {
            page: None,
            failure: None,
            focus: None,
            top: 0,
            height: 0,
            request: Reading {
                session: entry.row.session.clone(),
                chat,
                target,
                format: Format {
                    terms: terms(entry),
                    ..Format::default()
                },
                margin: 0,
                serial: next_serial(),
            },
            is_waiting: true,
            is_outdated: false,
            parents: Vec::new(),
        }
    }

    /// The request that awaits its reply. There is none until the pager has a size.
    pub(crate) fn request(&self) -> Option<&Reading> {
        (self.is_waiting && self.height > 0).then_some(&self.request)
    }

    pub(crate) fn session(&self) -> &SessionUri {
        &self.request.session
    }

    pub(crate) fn chat(&self) -> &ChatId {
        &self.request.chat
    }

    /// The chat to continue. A subagent cannot be continued, so its session is.
    pub(super) fn link(&self) -> SessionLink {
        match self.chat() {
            chat if chat.is_subagent() => self.session().link(),
            chat => self.session().link().with_chat(chat.clone()),
        }
    }

    pub(crate) fn is_seeking(&self) -> bool {
        self.is_waiting && matches!(self.request.target, Target::Seek(..) | Target::Find(_))
    }

    pub(crate) fn visible(&self) -> &[Row] {
        let rows = self
            .page
            .as_ref()
            .map_or(&[][..], |it| &it.rows[self.top..]);
        &rows[..rows.len().min(self.height)]
    }

    /// The focused row if it is visible, or else the first one.
    pub(crate) fn position(&self) -> Position {
        let top = self.visible().first().map(|it| it.position);
        self.visible_focus().or(top).unwrap_or_default()
    }

    fn visible_focus(&self) -> Option<Position> {
        self.focus.filter(|focus| self.is_visible(*focus))
    }

    fn is_visible(&self, position: Position) -> bool {
        self.visible().iter().any(|it| it.position == position)
    }

    pub(crate) fn resize(&mut self, width: usize, height: usize) {
        if (width, height) != (self.request.format.width, self.height) {
            self.request.format.width = width;
            self.request.margin = 2 * height;
            self.height = height;
            self.reload();
        }
    }

    /// Reads the page again after its session has changed.
    pub(super) fn refresh(&mut self) {
        if self.is_waiting {
            self.is_outdated = true;
        } else if self.page.is_none() {
            self.load(self.request.target);
        } else if self.top > 0 && self.is_at_end() {
            self.load(Target::End);
        } else {
            self.reload();
        }
    }

    fn is_at_end(&self) -> bool {
        (self.page.as_ref())
            .is_some_and(|it| !it.has_later() && self.top + self.height >= it.rows.len())
    }

    /// Takes a reply, unless it is stale. Returns what to tell the person.
    pub(super) fn receive(
        &mut self,
        request: &Reading,
        page: Result<Option<Page>, String>,
    ) -> Option<String> {
        if *request != self.request {
            return None;
        }
        self.is_waiting = false;
        let notice = match (page, request.target) {
            (Ok(Some(page)), target) => {
                self.show(page, target);
                None
            }
            (Ok(None), Target::Seek(_, direction, mark)) => Some(nothing_found(direction, mark)),
            (Ok(None), _) => {
                // The page still has the highlights of the text before.
                self.reload();
                Some("Not found.".to_owned())
            }
            (Err(failure), _) if self.page.is_some() => Some(failure),
            (Err(failure), _) => {
                self.failure = Some(failure);
                None
            }
        };
        if std::mem::take(&mut self.is_outdated) {
            self.refresh();
        }
        notice
    }

    fn show(&mut self, page: Page, target: Target) {
        // The person may have scrolled since the request was made.
        let top = self.visible().first().map(|it| page.index(it.position));
        let row_of = |at| page.rows.get(page.index(at)).map(|it| it.position);
        self.focus = self.visible_focus().and_then(row_of);
        let found = row_of(page.target).unwrap_or_default();
        let index = page.index(found);
        self.request.chat = page.chat.clone();
        self.page = Some(page);
        self.failure = None;
        self.top = 0;
        match target {
            Target::Around(_) => {
                self.scroll_to(top.unwrap_or(index));
                // A narrower pane can push the focused row out.
                if let Some(focus) = self.focus.filter(|_| self.visible_focus().is_none()) {
                    self.reveal(focus);
                }
            }
            Target::End => self.scroll_to(index),
            Target::LastTurn | Target::Seek(_, _, Mark::Turn) => self.put_on_top(found),
            Target::At(_) | Target::MatchIn(_) | Target::Seek(..) | Target::Find(_) => {
                self.reveal(found);
            }
        }
    }

    pub(super) fn scroll(&mut self, step: Step) {
        self.scroll_to(step.apply(self.top, self.height));
        self.load_margins();
    }

    /// Loads more rows before the view reaches either end of the page.
    fn load_margins(&mut self) {
        let Some(page) = &self.page else { return };
        let needs_earlier = page.has_earlier() && self.top < self.height;
        let needs_later = page.has_later() && self.top + 2 * self.height > page.rows.len();
        if (needs_earlier || needs_later) && !self.is_waiting {
            self.reload();
        }
    }

    pub(super) fn go_to_edge(&mut self, direction: Direction) {
        self.focus = None;
        self.load(match direction {
            Direction::Forward => Target::End,
            Direction::Backward => Target::At(Position::default()),
        });
    }

    /// Jumps to the nearest mark. Returns what to tell the person.
    pub(super) fn seek(&mut self, direction: Direction, mark: Mark) -> Option<String> {
        if mark == Mark::Match && self.request.format.terms.is_empty() {
            return Some("Nothing to look for. Press / to find text.".to_owned());
        }
        let from = self.position();
        let Some(found) = mark.seek(&self.page.as_ref()?.rows, Some(from), direction) else {
            self.load(Target::Seek(from, direction, mark));
            return None;
        };
        match mark {
            Mark::Turn => self.put_on_top(found),
            _ if self.is_visible(found) => self.focus = Some(found),
            _ => self.reveal(found),
        }
        if self.is_waiting {
            // This jump replaces the one that is under way.
            self.load(Target::Around(found));
        }
        self.load_margins();
        None
    }

    /// Highlights other text, and jumps to it.
    pub(super) fn find(&mut self, text: &str) {
        if !text.is_empty() {
            self.request.format.terms = vec![text.to_lowercase()];
            self.load(Target::Find(self.position()));
        }
    }

    pub(super) fn toggle_details(&mut self) {
        self.request.format.details ^= true;
        self.reload();
    }

    /// Opens the focused subagent, or else the first one in view. Returns whether there is one.
    pub(super) fn open_subagent(&mut self) -> bool {
        let subagents = self.visible().iter().filter_map(|row| match &row.kind {
            RowKind::Subagent(chat) => Some((row.position, chat.clone())),
            _ => None,
        });
        let Some((position, chat)) = subagents.min_by_key(|(at, _)| Some(*at) != self.focus) else {
            return false;
        };
        self.focus = Some(position);
        self.open(chat);
        true
    }

    pub(super) fn open(&mut self, chat: ChatId) {
        self.parents.push((self.chat().clone(), self.position()));
        self.switch(chat, Position::default());
    }

    /// Returns to where this chat was opened from, if there is such a place.
    pub(super) fn back(&mut self) -> bool {
        let parent = self.parents.pop();
        parent
            .map(|(chat, position)| self.switch(chat, position))
            .is_some()
    }

    fn switch(&mut self, chat: ChatId, position: Position) {
        self.request.chat = chat;
        self.page = None;
        self.failure = None;
        self.load(Target::At(position));
    }

    /// Focuses a row, and shows its turn from the start if that leaves the row well in view.
    fn reveal(&mut self, position: Position) {
        let Some(page) = &self.page else { return };
        let index = page.index(position);
        let heading = page.index(Position::of_turn(position.turn));
        self.focus = Some(position);
        if index - heading <= self.height * 2 / 3 {
            self.scroll_to(heading);
        } else {
            self.scroll_to(index - self.height / 3);
        }
    }

    fn put_on_top(&mut self, position: Position) {
        self.focus = Some(position);
        self.scroll_to(self.page.as_ref().map_or(0, |it| it.index(position)));
    }

    fn scroll_to(&mut self, index: usize) {
        let length = self.page.as_ref().map_or(0, |it| it.rows.len());
        self.top = index.min(length.saturating_sub(self.height));
    }

    /// Reads what is in view again. A jump that is under way is repeated instead.
    fn reload(&mut self) {
        match self.visible().first() {
            Some(top) if !self.is_waiting => self.load(Target::Around(top.position)),
            _ => self.load(self.request.target),
        }
    }

    fn load(&mut self, target: Target) {
        self.request.target = target;
        self.request.serial = next_serial();
        self.is_waiting = true;
    }
}

/// A serial is unique among all pagers, since a new pager can make the same request as the last.
fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The words that the search found. They differ from what was typed if that had a typo.
fn terms(entry: &Entry) -> Vec<String> {
    let pieces = entry.matches.iter().flat_map(|it| it.snippet.pieces());
    let found = pieces.filter(|(_, is_match)| *is_match);
    let mut terms: Vec<_> = found.map(|(text, _)| text.to_lowercase()).collect();
    terms.sort();
    terms.dedup();
    terms
}

fn nothing_found(direction: Direction, mark: Mark) -> String {
    let side = match direction {
        Direction::Forward => "later",
        Direction::Backward => "earlier",
    };
    let noun = match mark {
        Mark::Turn => "turn",
        Mark::Match => "match",
        Mark::Subagent => "subagent",
    };
    format!("No {side} {noun}.")
}
