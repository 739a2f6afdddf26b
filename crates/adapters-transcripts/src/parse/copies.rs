//! Choosing among files with the same transcript id, as after a folder was moved, copied or
//! compressed.

use std::collections::HashSet;

use chatalog_domain::Problem;

use crate::digest::digest;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;

/// Ranks the copies of a transcript; the highest is read. For a log, size matters more than the
/// modification time, which copying resets. A JSON document is rewritten on each change, so its
/// size is ignored.
pub(crate) fn rank(file: &SourceFile) -> impl Ord + use<> {
    let length = if file.is_document() { 0 } else { file.size };
    let is_plain = !file.is_compressed();
    (!file.is_empty(), is_plain, length, file.modified)
}

/// The copies of a transcript that are not read.
#[derive(Default, Hash)]
pub(crate) struct Copies(Vec<SourceFile>);

impl Copies {
    /// Leaves the higher-ranked of `chosen` and `other` in `chosen`, and adds the rest to its
    /// copies.
    pub(crate) fn choose<T>(
        chosen: &mut T,
        mut other: T,
        files: impl Fn(&mut T) -> (&SourceFile, &mut Self),
    ) {
        if rank(files(&mut other).0) > rank(files(chosen).0) {
            std::mem::swap(chosen, &mut other);
        }
        let (_, Self(all)) = files(chosen);
        let (file, Self(copies)) = files(&mut other);
        all.push(file.clone());
        all.append(copies);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &SourceFile> {
        self.0.iter()
    }

    /// Reports each copy that has a record which the `chosen` file lacks.
    pub(crate) fn report(&self, chosen: &SourceFile, problems: &mut ReadProblems) {
        for copy in self.iter().filter(|copy| !copy.is_empty()) {
            match records_only_in(copy, chosen) {
                Ok(0) => {}
                Ok(count) => {
                    let chosen = chosen.path.display();
                    let cause = format!(
                        "{chosen} has the same id and was read instead; \
                         records that only this file has: {count}"
                    );
                    problems.damaged(&copy.path, cause);
                }
                Err(problem) => problems.transient(problem),
            }
        }
    }
}

fn records_only_in(file: &SourceFile, other: &SourceFile) -> Result<usize, Problem> {
    let mut records = HashSet::new();
    let unreported = &mut ReadProblems::default();
    lines::read(file, unreported, |record, _| {
        records.insert(digest(record.text));
        Verdict::Used
    })?;
    lines::read(other, unreported, |record, _| {
        records.remove(&digest(record.text));
        if records.is_empty() {
            return Verdict::Stop;
        }
        Verdict::Used
    })?;
    Ok(records.len())
}
