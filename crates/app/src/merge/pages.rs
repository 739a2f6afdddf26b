//! Reading all the turns of a chat, a page at a time.

use chatalog_domain::{ChatRecord, StoredTurn, TurnId, TurnOffset, TurnSummary};
use chatalog_ports::{ChatStore, TurnScope};

use crate::Result;
use crate::chats::UriMap;
use crate::store::PAGE_BYTES;

/// How many turns are read at once by their ids.
pub(super) const TURNS_AT_ONCE: usize = 16;

/// One chat in either store.
#[derive(Clone, Copy)]
pub(super) struct ChatReader<'a> {
    pub(super) chats: &'a dyn ChatStore,
    pub(super) record: &'a ChatRecord,
    /// Rewrites the links to subagents, if the session has another URI here.
    pub(super) links: Option<&'a UriMap>,
}

/// The current turns in order, and then the rewound ones.
pub(super) struct Pages<'a> {
    reader: ChatReader<'a>,
    next: Option<TurnOffset>,
    rewound: Vec<TurnId>,
}

/// The summaries of a chat's turns.
#[derive(Default)]
pub(super) struct Summaries {
    pub(super) current: Vec<TurnSummary>,
    pub(super) rewound: Vec<TurnSummary>,
}

impl<'a> ChatReader<'a> {
    pub(super) async fn pages(self) -> Result<Pages<'a>> {
        let entries = self.chats.entries(&self.record.entry.storage, None).await?;
        let rewound = entries
            .into_iter()
            .filter(|it| it.position.is_none())
            .map(|it| it.id)
            .collect();
        Ok(Pages {
            reader: self,
            next: Some(TurnOffset::default()),
            rewound,
        })
    }

    pub(super) async fn summaries(self) -> Result<Summaries> {
        let mut pages = self.pages().await?;
        let mut summaries = Summaries::default();
        while let Some(page) = pages.next().await? {
            for turn in page {
                let list = if turn.position.is_some() {
                    &mut summaries.current
                } else {
                    &mut summaries.rewound
                };
                list.push(TurnSummary::of(&turn));
            }
        }
        Ok(summaries)
    }

    pub(super) async fn turns(self, ids: Vec<TurnId>) -> Result<Vec<StoredTurn>> {
        Ok(self.relink(self.chats.turns(&self.record.entry.storage, ids).await?))
    }

    fn relink(self, mut turns: Vec<StoredTurn>) -> Vec<StoredTurn> {
        if let Some(links) = self.links {
            links.rewrite_links(&mut turns);
        }
        turns
    }
}

impl Pages<'_> {
    pub(super) async fn next(&mut self) -> Result<Option<Vec<StoredTurn>>> {
        let reader = self.reader;
        if let Some(start) = self.next {
            let scope = TurnScope::From {
                start,
                bytes: PAGE_BYTES,
                may_split: false,
            };
            let page = reader
                .chats
                .read(&reader.record.entry.storage, scope)
                .await?;
            self.next = page.next_page(scope);
            return Ok(Some(reader.relink(page.turns)));
        }
        let ids: Vec<_> = self
            .rewound
            .drain(..self.rewound.len().min(TURNS_AT_ONCE))
            .collect();
        if ids.is_empty() {
            return Ok(None);
        }
        reader.turns(ids).await.map(Some)
    }
}

impl Summaries {
    pub(super) fn both(&self) -> [&[TurnSummary]; 2] {
        [&self.current, &self.rewound]
    }
}
