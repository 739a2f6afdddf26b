//! The table `turn_parts`: the chunks of a long turn, which let its end be read and written without the rest.

use chatalog_domain::{ResponsePart, StorageId, TurnId};

use crate::codec::{Result, bigint, damaged, digest, from_frame, index, to_frame};
use crate::connection::Connection;

const CHUNK_BYTES: usize = 128 << 10;

/// Stores the full chunks of `parts`, which follow `earlier` parts. Returns how many parts those have.
pub(super) async fn write(
    transaction: &Connection,
    storage: &StorageId,
    turn: &TurnId,
    earlier: usize,
    parts: &[ResponsePart],
) -> Result<usize> {
    let (mut written, mut bytes) = (0, 0);
    // The last part can still change, so it never fills a chunk.
    for end in 1..parts.len() {
        bytes += parts[end - 1].size();
        if bytes >= CHUNK_BYTES {
            let [first, past] = [written, end].map(|it| bigint(earlier + it));
            let key = digest(turn.as_str());
            let body = to_frame(&&parts[written..end])?;
            let sql = "INSERT INTO turn_parts VALUES ($1, $2, $3, $4, $5)";
            transaction
                .execute(sql, &[&storage.as_str(), &key, &first, &past, &body])
                .await?;
            (written, bytes) = (end, 0);
        }
    }
    Ok(written)
}

/// Reads the chunk that has the part `at`. Also returns the index of its first part.
pub(super) async fn read(
    view: &Connection,
    storage: &StorageId,
    turn: &TurnId,
    at: usize,
) -> Result<(usize, Vec<ResponsePart>)> {
    let sql = "SELECT first, body FROM turn_parts WHERE storage = $1 AND turn = $2 AND past > $3 ORDER BY past LIMIT 1";
    let row = view
        .row(
            sql,
            &[&storage.as_str(), &digest(turn.as_str()), &bigint(at)],
        )
        .await?;
    let (first, body): (i64, Vec<u8>) = row.ok_or_else(|| damaged("a turn"))?;
    let first = index(first)?;
    let parts: Vec<_> = from_frame("a turn", &body)?;
    if !(first..first + parts.len()).contains(&at) {
        return Err(damaged("a turn"));
    }
    Ok((first, parts))
}

/// Removes the chunk that has the part `from`, and all later chunks.
pub(super) async fn remove(
    transaction: &Connection,
    storage: &StorageId,
    key: &[u8],
    from: usize,
) -> Result<()> {
    let sql = "DELETE FROM turn_parts WHERE storage = $1 AND turn = $2 AND past > $3";
    transaction
        .execute(sql, &[&storage.as_str(), &key, &bigint(from)])
        .await
        .map(drop)
}
