//! Factory's Droid: `sessions/<folder>/<id>.jsonl`, with its totals in `<id>.settings.json`.

mod events;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::events::Events;
use crate::dialect::{ChatFiles, Header, Layout, Sessions};
use crate::json::Object;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, SourceFile};

pub(crate) struct Droid;

impl Layout for Droid {
    type Dialect = Events;

    const PROVIDER: &str = "droid";

    fn root(environment: &Environment) -> PathBuf {
        let home = environment.folder("FACTORY_HOME_OVERRIDE", &[]);
        home.join(".factory").join("sessions")
    }

    fn discover(root: &Arc<Path>, sessions: &mut Sessions, problems: &mut ReadProblems) {
        // Early versions have no folder for each project.
        files::walk(root, 1, problems, &mut |entry, problems| {
            if let Some(id) = entry.transcript_stem()
                && let Some(file) = entry.file(problems)
            {
                let settings = file.path.with_file_name(format!("{id}.settings.json"));
                let settings = SourceFile::find(settings, problems);
                sessions.add_log(ChatFiles::new(id, root, file, settings), problems, header);
            }
        });
    }
}

fn header(event: &Object<'_>) -> Option<Header> {
    (event.str("type") == "session_start").then(|| Header {
        id: event.text("id"),
        parent: event.text("callingSessionId"),
        supersedes: None,
    })
}
