//! `deletions.jsonl`, the deletion ledger.
//!
//! It is lines of text and not a database, so that damage costs only the lines that it hits. A
//! position is a byte offset.

mod line;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use async_trait::async_trait;
use chatalog_domain::LedgerEntry;
use chatalog_ports::{DeletionLedger, LedgerPosition, LedgerTail, StoreError};

use self::line::Line;
use crate::failure::{Result, blocking};
use crate::files::{set_aside, unless_missing};
use crate::layout::Layout;
use crate::open::FULL_WAIT;
use crate::{locks, platform};

pub(crate) struct FileLedger {
    layout: Layout,
}

impl FileLedger {
    pub(crate) fn new(layout: Layout) -> Self {
        Self { layout }
    }
}

#[async_trait]
impl DeletionLedger for FileLedger {
    async fn append(&self, entries: Vec<LedgerEntry>) -> Result<(), StoreError> {
        blocking(self.layout.ledger(), move |path| append(path, &entries)).await
    }

    async fn read(&self, from: LedgerPosition) -> Result<LedgerTail, StoreError> {
        blocking(self.layout.ledger(), move |path| read(path, from)).await
    }

    async fn start_over(&self, entries: Vec<LedgerEntry>) -> Result<String, StoreError> {
        let layout = self.layout.clone();
        blocking(layout.ledger(), move |path| {
            let place = set_aside(&layout, path)?.unwrap_or_default();
            append(path, &entries)?;
            Ok(place.display().to_string())
        })
        .await
    }
}

fn append(path: &Path, entries: &[LedgerEntry]) -> Result<()> {
    let mut file = platform::private_file()
        .read(true)
        .create(true)
        .open(path)?;
    locks::wait_for(FULL_WAIT, || file.try_lock())?;
    let mut end = file.metadata()?.len();
    if !is_line_start(&mut file, end)? {
        // Its writer died, so that entry was never acknowledged or applied.
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        end = whole_lines(&bytes).len() as u64;
        file.set_len(end)?;
    }
    let lines: String = entries.iter().map(line::encode).collect::<Result<_>>()?;
    file.seek(SeekFrom::Start(end))?;
    let mut write = || {
        file.write_all(lines.as_bytes())?;
        file.sync_all()?;
        let folder = path.parent().filter(|_| end == 0);
        folder.map_or(Ok(()), platform::sync_dir)
    };
    // Whatever stayed of a failed append would be applied later, though it was reported as failed.
    Ok(write().inspect_err(|_| drop(file.set_len(end)))?)
}

fn read(path: &Path, LedgerPosition(mut start): LedgerPosition) -> Result<LedgerTail> {
    let Some(mut file) = unless_missing(File::open(path))? else {
        return Ok(LedgerTail::default());
    };
    // Waits for a writer, so that nothing is applied before it is durable.
    locks::wait_for(FULL_WAIT, || file.try_lock_shared())?;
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
    use super::*;

    #[test]
    fn a_torn_end_is_dropped_and_a_damaged_line_costs_only_itself() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("ledger");
        let entry = LedgerEntry::Restore {
            session: "a:/b".parse().unwrap(),
            at: chatalog_ports::testing::now(),
        };
        let line = line::encode(&entry).unwrap();
        std::fs::write(&path, format!("garbage\n{line}{}", &line[..9])).unwrap();

        let before = read(&path, LedgerPosition(0)).unwrap();
        assert_eq!((before.entries.len(), before.damaged), (1, 1));
        assert!(before.is_torn);
        append(&path, std::slice::from_ref(&entry)).unwrap();
        let after = read(&path, before.end).unwrap();
        assert_eq!((after.entries, after.damaged), (vec![entry], 0));
        assert_eq!(read(&path, LedgerPosition(3)).unwrap().entries.len(), 2);
    }
}
