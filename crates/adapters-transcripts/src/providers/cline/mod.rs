//! Cline: `sessions/<id>/<id>.messages.json`, with a manifest and the subagents' files beside it.

mod messages;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::messages::Messages;
use crate::dialect::{ChatFiles, Layout, Sessions};
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, SourceFile};

pub(crate) struct Cline;

impl Layout for Cline {
    type Dialect = Messages;

    const PROVIDER: &str = "cline";

    fn root(environment: &Environment) -> PathBuf {
        let data = environment.variable("CLINE_DATA_DIR");
        let data =
            data.unwrap_or_else(|| environment.folder("CLINE_DIR", &[".cline"]).join("data"));
        let chosen = environment.variable("CLINE_SESSION_DATA_DIR");
        chosen.unwrap_or_else(|| data.join("sessions"))
    }

    fn discover(root: &Arc<Path>, sessions: &mut Sessions, problems: &mut ReadProblems) {
        for session in files::folders(root, problems) {
            for entry in files::list(&session.path(), problems) {
                if let Some(stem) = entry.document_stem()
                    && let Some(id) = stem.strip_suffix(".messages")
                    && let Some(file) = entry.file(problems)
                {
                    let manifest = session.path().join(format!("{id}.json"));
                    let chat = ChatFiles::new(id, root, file, SourceFile::find(manifest, problems));
                    if id == session.name || chat.details.is_some() {
                        sessions.add(chat);
                    } else {
                        sessions.add_subagent(&session.name, chat);
                    }
                }
            }
        }
    }
}
