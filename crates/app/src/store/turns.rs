//! Writing the turns of a recording.

use chatalog_domain::{
    Activity, ChatRecord, ItemValue, Layer, QueuedMessage, StorageId, StoredTurn, Title, Turn,
    TurnState, keys,
};
use chatalog_ports::{ChatEdit, TurnScope};

use super::{Locked, Store};
use crate::Result;

/// How far back a turn's imported copy is looked for, unless it has one of the turn's ids.
const RECENT_TURNS: u32 = 64;

pub(crate) struct Written {
    /// Whether the chat's last turn is now the running one.
    pub(crate) is_running: bool,
    /// Whether a turn replaced its copy or got another id, which no action can express.
    pub(crate) is_rewritten: bool,
}

impl Store {
    /// Writes turns in place of the one that was running. One that has ended leaves the queue, and
    /// takes the place of its imported copy if it has one.
    pub(crate) async fn write_turns(
        &self,
        mut locked: Locked<'_>,
        mut chat: ChatRecord,
        ended: Vec<Turn>,
        running: Option<(Turn, Activity)>,
    ) -> Result<Written> {
        let ours = || ended.iter().chain(running.as_ref().map(|it| &it.0));
        let mut stored = self
            .recent_turns(&chat.entry.storage, ours().collect())
            .await?;
        let is_ours = |last: &StoredTurn| last.is_live() && ours().any(|it| it.id == last.turn.id);
        let earlier_save = stored.pop_if(|last| is_ours(last));

        for turn in ours() {
            chat.note_turn(turn, self.clock.now());
        }
        let remove = ended
            .iter()
            .map(|it| QueuedMessage::key(it.id.as_str()))
            .collect();
        let expected = stored.len() + ended.len();
        let repeats_an_id =
            (ended.iter()).any(|turn| stored.iter().any(|it| it.turn.id == turn.id));
        let mut turns = StoredTurn::record(ended, &stored);
        let is_rewritten = repeats_an_id || turns.len() < expected;
        chat.activity = StoredTurn::activity(&turns);

        // A stream that is played back can repeat a stored turn, which then stands until this one ends.
        let finished = || {
            turns
                .iter()
                .filter(|it| it.position.is_none() || it.turn.state != TurnState::InProgress)
        };
        let running = running.filter(|(turn, _)| finished().all(|it| it.turn.id != turn.id));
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
        if chat.title.is_none() {
            chat.title = turns
                .iter()
                .find_map(|it| Title::from_prompt(&it.turn.message.text));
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

    /// The end of a chat, reaching back to any turn that has an id of one of `turns`.
    async fn recent_turns(
        &self,
        storage: &StorageId,
        turns: Vec<&Turn>,
    ) -> Result<Vec<StoredTurn>> {
        let read = |limit| {
            self.chat_store.read(
                storage,
                TurnScope::Last {
                    limit,
                    before: u32::MAX,
                },
            )
        };
        let recent = read(RECENT_TURNS).await?.turns;
        if let Some(start @ 1..) = recent.first().and_then(|first| first.position) {
            for turn in turns {
                for id in turn.aliases.iter().chain([&turn.id]) {
                    if (self.chat_store.position(storage, id).await?).is_some_and(|at| at < start) {
                        return Ok(read(u32::MAX).await?.turns);
                    }
                }
            }
        }
        Ok(recent)
    }
}
