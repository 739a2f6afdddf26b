//! Pi: `sessions/<folder>/<time>_<id>.jsonl`. The entries form a tree, in which the last one is current.

mod entries;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::entries::Entries;
use crate::dialect::{ChatFiles, Header, Layout, Sessions};
use crate::json::Object;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files;

pub(crate) struct Pi;

impl Layout for Pi {
    type Dialect = Entries;

    const PROVIDER: &str = "pi";

    fn root(environment: &Environment) -> PathBuf {
        let agent = environment.folder("PI_CODING_AGENT_DIR", &[".pi", "agent"]);
        let chosen = environment.variable("PI_CODING_AGENT_SESSION_DIR");
        chosen.unwrap_or_else(|| agent.join("sessions"))
    }

    fn discover(root: &Arc<Path>, sessions: &mut Sessions, problems: &mut ReadProblems) {
        // A folder that the user has chosen holds the files directly.
        files::walk(root, 1, problems, &mut |entry, problems| {
            if let Some(stem) = entry.transcript_stem()
                && let Some(file) = entry.file(problems)
            {
                let id = stem.split_once('_').map_or(stem, |it| it.1);
                sessions.add_log(ChatFiles::new(id, root, file, None), problems, header);
            }
        });
    }
}

fn header(entry: &Object<'_>) -> Option<Header> {
    (entry.str("type") == "session").then(|| Header {
        id: entry.text("id"),
        ..Header::default()
    })
}
