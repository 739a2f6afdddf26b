//! Keeping the files that an import has read.

use chatalog_domain::{Metadata, StorageId, Transcript};
use chatalog_ports::{Growth, Reading};

use super::Importer;
use crate::Result;
use crate::chats::originals::{Keeper, Kept, ReadTurns};
use crate::chats::writer::ChatWriter;

pub(super) fn read_turns(transcript: &Transcript, reading: &Reading) -> ReadTurns {
    let needs_ids = reading
        .originals
        .iter()
        .any(|it| it.growth == Growth::Rewrites);
    let turns = || transcript.history.turns.iter();
    ReadTurns {
        ids: turns()
            .filter(|_| needs_ids)
            .map(|it| it.id.clone())
            .collect(),
        last_start: turns().filter_map(|it| it.started_at).max(),
    }
}

/// Takes the originals out of `reading`. One that cannot be read is left for the next import.
pub(super) async fn keep(
    mut keeper: Keeper<'_, '_>,
    reading: &mut Reading,
    turns: &ReadTurns,
) -> Result<()> {
    let problems = keeper
        .keep(&std::mem::take(&mut reading.originals), turns)
        .await?;
    reading.incomplete |= !problems.is_empty();
    reading.problems.extend(problems);
    Ok(())
}

impl Importer {
    /// Like [`keep`], for a chat that exists.
    pub(super) async fn keep_originals(
        &self,
        storage: &StorageId,
        reading: &mut Reading,
        turns: &ReadTurns,
    ) -> Result<()> {
        let mut writer = ChatWriter::stored(&*self.chat_store, storage);
        let keeper = Keeper::new(&mut writer, Some(Kept::new(&self.chat_store, storage)));
        keep(keeper, reading, turns).await?;
        writer.flush().await
    }

    /// Says in a session's metadata where its transcript is.
    pub(super) fn note_source(&self, metadata: &mut Metadata, is_missing: bool) {
        metadata.note_source(is_missing);
        metadata.note_machine(self.machine.as_ref());
    }
}
