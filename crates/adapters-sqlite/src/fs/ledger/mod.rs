//! `deletions.jsonl`, the deletion ledger.
//!
//! The ledger is a text file and not a database, so that damage loses only the affected lines. A
//! position is a byte offset.

mod line;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use chatalog_domain::LedgerEntry;
use chatalog_ports::{DeletionLedger, LedgerPosition, LedgerTail, StoreError};
use chatalog_sqlite_support::platform::{self, unless_missing};
use chatalog_sqlite_support::{Result, blocking};

use self::line::Line;
use crate::fs::files::keep_damaged;
use crate::fs::layout::{Layout, generate_name};
use crate::fs::locks::{self, FULL_WAIT, LockFile};

pub(crate) struct FileLedger {
    pub(crate) layout: Layout,
}

#[async_trait]
impl DeletionLedger for FileLedger {
    async fn append(&self, entries: Vec<LedgerEntry>) -> Result<(), StoreError> {
        blocking(self.layout.ledger(), move |path| {
            let mut file = open_to_write(path)?;
            append(&mut file, path, &entries)
        })
        .await
    }

    async fn read(&self, from: LedgerPosition) -> Result<LedgerTail, StoreError> {
        blocking(self.layout.ledger(), move |path| read(path, from)).await
    }

    async fn mend(
        &self,
        end: LedgerPosition,
        entries: Vec<LedgerEntry>,
    ) -> Result<Option<String>, StoreError> {
        let layout = self.layout.clone();
        let place = blocking(layout.ledger(), move |_| repair(&layout, end, &entries)).await?;
        Ok(place.map(|place| place.display().to_string()))
    }
}

/// The lines of a ledger with these entries.
pub(crate) fn encode(entries: &[LedgerEntry]) -> Result<String> {
    entries.iter().map(line::encode).collect()
}

/// Copies the ledger durably, if it exists.
pub(crate) fn copy(path: &Path, target: &Path) -> Result<()> {
    let mut bytes = Vec::new();
    match open_to_read(path)? {
        Some(mut file) => file.read_to_end(&mut bytes)?,
        None => return Ok(()),
    };
    Ok(platform::write_private(target, &bytes)?.sync_all()?)
}

/// Waits for a writer, so that nothing is read before it is durable. On Windows, a read would fail
/// while the writer holds its lock.
fn open_to_read(path: &Path) -> Result<Option<LockFile>> {
    let file = unless_missing(File::open(path))?.map(LockFile::new);
    if let Some(file) = &file {
        locks::retry_while_busy(FULL_WAIT, || file.try_lock_shared())?;
    }
    Ok(file)
}

fn open_to_write(path: &Path) -> Result<LockFile> {
    let mut options = platform::private_file();
    let file = LockFile::new(options.read(true).create(true).open(path)?);
    locks::retry_while_busy(FULL_WAIT, || file.try_lock())?;
    Ok(file)
}

fn append(file: &mut File, path: &Path, entries: &[LedgerEntry]) -> Result<()> {
    let mut end = file.metadata()?.len();
    if !is_line_start(file, end)? {
        // The last line is incomplete. Its writer died, so the entry was never acknowledged or
        // applied.
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        end = whole_lines(&bytes).len() as u64;
        file.set_len(end)?;
    }
    let lines = encode(entries)?;
    file.seek(SeekFrom::Start(end))?;
    let mut write = || {
        file.write_all(lines.as_bytes())?;
        file.sync_all()?;
        let folder = path.parent().filter(|_| end == 0);
        folder.map_or(Ok(()), platform::sync_dir)
    };
    // Truncate after an error, or entries that were reported as failed would be applied later.
    Ok(write().inspect_err(|_| drop(file.set_len(end)))?)
}

/// Appends `entries` and blanks the damaged lines. Edits the file in place, since other processes
/// wait for its lock and hold offsets into it.
fn repair(
    layout: &Layout,
    end: LedgerPosition,
    entries: &[LedgerEntry],
) -> Result<Option<PathBuf>> {
    let path = layout.ledger();
    let mut bytes = Vec::new();
    let mut file = open_to_write(&path)?;
    file.read_to_end(&mut bytes)?;
    if LedgerPosition(whole_lines(&bytes).len() as u64) != end {
        return Ok(None);
    }
    let copy = keep_damaged(layout, &path, &generate_name(), |copy| {
        platform::write_private(copy, &bytes)?.sync_all()
    })?;
    // Append first, so that the damage stays visible until the missing entries are back.
    append(&mut file, &path, entries)?;
    let mut start = 0;
    for line in whole_lines(&bytes).split_inclusive(|byte| *byte == b'\n') {
        if matches!(line::decode(line)?, Line::Damaged) {
            file.seek(SeekFrom::Start(start))?;
            file.write_all(&b" ".repeat(line.len() - 1))?;
        }
        start += line.len() as u64;
    }
    file.sync_all()?;
    Ok(Some(copy))
}

