//! Reading what has changed in a chat, as pages for the index.

use chatalog_domain::search::{Document, DocumentBuilder};
use chatalog_domain::usage::Spending;
use chatalog_domain::{ChatRecord, Title, TurnOffset};
use chatalog_ports::{ChatStore, IndexPage, StoreError, TurnScope};

use super::Search;
use crate::Error;
use crate::store::PAGE_BYTES;

/// How much of a chat is read to find the prompt that its title came from.
const TITLE_BYTES: usize = 256 << 10;

/// How many rewound turns are read at once.
const REWOUND_AT_ONCE: usize = 16;

/// Why a chat was not indexed.
#[derive(Debug, thiserror::Error)]
pub(super) enum IndexingError {
    #[error(transparent)]
    Chat(#[from] StoreError),
    #[error(transparent)]
    Index(#[from] Error),
}

pub(super) struct ChatReader<'a> {
    chats: &'a dyn ChatStore,
    record: ChatRecord,
    /// The next page, with only the titles so far.
    page: Option<IndexPage>,
    /// Where the next read of turns starts, or `None` if no changed turn is left.
    next: Option<TurnOffset>,
    builder: DocumentBuilder,
    /// What the turns in the builder spent.
    spent: Vec<Spending>,
    /// The position of the last turn that a fork began with.
    inherited: Option<u32>,
}

impl<'a> ChatReader<'a> {
    /// `page` is an empty first page. For the default chat, pass the session's `title` too.
    pub(super) async fn open(
        search: &'a Search,
        mut page: IndexPage,
        title: Option<Title>,
    ) -> Result<Self, IndexingError> {
        let (chats, storage) = (&*search.chat_store, page.chat.storage.clone());
        let (mut record, changes) = chats.changes(&storage).await?;
        record.entry.storage = storage.clone();
        if record.lacks_title_basis() {
            let first = TurnScope::From {
                start: TurnOffset::default(),
                bytes: TITLE_BYTES,
                may_split: true,
            };
            record.recover_title_basis(&chats.read(&storage, first).await?.turns);
        }
        page.documents
            .extend(Document::of_titles(&record, title.as_ref()));
        page.progress.revision = changes.revision();
        if let Some(old) = page.expected {
            page.start = match changes
                .since(old.revision)
                .into_iter()
                .chain(old.rest)
                .min()
            {
                Some(first) => Some(
                    search
                        .index
                        .document_start(page.chat.clone(), first)
                        .await
                        .map_err(Error::from)?,
                ),
                None => None,
            };
        }
        if page
            .expected
            .is_none_or(|old| changes.has_rewound_since(old.revision))
        {
            page.rewound = Some(rewound_spendings(chats, &record).await?);
        }
        let mut inherited = None;
        if let Some(turn) = &record.entry.inherited_turn {
            inherited = chats.position(&storage, turn).await?;
        }
        Ok(Self {
            chats,
            next: page.start,
            builder: DocumentBuilder::new(record.entry.id.clone(), page.start.unwrap_or_default()),
            page: Some(page),
            spent: Vec::new(),
            record,
            inherited,
        })
    }

    pub(super) async fn next_page(&mut self) -> Result<Option<IndexPage>, StoreError> {
        let (mut page, start) = match (self.page.take(), self.next) {
            (Some(page), Some(start)) => (page, start),
            (page, _) => return Ok(page),
        };
        let scope = TurnScope::From {
            start,
            bytes: PAGE_BYTES,
            may_split: true,
        };
        let read = self.chats.read(&self.record.entry.storage, scope).await?;
        self.next = read.next_page(scope);
        self.builder.add(start, &read.turns);
        // A long turn comes in several pieces, each with its whole usage.
        self.spent.retain(|it| it.position < Some(start.position));
        let spent = Spending::of(&self.record, &read.turns).into_iter();
        self.spent
            .extend(spent.filter(|it| it.position > self.inherited));
        drop(read);

        if self.next.is_none() {
            page.documents.extend(self.builder.finish());
            page.spent = std::mem::take(&mut self.spent);
            return Ok(Some(page));
        }
        let (documents, rest) = self.builder.take_finished();
        let (rewound, mut next) = (page.rewound.take(), page.clone());
        page.progress.rest = Some(rest);
        (next.expected, next.start) = (Some(page.progress), Some(rest));
        self.page = Some(next);
        page.documents.extend(documents);
        page.spent = self
            .spent
            .extract_if(.., |it| it.position < Some(rest.position))
            .collect();
        Ok(Some(IndexPage { rewound, ..page }))
    }
}

async fn rewound_spendings(
    chats: &dyn ChatStore,
    chat: &ChatRecord,
) -> Result<Vec<Spending>, StoreError> {
    let entries = chats.entries(&chat.entry.storage, None).await?.into_iter();
    let ids: Vec<_> = entries
        .filter(|it| it.position.is_none())
        .map(|it| it.id)
        .collect();
    let mut spent = Vec::new();
    for ids in ids.chunks(REWOUND_AT_ONCE) {
        spent.extend(Spending::of(
            chat,
            &chats.turns(&chat.entry.storage, ids.to_vec()).await?,
        ));
    }
    Ok(spent)
}
