//! What the picker's thread and the backend tell each other.

use std::sync::mpsc;

use chatalog::{ChatId, ChatInfo, ImportProgress, ProviderId, SearchMatch, SessionRow, SessionUri};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use crate::transcript::{Direction, Format, Mark, Page, Position};

/// A request for the list.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Listing {
    pub(crate) scope: Scope,
    pub(crate) limit: usize,
    /// Raised to ask again after the store has changed.
    pub(crate) revision: u64,
}

/// Which sessions the person has asked for.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Scope {
    pub(crate) words: String,
    pub(crate) providers: Vec<ProviderId>,
    pub(crate) include_archived: bool,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) row: SessionRow,
    pub(crate) matches: Vec<SearchMatch>,
}

/// A request for a page of a conversation.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reading {
    pub(crate) session: SessionUri,
    pub(crate) chat: ChatId,
    pub(crate) target: Target,
    pub(crate) format: Format,
    /// How many rows the page needs before and after its target.
    pub(crate) margin: usize,
    /// Distinguishes a repeated request from an earlier one.
    pub(crate) serial: u64,
}

/// Where in a chat to read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Target {
    At(Position),
    /// What the pane shows already.
    Around(Position),
    /// The best match in the turn with this index.
    MatchIn(u32),
    LastTurn,
    End,
    /// The nearest mark from a position. A match can be in another chat of the session.
    Seek(Position, Direction, Mark),
    /// The next match, or else the previous match, or else a match in any other chat.
    Find(Position),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Change {
    Title(String),
    Pinned(bool),
    Archived(bool),
}

#[derive(Debug)]
pub(crate) enum Reply {
    Listed(Listing, Result<Vec<Entry>, String>),
    /// `None` if a seek found nothing.
    Read(Reading, Result<Option<Page>, String>),
    Chats(SessionUri, Vec<ChatInfo>),
    /// These sessions have changed. `None` means that any may have.
    Changed(Option<Vec<SessionUri>>),
    Importing(ImportProgress),
    Imported {
        problems: usize,
    },
    Edited(Box<SessionRow>, &'static str),
    Failed(String),
}

/// A request that is never replaced by a later one.
#[derive(Debug, PartialEq)]
pub(crate) enum Job {
    Edit(SessionUri, Change),
    ListChats(SessionUri),
}

/// The picker's ends of the channels.
pub(crate) struct Client {
    listing: watch::Sender<Option<Listing>>,
    reading: watch::Sender<Option<Reading>>,
    pub(crate) jobs: UnboundedSender<Job>,
    pub(crate) replies: mpsc::Receiver<Reply>,
}

/// The backend's ends. A `watch` holds only the latest request, so a stale one is never started.
pub(crate) struct Server {
    pub(crate) listing: watch::Receiver<Option<Listing>>,
    pub(crate) reading: watch::Receiver<Option<Reading>>,
    pub(crate) jobs: UnboundedReceiver<Job>,
    pub(crate) replies: Replies,
}

#[derive(Clone)]
pub(crate) struct Replies(mpsc::Sender<Reply>);

pub(crate) fn channels() -> (Client, Server) {
    let listing = watch::channel(None);
    let reading = watch::channel(None);
    let jobs = unbounded_channel();
    let replies = mpsc::channel();
    let client = Client {
        listing: listing.0,
        reading: reading.0,
        jobs: jobs.0,
        replies: replies.1,
    };
    let server = Server {
        listing: listing.1,
        reading: reading.1,
        jobs: jobs.1,
        replies: Replies(replies.0),
    };
    (client, server)
}

impl Client {
    /// Sends the requests that differ from the last ones.
    pub(crate) fn ask(&self, listing: &Listing, reading: Option<&Reading>) {
        if self.listing.borrow().as_ref() != Some(listing) {
            self.listing.send_replace(Some(listing.clone()));
        }
        if self.reading.borrow().as_ref() != reading {
            self.reading.send_replace(reading.cloned());
        }
    }
}

impl Replies {
    /// Gives the reply back if the picker has closed.
    pub(crate) fn send(&self, reply: Reply) -> Option<Reply> {
        self.0.send(reply).err().map(|it| it.0)
    }
}
