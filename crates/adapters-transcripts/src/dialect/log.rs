//! Reading a JSON Lines file, and noting where the next read can resume.

use chatalog_domain::Problem;

use super::{ChatReader, Dialect};
use crate::incremental::{IncrementalRead, ResumePoint};
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::scan::files::SourceFile;

pub(super) fn read<D: Dialect>(
    file: &SourceFile,
    dialect: &mut D,
    out: &mut ChatReader,
    incremental: &mut IncrementalRead<D>,
    problems: &mut ReadProblems,
) -> Result<(), Problem> {
    incremental.continue_turn(&mut out.chat);
    lines::read_from(file, incremental.start_line(), problems, |record, _| {
        let time = D::time(&record.fields);
        if incremental.is_before_tail(time) {
            return incremental.require_full_read();
        }
        let start = record.line_start.zip(time).filter(|_| D::READS_TAILS);
        let turns = out.chat.turn_count();
        let edits = out.facts.changes.recorded();
        let state = dialect.clone();
        let is_due = start.is_some() && incremental.wants_checkpoint(record.line_start);
        let checkpoint = is_due.then(|| out.chat.checkpoint()).flatten();
        let received = out.chat.received();
        let verdict = out.read(dialect, record.text, &record.fields);

        let is_prompt = out.chat.turn_count() > turns;
        // A tail must begin with a record that belongs to its first turn.
        let checkpoint = checkpoint.filter(|_| !is_prompt && out.chat.received() > received);
        if let Some((line_start, time)) = start.filter(|_| is_prompt || checkpoint.is_some()) {
            let turn = if is_prompt { turns } else { turns - 1 };
            incremental.add_resume_point(ResumePoint {
                line_start,
                time,
                turn,
                checkpoint: checkpoint.map(Box::new),
                edits,
                state,
            });
        }
        verdict
    })
}
