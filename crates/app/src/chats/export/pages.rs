//! Reading a chat a few megabytes at a time.

use std::ops::Range;

use chatalog_domain::{StorageId, TurnOffset};
use chatalog_ports::{StoredChat, TurnScope};

use crate::Result;
use crate::store::{PAGE_BYTES, Store};

/// The positions of all turns.
pub(super) const ALL: Range<u32> = 0..u32::MAX;

/// Reads the page at `start`, without the turns from the position `end` on. Also returns where the
/// next page starts.
pub(super) async fn read(
    store: &Store,
    storage: &StorageId,
    start: TurnOffset,
    end: u32,
) -> Result<(StoredChat, Option<TurnOffset>)> {
    let scope = TurnScope::From {
        start,
        bytes: PAGE_BYTES,
        may_split: true,
    };
    let mut page = store.read_chat(storage, scope).await?;
    let next = page.next_page(scope).filter(|it| it.position < end);
    page.turns.retain(|it| it.position < Some(end));
    Ok((page, next))
}
