//! Merging the turns of a transcript into a stored chat.

use std::collections::HashSet;

use chatalog_domain::{ChatRecord, Correction, History, StoredTurn};
use chatalog_ports::{ChatEdit, StoredChat};

/// Merges `history` into a chat. Returns the new record, and only the turns that have to be
/// written.
pub(super) fn merge(stored: &StoredChat, mut history: History) -> StoredChat {
    history.keep_rewinds(&stored.turns, stored.record.modified_at);
    let (record, turns) = join(&stored.record, &stored.turns, history);
    let turns = StoredTurn::changed(turns, &stored.turns);
    StoredChat { record, turns }
}

/// Like [`merge`], but a `correction` first replaces what an older reader stored. Also returns the
/// number of current turns after the merge.
pub(super) fn update(
    stored: &StoredChat,
    mut history: History,
    correction: Option<&Correction>,
) -> (ChatRecord, ChatEdit, u32) {
    if correction.is_none_or(|it| !it.reaches(stored.record.modified_at)) {
        history.keep_rewinds(&stored.turns, stored.record.modified_at);
    }
    let corrected = correction.map(|it| it.apply(&mut history, &stored.turns));
    let (record, turns) = join(
        &stored.record,
        corrected.as_ref().unwrap_or(&stored.turns),
        history,
    );
    let count = turns
        .iter()
        .map(|it| u32::from(it.position.is_some()))
        .sum();
    let kept: HashSet<_> = turns.iter().map(|it| &it.turn.id).collect();
    let ids = stored.turns.iter().map(|it| &it.turn.id);
    let erase = ids.filter(|id| !kept.contains(id)).cloned().collect();
    let edit = ChatEdit::turns(StoredTurn::changed(turns, &stored.turns));
    (record, ChatEdit { erase, ..edit }, count)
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
    let is_end = !history.is_continued;
    let turns = history.merge(stored);
    if is_end {
        record.activity = StoredTurn::activity(&turns);
    }
    record.note_automatic_title(&turns);
    (record, turns)
}
