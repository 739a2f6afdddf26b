//! Copilot CLI: `session-state/<id>/events.jsonl`, or `session-state/<id>.jsonl` before 1.0.

mod agent;
mod assets;
pub(crate) mod data;
mod events;
#[cfg(test)]
mod tests;
mod totals;
mod workspace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_domain::Problem;
use chatalog_ports::SourceRecord;

use crate::copies::Copies;
use crate::files::{self, Entry, SourceFile};
use crate::lines;
use crate::losses::Losses;
use crate::memo::{self, Headers};
use crate::source::{Format, Parsed, Plan};
use crate::trail::{Log, Trail};
use events::{Earlier, Events};

pub(crate) struct Copilot {
    pub(crate) root: PathBuf,
}

#[derive(Hash)]
pub(crate) struct CopilotPlan {
    session: String,
    events: SourceFile,
    workspace: Option<SourceFile>,
    copies: Copies,
}

impl Format for Copilot {
    type Plan = CopilotPlan;

    const PROVIDER: &str = "copilotcli";

    fn locations(&self) -> Vec<PathBuf> {
        vec![self.root.join("session-state")]
    }

    fn discover(&self, known: &[SourceRecord], losses: &mut Losses) -> Vec<(String, CopilotPlan)> {
        let mut ids = Headers::recall(known);
        let mut plans: BTreeMap<String, CopilotPlan> = BTreeMap::new();
        for entry in files::list(&self.root.join("session-state"), losses) {
            for plan in CopilotPlan::find(&entry, &mut ids, losses) {
                if let Some(chosen) = plans.get_mut(&plan.session) {
                    Copies::choose(chosen, plan, |it| (&it.events, &mut it.copies));
                } else {
                    plans.insert(plan.session.clone(), plan);
                }
            }
        }
        plans.into_iter().collect()
    }
}

impl CopilotPlan {
    /// A plan for each log that a file or folder has.
    fn find(entry: &Entry, ids: &mut Headers<String>, losses: &mut Losses) -> Vec<Self> {
        let (name, logs, workspace) = if entry.is_folder() {
            let mut file = |name| SourceFile::find(entry.path().join(name), losses);
            let logs = [file("events.jsonl"), file("events.jsonl.zst")];
            (entry.name.as_str(), logs, file("workspace.yaml"))
        } else if let Some(stem) = entry.transcript_stem() {
            (stem, [entry.file(losses), None], None)
        } else {
            return Vec::new();
        };
        let plan = |events| Self::new(name, events, workspace.clone(), ids, losses);
        logs.into_iter().flatten().filter_map(plan).collect()
    }

    fn new(
        name: &str,
        events: SourceFile,
        workspace: Option<SourceFile>,
        ids: &mut Headers<String>,
        losses: &mut Losses,
    ) -> Option<Self> {
        // The id in `session.start` counts, since a folder can be renamed or copied.
        let read = || {
            lines::header(&events, |event| {
                (event.str("type") == "session.start")
                    .then(|| event.object("data").text("sessionId"))?
            })
        };
        let id = ids.take(&events).map_or_else(read, |id| Ok(Some(id)));
        let id = id.map_err(|problem| losses.missed(problem)).ok()?;
        Some(Self {
            session: id.unwrap_or_else(|| name.to_owned()),
            events,
            workspace,
            copies: Copies::default(),
        })
    }
}

impl Plan for CopilotPlan {
    type State = Earlier;

    fn path(&self) -> &Path {
        &self.events.path
    }

    fn log(&self) -> Option<Log<'_>> {
        Some((&self.events, 0))
    }

    fn read(&self, trail: &mut Trail<Earlier>, losses: &mut Losses) -> Result<Parsed, Problem> {
        let (events, first_message) = Events::read(&self.events, trail, losses)?;
        self.copies.report(&self.events, losses);
        let (mut facts, history, children) = events.finish();
        if let Some(file) = &self.workspace {
            workspace::apply(file, &mut facts, first_message, losses);
        }

        let mut ids = Headers::default();
        for file in self.copies.iter().chain([&self.events]) {
            ids.insert(file, &self.session);
        }
        Ok(Parsed {
            transcript: facts.into_transcript(history, children, &self.events, losses),
            memo: memo::encode(&ids),
            informs_others: false,
        })
    }
}
