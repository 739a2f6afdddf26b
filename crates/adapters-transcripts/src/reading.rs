//! One read of a conversation's files, whole or from a bookmark.

use std::path::Path;

use chatalog_domain::{Problem, Transcript};
use chatalog_ports::Reading;

use crate::format::{Parsed, SourceFiles};
use crate::incremental::{IncrementalRead, reader_state};
use crate::originals::Originals;
use crate::problems::ReadProblems;
use crate::providers::vocabularies::VOCABULARIES;
use crate::spill::Spill;

/// Where the temporary files of originals go, or `None` if no originals are kept.
pub(crate) type Keeping<'a> = Option<&'a Path>;

/// `was_read` says that an earlier read left a bookmark, but the tail from there was not enough.
pub(crate) fn read_whole(
    source_files: &impl SourceFiles,
    spill: Spill,
    was_read: bool,
    keeping: Keeping<'_>,
) -> Result<Reading, Problem> {
    let log = source_files.log().filter(|_| was_read);
    let mut incremental =
        IncrementalRead::new(spill).with_size(log.map_or(0, |(file, _)| file.size));
    let mut problems = ReadProblems::default();
    let parsed = source_files.read(&mut incremental, &mut problems)?;
    reading(source_files, parsed, incremental, problems, keeping)
}

pub(crate) fn read_tail(
    source_files: &impl SourceFiles,
    bookmark: &str,
    spill: Spill,
    keeping: Keeping<'_>,
) -> Option<Reading> {
    let mut incremental = IncrementalRead::resume(bookmark, source_files.log()?, spill)?;
    let mut problems = ReadProblems::default();
    let parsed = source_files.read(&mut incremental, &mut problems).ok()?;
    let is_self_contained = incremental.is_self_contained(&parsed.transcript, VOCABULARIES);
    is_self_contained.then(|| reading(source_files, parsed, incremental, problems, keeping).ok())?
}

fn reading<P: SourceFiles>(
    source_files: &P,
    parsed: Parsed,
    incremental: IncrementalRead<P::State>,
    mut problems: ReadProblems,
    keeping: Keeping<'_>,
) -> Result<Reading, Problem> {
    let failed = |error| {
        Problem::new(
            source_files.path(),
            format!("its temporary file failed: {error}"),
        )
    };
    let spill = Some(incremental.spill.clone().finish().map_err(failed)?);
    let originals = keeping.map(|temporary| {
        let is_tail = incremental.is_tail();
        let mut originals = Originals {
            files: Vec::new(),
            temporary,
            changed_subagents: is_tail.then_some(incremental.opened_subagents()),
            appended: source_files
                .log()
                .filter(|_| is_tail)
                .map(|(file, _)| &*file.path),
            problems: &mut problems,
        };
        source_files.originals(&mut originals);
        originals.files
    });
    let bookmark = source_files
        .log()
        .and_then(|log| incremental.into_bookmark(log, &parsed.transcript));
    let edition = reader_state::edition(P::READER_VERSION, keeping.is_some());
    Ok(Reading {
        spill,
        is_source_missing: source_files.is_partial(),
        originals: originals.unwrap_or_default(),
        transcript: Transcript {
            reader_version: P::READER_VERSION,
            ..parsed.transcript
        },
        reader_state: reader_state::join(&edition, &parsed.reader_state, bookmark),
        keys: parsed.keys,
        mentions: parsed.mentions,
        ..problems.into_reading()
    })
}
