//! Writing the turns of a recording.

use chatalog_domain::{
    Activity, ChatRecord, ItemValue, Layer, QueuedMessage, StorageId, StoredTurn, Turn, TurnState,
    keys,
};
use chatalog_ports::{ChatEdit, TurnScope};

use super::{Locked, Store};
use crate::Result;

/// How many recent turns are searched for a turn's imported copy. An older copy is found only if it
/// shares an id with the turn.
const RECENT_TURNS: u32 = 64;

pub(crate) struct Written {
    /// Whether the chat's last turn is now the running one.
    pub(crate) is_running: bool,
    /// Whether a turn replaced its imported copy or got a new id. No action can express either
    /// change.
    pub(crate) is_rewritten: bool,
}

impl Store {
    /// Replaces the stored running turn with the `ended` turns and the `running` turn. An ended
    /// turn's message is removed from the queue, and the turn replaces its imported copy if there
    /// is one.
    pub(crate) async fn write_turns(
        &self,
        mut locked: Locked<'_>,
        mut chat: ChatRecord,
        ended: Vec<Turn>,
        running: Option<(Turn, Activity)>,
    ) -> Result<Written> {
        let ours = || ended.iter().chain(running.as_ref().map(|it| &it.0));
        let storage = &chat.entry.storage;
        let mut stored = self.recent_turns(storage, ours().collect()).await?;
        let is_ours = |last: &StoredTurn| last.is_live() && ours().any(|it| it.id == last.turn.id);
        let earlier_save = stored.pop_if(|last| is_ours(last));

        for turn in ours() {
            chat.note_turn(turn, self.clock.now());
        }
        let queued = |turn: &Turn| QueuedMessage::key(turn.id.as_str());
        let remove = ended.iter().map(queued).collect();
        let expected = stored.len() + ended.len();
        let repeats_an_id =
            (ended.iter()).any(|turn| stored.iter().any(|it| it.turn.id == turn.id));
        let mut turns = StoredTurn::record(ended, &stored);
        let is_rewritten = repeats_an_id || turns.len() < expected;
        chat.activity = StoredTurn::activity(&turns);

        // A replayed stream can repeat a finished turn. The stored turn is kept until the repeated
        // turn ends.
        let is_finished =
            |it: &&StoredTurn| it.position.is_none() || it.turn.state != TurnState::InProgress;
        let mut finished = turns.iter().filter(is_finished);
        let running = running.filter(|(turn, _)| finished.all(|it| it.turn.id != turn.id));
        let is_running = running.is_some();
        if let Some((turn, activity)) = running {
            let copy = turns.pop_if(|last| last.turn.id == turn.id);
            let next = turns.last_mut().and_then(|last| {
                last.turn.close();
                last.position.map(|at| at + 1)
            });
            let position = copy.and_then(|it| it.position).or(next).or(Some(0));
            turns.push(StoredTurn {
                position,
                recorded: true,
                turn,
            });
            chat.activity = activity;
        }
        for stored in &turns {
            chat.note_first_title(&stored.turn);
        }

        (locked.record.metadata).set(Layer::Stored, &keys::READ, &false)?;
        let edit = ChatEdit {
            truncate: earlier_save.and_then(|it| it.position),
            turns: StoredTurn::changed(turns, &stored),
            remove,
            ..ChatEdit::default()
        };
        Box::pin(locked.save_chat(chat, edit)).await?;
        Ok(Written {
            is_running,
            is_rewritten,
        })
    }

    /// Reads the chat's recent turns, or all its turns if an older turn shares an id with one of
    /// `turns`.
    async fn recent_turns(
        &self,
        storage: &StorageId,
        turns: Vec<&Turn>,
    ) -> Result<Vec<StoredTurn>> {
        let before = u32::MAX;
        let read = |limit| self.chats.read(storage, TurnScope::Last { limit, before });
        let recent = read(RECENT_TURNS).await?.turns;
        if let Some(start @ 1..) = recent.first().and_then(|first| first.position) {
            for turn in turns {
                for id in turn.aliases.iter().chain([&turn.id]) {
                    if (self.chats.position(storage, id).await?).is_some_and(|at| at < start) {
                        return Ok(read(u32::MAX).await?.turns);
                    }
                }
            }
        }
        Ok(recent)
    }
}
