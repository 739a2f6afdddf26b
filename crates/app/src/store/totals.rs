//! Copying the totals of a session's further chats into its record.

use chatalog_domain::{ChatEntry, ChatTotals, SessionRecord, Totals, TurnOffset};
use chatalog_ports::{StoreError, TurnScope};

use super::{PAGE_BYTES, Store};

impl Store {
    pub(crate) async fn read_totals(
        &self,
        record: &mut SessionRecord,
        chat: &ChatEntry,
    ) -> Result<(), StoreError> {
        let Some(all) = self.chats.totals(&chat.storage).await? else {
            return Ok(());
        };
        let mut inherited = record
            .totals
            .get(&chat.id)
            .and_then(|it| it.inherited.clone());
        if inherited.is_none() && chat.inherited_turn.is_some() {
            inherited = Some(self.inherited_totals(chat).await?);
        }
        record
            .totals
            .insert(chat.id.clone(), ChatTotals { all, inherited });
        Ok(())
    }

    async fn inherited_totals(&self, chat: &ChatEntry) -> Result<Totals, StoreError> {
        let (mut totals, mut next) = (ChatTotals::default(), Some(TurnOffset::default()));
        while let Some(start) = next.filter(|_| totals.inherited.is_none()) {
            let scope = TurnScope::From {
                start,
                bytes: PAGE_BYTES,
                may_split: false,
            };
            let page = self.chats.read(&chat.storage, scope).await?;
            totals.count(chat, &page.turns);
            next = page.next_page(scope);
        }
        Ok(totals.inherited.unwrap_or_default())
    }
}
