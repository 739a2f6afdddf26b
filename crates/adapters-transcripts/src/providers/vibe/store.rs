//! The store of Vibe 3. `CURRENT` names a generation, whose manifest names the chunks of the history and the
//! journal of later changes.

use std::path::{Component, Path, PathBuf};

use chatalog_domain::Problem;

use crate::json::{Json, Object};
use crate::parse::document::Document;
use crate::parse::lines;
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems, Within};
use crate::scan::files::SourceFile;

pub(super) const CURRENT: &str = "CURRENT";

/// The files of the current generation.
struct Generation {
    manifest: SourceFile,
    state: SourceFile,
    chunks: Vec<SourceFile>,
    journal: Option<SourceFile>,
}

/// A session's entries and the rest of its state, as JSON.
#[derive(Default)]
struct Projection {
    /// Each entry with its id, and where it was read.
    entries: Vec<(String, String, Position)>,
    snapshot: String,
}

/// Passes each entry to `visit`, and returns the rest of the session's state.
pub(super) fn replay(
    current: &SourceFile,
    problems: &mut ReadProblems,
    mut visit: impl FnMut(&str, &Object<'_>) -> Verdict,
) -> Result<String, Problem> {
    let generation = Generation::find(current, problems)?;
    let mut projection = Projection::default();
    let at = |file: &SourceFile, line| Position {
        path: file.path.as_path().into(),
        within: Within::Line(line),
    };
    projection.restore(
        Document::read(&generation.state, problems)?
            .fields()
            .get("snapshot"),
        &at(&generation.state, 1),
    );
    for file in &generation.chunks {
        let chunk = Document::read_array(file, problems)?;
        for (entry, line) in chunk.lines_of(chunk.items(None, "createdAt")) {
            projection.append(entry, &at(file, line));
        }
    }
    if let Some(journal) = &generation.journal {
        lines::read(journal, problems, |record, _| {
            projection.apply(&record.fields, &record.position)
        })?;
    }
    for (_, text, position) in projection.entries {
        let entry = Object::leading(&text);
        problems.add_verdict(&position, &entry, visit(&text, &entry));
    }
    Ok(projection.snapshot)
}

/// The session that started a subagent.
pub(super) fn parent(current: &SourceFile) -> Result<Option<String>, Problem> {
    let unreported = &mut ReadProblems::default();
    let state = Document::read(&Generation::find(current, unreported)?.state, unreported)?;
    Ok(state
        .fields()
        .object("snapshot")
        .object("session")
        .text("parentSessionId"))
}

/// The files that [`replay`] reads besides `current`, which has reported any problem.
pub(super) fn files(current: &SourceFile) -> Vec<(String, SourceFile)> {
    let generation = current
        .path
        .ends_with(CURRENT)
        .then(|| Generation::find(current, &mut ReadProblems::default()));
    let Some(Ok(Generation {
        manifest,
        state,
        chunks,
        journal,
    })) = generation
    else {
        return Vec::new();
    };
    let named = ["manifest", "state", "journal"]
        .map(str::to_owned)
        .into_iter()
        .zip([manifest, state].into_iter().chain(journal));
    named
        .chain((0..).map(|at| format!("chunk-{at}")).zip(chunks))
        .collect()
}

impl Generation {
    fn find(current: &SourceFile, problems: &mut ReadProblems) -> Result<Self, Problem> {
        let folder = current.path.parent().unwrap_or(&current.path);
        let find = |name: &str, problems: &mut ReadProblems| {
            SourceFile::find(within(folder, name)?, problems)
        };
        let missing = |name: &str| {
            Problem::new(
                &current.path,
                format!("the session's file {name:?} is missing"),
            )
        };
        let named = Document::read(current, problems)?
            .fields()
            .text("generation");
        let generation = named.ok_or_else(|| {
            Problem::new(&current.path, "the file names no generation of the session")
        })?;
        let mut own = |name: &str| {
            let name = format!("generations/{generation}/{name}");
            find(&name, problems).ok_or_else(|| missing(&name))
        };
        let (manifest, state) = (own("manifest.json")?, own("projection-state.json")?);
        let document = Document::read(&manifest, problems)?;
        let listed = document.fields();
        if listed.members().next().is_none() {
            problems.damaged(
                &manifest.path,
                "the file names none of the session's history",
            );
        }
        let mut chunks = Vec::new();
        for hash in listed
            .object("projection_state")
            .get("chunks")
            .items()
            .filter_map(Json::str)
        {
            let name = format!("chunks/{hash}.json");
            match find(&name, problems) {
                Some(chunk) => chunks.push(chunk),
                None => problems.transient(missing(&name)),
            }
        }
        let journal = listed
            .object("recovery_journal_segment")
            .text("path")
            .and_then(|it| find(&it, problems));
        Ok(Self {
            manifest,
            state,
            chunks,
            journal,
        })
    }
}

/// Joins a name from a file to `folder`, unless it could lead elsewhere.
fn within(folder: &Path, name: &str) -> Option<PathBuf> {
    Path::new(name)
        .components()
        .all(|it| matches!(it, Component::Normal(_)))
        .then(|| folder.join(name))
}

impl Projection {
    /// Takes over a snapshot. Only those of early versions, and those in the journal, hold the entries.
    fn restore(&mut self, snapshot: Json<'_>, at: &Position) {
        snapshot.raw().clone_into(&mut self.snapshot);
        self.set_entries(snapshot.object().object("history").get("entries"), at);
    }

    fn set_entries(&mut self, entries: Json<'_>, at: &Position) {
        self.entries.clear();
        entries.items().for_each(|it| self.append(it, at));
    }

    fn append(&mut self, entry: Json<'_>, at: &Position) {
        self.entries.push((
            entry.object().str("id").into_owned(),
            entry.raw().to_owned(),
            at.clone(),
        ));
    }

    /// Applies a record of the journal.
    fn apply(&mut self, record: &Object<'_>, at: &Position) -> Verdict {
        let payload = record.object("payload");
        if record.str("type") == "projection_advanced" {
            self.restore(payload.get("snapshot"), at);
            return Verdict::Used;
        }
        let mut verdict = Verdict::LeftOut(Rule::Status);
        for operation in payload.get("delta").objects() {
            let id = operation.str("id");
            match (
                &*operation.str("op"),
                self.entries
                    .iter()
                    .rposition(|it| !id.is_empty() && it.0 == id),
            ) {
                ("replace_entry", Some(index)) => {
                    self.append(operation.get("entry"), at);
                    self.entries.swap_remove(index);
                }
                ("append_entry" | "replace_entry", _) => self.append(operation.get("entry"), at),
                ("remove_entry", _) => self.entries.retain(|it| it.0 != id),
                ("set_history_entries", _) => self.set_entries(operation.get("entries"), at),
                ("set_envelope", _) => operation.get("state").raw().clone_into(&mut self.snapshot),
                _ => return Verdict::UNKNOWN_PART,
            }
            verdict = Verdict::Used;
        }
        verdict
    }
}
