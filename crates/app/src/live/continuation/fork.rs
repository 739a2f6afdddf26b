//! Having an agent copy a conversation for a fork.

use chatalog_domain::{ChatInfo, ChatKind, ChatOrigin, ChatRecord, StoredTurn};
use chatalog_ports::AgentErrorKind::NoHistory;
use chatalog_ports::{ChatEdit, Opening, TurnScope};

use super::{Continuation, unknown_turns};
use crate::live::transcripts::TranscriptState;
use crate::store::ChatRef;
use crate::{Error, Result};

impl Continuation {
    /// Gives a fork a conversation of its own, if its agent can copy that of the source. An agent copies
    /// a conversation in its current state, so this cannot wait until the fork's first turn runs.
    pub(super) async fn fork_conversation(&self, record: &ChatRecord) -> Result<()> {
        let opening = self.fork_opening(record).await?;
        let Some(_lease) = self.store.take_lease(&record.entry.storage).await? else {
            return Ok(());
        };
        // Do this first, because an import can find the agent's copy before we learn its id.
        self.keep_inherited_turns(record).await?;
        if let Some(opening) = opening {
            match self.launch(record, opening).await {
                Ok(mut agent) => agent.close().await,
                // The agent cannot fork, so it will get a brief.
                Err(Error::Agent(error)) if error.kind() == NoHistory => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Returns how the agent can fork the conversation itself. The protocol can do that only at a
    /// conversation's end.
    async fn fork_opening(&self, record: &ChatRecord) -> Result<Option<Opening>> {
        let Some(ChatOrigin::Fork { chat, turn_id, .. }) = &record.entry.origin else {
            return Err(unknown_turns().into());
        };
        let chats = self.chats.list(&record.session).await?;
        let is_source = |it: &ChatInfo| it.resource == *chat && it.kind != ChatKind::Subagent;
        let source = chats.into_iter().find(is_source);
        let Some((id, Some(backing))) = source.map(|it| (it.id, it.backing)) else {
            return Ok(None);
        };
        let source = ChatRef::new(&record.session, &id);
        let source = self.current_record(&source).await?;
        let found = self.transcripts.find(Some(&backing)).await?;
        if self.transcripts.state_of(&source, &found).await? != TranscriptState::Available {
            return Ok(None);
        }
        let (theirs, source) = self.latest_with(&source, &found).await?;
        let ours = self.store.last_turn(&record.entry.storage).await?;
        let is_fork_point = |last: &StoredTurn| last.turn.id == *turn_id;
        match (ours.filter(is_fork_point), theirs.filter(is_fork_point)) {
            (Some(_), Some(last)) if !self.is_running(last.turn.clone(), source) => {
                Ok(Some(Opening::Fork(backing.id)))
            }
            _ => Ok(None),
        }
    }

    /// Marks the inherited turns as recorded. An agent's fork can give them new ids, and an import
    /// recognises only recorded turns without a matching id.
    async fn keep_inherited_turns(&self, record: &ChatRecord) -> Result<()> {
        let chats = &self.chat_store;
        let storage = &record.entry.storage;
        let mut turns = chats.read(storage, TurnScope::Current).await?.turns;
        turns.retain_mut(|turn| !std::mem::replace(&mut turn.recorded, true));
        Ok(chats.write(storage, None, ChatEdit::turns(turns)).await?)
    }
}
