//! The database of a session or of a further chat. Both kinds have one schema.

mod image;
mod records;
#[cfg(test)]
mod tests;
mod turns;
mod writer;

use std::time::Duration;

use async_trait::async_trait;
use chatalog_domain::StorageId;
use chatalog_ports::{
    ChatStore, LockedSession, Patience, SessionStore, StoreError, StoredChat, TurnScope,
};

pub(crate) use image::image;

use crate::failure::blocking;
use crate::layout::Layout;
use crate::open::{Access, FULL_WAIT, Schema, begin_write};

const SCHEMA: Schema = Schema {
    application_id: i32::from_be_bytes(*b"CHLC"),
    // Each table and index takes at least one page, and there are thousands of small files.
    page_size: 1024,
    migrations: &[include_str!("schema.sql")],
    oldest_reader: 1,
    oldest_writer: 1,
};

const BRIEF_WAIT: Duration = Duration::from_millis(100);

/// The session and chat databases of a data directory.
#[derive(Clone)]
pub struct SqliteChatFiles {
    layout: Layout,
}

impl SqliteChatFiles {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout }
    }
}

#[async_trait]
impl SessionStore for SqliteChatFiles {
    async fn lock(
        &self,
        storage: &StorageId,
        patience: Patience,
    ) -> Result<LockedSession, StoreError> {
        let wait = match patience {
            Patience::Brief => BRIEF_WAIT,
            Patience::Full => FULL_WAIT,
        };
        blocking(self.layout.database(storage)?, move |path| {
            writer::lock(SCHEMA.open(path, Access::Write, wait)?, path)
        })
        .await
    }
}

#[async_trait]
impl ChatStore for SqliteChatFiles {
    async fn read(&self, storage: &StorageId, scope: TurnScope) -> Result<StoredChat, StoreError> {
        blocking(self.layout.database(storage)?, move |path| {
            let mut connection = SCHEMA.open(path, Access::Read, FULL_WAIT)?;
            let view = connection.transaction()?;
            Ok(StoredChat {
                record: records::CHAT.read(&view)?,
                turns: turns::read(&view, scope)?,
            })
        })
        .await
    }

    async fn write(&self, change: StoredChat) -> Result<(), StoreError> {
        let path = self.layout.database(&change.record.entry.storage)?;
        blocking(path, move |path| {
            let mut connection = SCHEMA.open(path, Access::Write, FULL_WAIT)?;
            let transaction = begin_write(&mut connection)?;
            records::CHAT.write(&transaction, &change.record)?;
            turns::replace(&transaction, &change.turns)?;
            Ok(transaction.commit()?)
        })
        .await
    }
}