fn read(path: &Path, LedgerPosition(mut start): LedgerPosition) -> Result<LedgerTail> {
    let Some(mut file) = open_to_read(path)? else {
        return Ok(LedgerTail::default());
    };
    if start > file.metadata()?.len() || !is_line_start(&mut file, start)? {
        start = 0;
    }
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes)?;

    let lines = whole_lines(&bytes);
    let mut tail = LedgerTail {
        end: LedgerPosition(start + lines.len() as u64),
        is_torn: lines.len() < bytes.len(),
        ..LedgerTail::default()
    };
    for line in lines.split_inclusive(|byte| *byte == b'\n') {
        match line::decode(line)? {
            Line::Entry(entry) => tail.entries.push(entry),
            Line::Blank => {}
            Line::Damaged => tail.damaged += 1,
        }
    }
    Ok(tail)
}

fn is_line_start(file: &mut File, offset: u64) -> Result<bool> {
    let mut before = [b'\n'];
    if offset > 0 {
        file.seek(SeekFrom::Start(offset - 1))?;
        file.read_exact(&mut before)?;
    }
    Ok(before == [b'\n'])
}

fn whole_lines(bytes: &[u8]) -> &[u8] {
    let last = bytes.iter().rposition(|byte| *byte == b'\n');
    &bytes[..last.map_or(0, |at| at + 1)]
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn entry(session: &str) -> LedgerEntry {
        LedgerEntry::Restore {
            session: session.parse().unwrap(),
            at: chatalog_ports::testing::now(),
        }
    }

    /// A damaged line, the entry of `a:/old`, and a torn one.
    fn damaged_ledger() -> (tempfile::TempDir, FileLedger) {
        let directory = tempfile::tempdir().unwrap();
        let layout = Layout::new(directory.path()).unwrap();
        let line = line::encode(&entry("a:/old")).unwrap();
        fs::write(layout.ledger(), format!("garbage\n{line}{}", &line[..9])).unwrap();
        (directory, FileLedger { layout })
    }

    #[tokio::test]
    async fn a_torn_last_line_is_dropped_and_a_damaged_line_is_skipped() {
        let (_directory, ledger) = damaged_ledger();
        let before = ledger.read(LedgerPosition(0)).await.unwrap();
        assert_eq!((before.entries.len(), before.damaged), (1, 1));
        assert!(before.is_torn);
        ledger.append(vec![entry("a:/new")]).await.unwrap();
        let after = ledger.read(before.end).await.unwrap();
        assert_eq!((after.entries, after.damaged), (vec![entry("a:/new")], 0));
        let whole = ledger.read(LedgerPosition(3)).await.unwrap();
        assert_eq!(whole.entries.len(), 2);
    }

    #[tokio::test]
    async fn a_repair_neither_loses_nor_moves_an_entry() {
        let (_directory, ledger) = damaged_ledger();
        let seen = ledger.read(LedgerPosition(0)).await.unwrap().end;
        ledger.append(vec![entry("a:/racing")]).await.unwrap();
        let mend = |end| ledger.mend(end, vec![entry("a:/missing")]);
        assert_eq!(mend(seen).await.unwrap(), None);

        let damaged = fs::read(ledger.layout.ledger()).unwrap();
        let copy = mend(ledger.read(seen).await.unwrap().end).await.unwrap();
        assert_eq!(fs::read(copy.unwrap()).unwrap(), damaged);
        let all = ["a:/old", "a:/racing", "a:/missing"].map(entry);
        let whole = ledger.read(LedgerPosition(0)).await.unwrap();
        assert_eq!((&whole.entries[..], whole.damaged), (&all[..], 0));
        assert_eq!(ledger.read(seen).await.unwrap().entries, all[1..]);
    }
}
