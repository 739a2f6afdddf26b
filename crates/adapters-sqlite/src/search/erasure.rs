//! Erases the words of removed chats and turns, in short transactions so that no search waits for long.
//!
//! FTS5 has two ways to erase. Its secure delete rewrites a page for every word, at several times the
//! cost of indexing. Its ordinary delete is cheap, but the words remain until the whole index is merged.

use std::thread;
use std::time::Duration;

use chatalog_domain::StorageId;
use chatalog_sqlite_support::Result;
use chatalog_sqlite_support::codec::to_json;
use chatalog_sqlite_support::sql::{begin_write, execute, exists, select};
use rusqlite::Connection;

use super::{texts, usage};

/// How much text one transaction erases by each way, and how many pages it merges.
const SECURE_BYTES: usize = 256 << 10;
const ORDINARY_BYTES: usize = 4 << 20;
const MERGED_PAGES: i64 = 1000;
/// How much compressed text an update of the index erases in its own transaction.
const FEW_BYTES: i64 = 128 << 10;

/// Merging is the cheaper way unless the file is this many times as large as the texts to erase.
const MERGE_RATIO: i64 = 200;

/// How often a waiting writer tries the lock. SQLite's own pauses grow to 100 ms, and would miss the
/// gaps between the transactions of an erasure.
pub(super) const LOCK_POLL: Duration = Duration::from_millis(2);

/// Between two transactions, long enough for a waiting writer to take the lock.
const PAUSE: Duration = LOCK_POLL.saturating_mul(2);

/// Removes a chat, given by its session and database, and queues its documents to be erased.
pub(super) fn queue(index: &Connection, (session, storage): &(String, String)) -> Result<()> {
    let sql = "DELETE FROM chat_documents
               WHERE chat = (SELECT id FROM chats WHERE session_uri = ? AND storage = ?) RETURNING document";
    let documents = select(index, sql, [session, storage], |row| Ok(row.get(0)?))?;
    queue_unused(index, documents)?;
    let sql = "DELETE FROM chats WHERE session_uri = ? AND storage = ? RETURNING id";
    let mut spendings = usage::Changes::new(index);
    for chat in select(index, sql, [session, storage], |row| Ok(row.get(0)?))? {
        spendings.remove(chat, i64::MIN..i64::MAX)?;
    }
    spendings.finish()
}

/// Removes those of these documents that no chat has, and queues their texts to be erased.
pub(super) fn queue_unused(index: &Connection, documents: Vec<i64>) -> Result<()> {
    let sql = "DELETE FROM documents WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM chat_documents WHERE document = ?1)";
    for id in documents {
        if execute(index, sql, [id])? > 0 {
            execute(index, "INSERT INTO erasures VALUES (?)", [id])?;
        }
    }
    Ok(())
}

/// Erases the queued documents, unless that would hold up this transaction. [`purge`] erases more.
pub(super) fn erase_if_few(index: &Connection) -> Result<()> {
    let sql =
        "SELECT total(length(body)) BETWEEN 1 AND ? FROM erasures CROSS JOIN texts USING (id)";
    if select(index, sql, [FEW_BYTES], |row| Ok(row.get::<_, bool>(0)?))? == [true] {
        erase_some(index)?;
    }
    Ok(())
}

pub(super) fn has_queued(index: &Connection) -> Result<bool> {
    exists(index, "SELECT 1 FROM erasures", [])
}

/// Erases the first queued documents. Returns whether any are left.
fn erase_some(index: &Connection) -> Result<bool> {
    remove_queued(index, SECURE_BYTES)
}

/// Removes the chats in these databases, and erases everything that is queued.
pub(super) fn purge(index: &mut Connection, databases: &[StorageId]) -> Result<()> {
    let transaction = begin_write(index)?;
    let sql =
        "SELECT session_uri, storage FROM chats WHERE storage IN (SELECT value FROM json_each(?))";
    let chats = select(&transaction, sql, [to_json(&databases)?], |row| {
        Ok((row.get(0)?, row.get(1)?))
    })?;
    chats
        .iter()
        .try_for_each(|chat| queue(&transaction, chat))?;
    let merges = is_merging_cheaper(&transaction)?;
    transaction.commit()?;

    repeat(
        index,
        if merges {
            erase_until_merge
        } else {
            erase_some
        },
    )?;
    repeat(index, merge_some)
}

/// Runs `step` in one transaction after another, for as long as it returns `true`.
fn repeat(index: &mut Connection, step: fn(&Connection) -> Result<bool>) -> Result<()> {
    loop {
        let transaction = begin_write(index)?;
        let has_more = step(&transaction)?;
        transaction.commit()?;
        if !has_more {
            return Ok(());
        }
        thread::sleep(PAUSE);
    }
}

fn is_merging_cheaper(index: &Connection) -> Result<bool> {
    let sql = "SELECT total(length(body)) * ? >= (SELECT page_count * page_size FROM pragma_page_count, pragma_page_size)
               FROM erasures CROSS JOIN texts USING (id)";
    Ok(index.query_one(sql, [MERGE_RATIO], |row| row.get(0))?)
}

