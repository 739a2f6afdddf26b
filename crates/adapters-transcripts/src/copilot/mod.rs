//! Copilot CLI: `session-state/<id>/events.jsonl`, or `session-state/<id>.jsonl` before 1.0.

mod agent;
mod events;
#[cfg(test)]
mod tests;
mod totals;
mod workspace;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use chatalog_domain::Problem;
use chatalog_ports::SourceRecord;

use crate::files::{self, Entry, Headers, SourceFile};
use crate::lines;
use crate::losses::Losses;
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
    /// Other files with the same session id, which are not read.
    copies: Vec<SourceFile>,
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
            let Some(mut plan) = CopilotPlan::find(&entry, &mut ids, losses) else {
                continue;
            };
            if let Some(mut other) = plans.remove(&plan.session) {
                if other.events.freshness() > plan.events.freshness() {
                    std::mem::swap(&mut plan, &mut other);
                }
                plan.copies
                    .extend(other.copies.into_iter().chain([other.events]));
            }
            plans.insert(plan.session.clone(), plan);
        }
        plans.into_iter().collect()
    }
}

impl CopilotPlan {
    fn find(entry: &Entry, ids: &mut Headers<String>, losses: &mut Losses) -> Option<Self> {
        let (name, events, workspace) = if entry.is_folder() {
            let mut file = |name| SourceFile::find(entry.path().join(name), losses);
            let events = file("events.jsonl").or_else(|| file("events.jsonl.zst"))?;
            (entry.name.as_str(), events, file("workspace.yaml"))
        } else {
            (entry.transcript_stem()?, entry.file(losses)?, None)
        };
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
            copies: Vec::new(),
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
            memo: files::memo(&ids),
            informs_others: false,
        })
    }
}
