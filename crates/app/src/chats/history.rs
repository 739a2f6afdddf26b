//! Merging the turns of a transcript into a stored chat.

use std::collections::HashSet;

use chatalog_domain::{ChatRecord, Correction, History, StoredTurn, TitleSource};
use chatalog_ports::{ChatEdit, StoredChat};

/// Merges `history` into a chat. Returns the new record, and only the turns that have to be
/// written.
pub(crate) fn merge(stored: &StoredChat, mut history: History) -> StoredChat {
    history.keep_rewinds(&stored.turns, stored.record.modified_at);
    let (record, turns) = join(&stored.record, &stored.turns, history);
    let turns = StoredTurn::changed(turns, &stored.turns);
    StoredChat { record, turns }
}

/// Like [`merge`], but a `correction` first replaces what an older reader stored.
pub(crate) fn update(
    stored: &StoredChat,
    mut history: History,
    correction: Option<&Correction>,
) -> (ChatRecord, ChatEdit) {
    let Some(correction) = correction else {
        let merged = merge(stored, history);
        return (merged.record, ChatEdit::turns(merged.turns));
    };
    if !correction.reaches(stored.record.modified_at) {
        history.keep_rewinds(&stored.turns, stored.record.modified_at);
    }
    let corrected = correction.apply(&mut history, &stored.turns);
    let (record, turns) = join(&stored.record, &corrected, history);
    let kept: HashSet<_> = turns.iter().map(|it| &it.turn.id).collect();
    let ids = stored.turns.iter().map(|it| &it.turn.id);
    let erase = ids.filter(|id| !kept.contains(id)).cloned().collect();
    let edit = ChatEdit::turns(StoredTurn::changed(turns, &stored.turns));
    (record, ChatEdit { erase, ..edit })
}

/// Returns the chat's new record, and all its turns after the merge.
fn join(
    record: &ChatRecord,
    stored: &[StoredTurn],
    history: History,
) -> (ChatRecord, Vec<StoredTurn>) {
    let mut record = record.clone();
    record.modified_at = record
        .modified_at
        .max(history.last_activity.unwrap_or_default());
    let turns = history.merge(stored);
    record.activity = StoredTurn::activity(&turns);
    if record.title_source == TitleSource::Auto {
        record.title = StoredTurn::automatic_title(&turns).or(record.title);
    }
    (record, turns)
}