fn erase_until_merge(index: &Connection) -> Result<bool> {
    let set_secure = "INSERT INTO words (words, rank) VALUES ('secure-delete', ?)";
    index.execute(set_secure, [0])?;
    let has_more = remove_queued(index, ORDINARY_BYTES)?;
    index.execute(set_secure, [1])?;
    index.execute("UPDATE progress SET needs_merge = 1", [])?;
    Ok(has_more)
}

/// Continues merging all segments into one, if that is due. Returns whether there may be more to do.
fn merge_some(index: &Connection) -> Result<bool> {
    if !index
        .prepare("SELECT 1 FROM progress WHERE needs_merge")?
        .exists([])?
    {
        return Ok(false);
    }
    let before = index.total_changes();
    index.execute(
        "INSERT INTO words (words, rank) VALUES ('merge', ?)",
        [-MERGED_PAGES],
    )?;
    // The command itself counts as one change.
    let has_merged = index.total_changes() > before + 1;
    index.execute("UPDATE progress SET needs_merge = ?", [has_merged])?;
    Ok(has_merged)
}

fn remove_queued(index: &Connection, bytes: usize) -> Result<bool> {
    let mut removed = 0;
    let first = || {
        select(
            index,
            "SELECT id FROM erasures ORDER BY id LIMIT 1",
            [],
            |row| Ok(row.get(0)?),
        )
    };
    while let Some(id) = first()?.pop() {
        if removed >= bytes {
            return Ok(true);
        }
        removed += texts::remove(index, id)?;
        execute(index, "DELETE FROM erasures WHERE id = ?", [id])?;
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use chatalog_domain::search::{Document, Passage};
    use chatalog_domain::{ChatId, Timestamp, TurnOffset};
    use chatalog_ports::{IndexPage, IndexProgress, IndexUpdate, IndexedChat};

    use super::super::{SCHEMA, writing};
    use super::*;

    /// Adds a chat with a document for each of `sizes`, whose words all end in its name.
    fn add(index: &Connection, name: &str, sizes: &[usize]) {
        let document = |(position, size): (u32, &usize)| {
            let words = (0..size / 16).map(|it| format!("{position:03}{it:06}{name} "));
            Document {
                chat: ChatId::default_chat(),
                start: Some(TurnOffset::of_turn(position)),
                passages: vec![Passage {
                    keys: Vec::new(),
                    turn: None,
                    text: words.collect(),
                }],
            }
        };
        let page = IndexPage {
            spent: Vec::new(),
            rewound: None,
            chat: IndexedChat {
                session: format!("a:/{name}").parse().unwrap(),
                storage: StorageId::new(name),
            },
            modified_at: Timestamp::default(),
            expected: None,
            progress: IndexProgress {
                revision: 0,
                fingerprint: None,
                rest: None,
            },
            start: Some(TurnOffset::default()),
            documents: (0..).zip(sizes).map(document).collect(),
        };
        let update = IndexUpdate {
            pages: vec![page],
            ..IndexUpdate::default()
        };
        assert!(writing::apply(index, &update).unwrap());
    }

    /// An index with the chats `secret` and `public`, of which the first is queued to be erased.
    fn index(secret: &[usize], public: &[usize]) -> Connection {
        let index = SCHEMA.create_in_memory().unwrap();
        index
            .execute_batch("PRAGMA secure_delete = ON; INSERT INTO progress VALUES ('', 0, 0)")
            .unwrap();
        add(&index, "secret", secret);
        add(&index, "public", public);
        queue(&index, &("a:/secret".into(), "secret".into())).unwrap();
        index
    }

    fn has(index: &mut Connection, word: &str) -> bool {
        let image = index.serialize(rusqlite::MAIN_DB).unwrap();
        image.windows(word.len()).any(|it| it == word.as_bytes())
    }

    #[test]
    fn either_way_erases_the_words_and_keeps_the_others() {
        for (size, merges) in [(64, false), (50_000, true)] {
            let mut index = index(&[size, size], &[200_000]);
            assert!(has(&mut index, "secret"));
            assert_eq!(is_merging_cheaper(&index).unwrap(), merges);
            purge(&mut index, &[]).unwrap();
            assert!(!has(&mut index, "secret") && has(&mut index, "public"));
            index
                .execute("INSERT INTO words (words) VALUES ('integrity-check')", [])
                .unwrap();
        }
    }

    #[test]
    fn an_update_leaves_a_large_erasure_to_short_transactions() {
        for (size, is_left) in [(64, false), (200_000, true)] {
            let index = index(&[size; 20], &[64]);
            assert!(writing::apply(&index, &IndexUpdate::default()).unwrap());
            assert_eq!(has_queued(&index).unwrap(), is_left);
        }
    }

    #[test]
    fn one_transaction_erases_only_so_much_and_the_next_purge_finishes_an_interrupted_merge() {
        let mut index = index(&[SECURE_BYTES, 64], &[64]);
        assert!(erase_some(&index).unwrap());
        assert!(!erase_until_merge(&index).unwrap() && has(&mut index, "secret"));
        purge(&mut index, &[]).unwrap();
        assert!(!has(&mut index, "secret"));
    }
}
