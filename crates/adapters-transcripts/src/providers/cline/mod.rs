//! Cline: `sessions/<id>/<id>.messages.json`, with a manifest and the subagents' files beside it.

mod messages;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chatalog_ports::SourceRecord;

use self::messages::Messages;
use crate::dialect::{ChatFiles, SessionFiles, Sessions};
use crate::format::Format;
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, SourceFile};

/// The folder of the sessions.
pub(crate) struct Cline(Arc<Path>);

impl Format for Cline {
    type Files = SessionFiles<Messages>;

    const PROVIDER: &str = "cline";

    fn at(root: PathBuf) -> Self {
        Self(root.into())
    }

    fn root(&self) -> &Path {
        &self.0
    }

    fn locate(environment: &Environment) -> Self {
        let data = environment
            .variable("CLINE_DATA_DIR")
            .unwrap_or_else(|| environment.folder("CLINE_DIR", &[".cline"]).join("data"));
        Self::at(
            environment
                .variable("CLINE_SESSION_DATA_DIR")
                .unwrap_or_else(|| data.join("sessions")),
        )
    }

    fn discover(
        &self,
        known: &[SourceRecord],
        problems: &mut ReadProblems,
    ) -> Vec<(String, Self::Files)> {
        let mut sessions = Sessions::new(known);
        for session in files::folders(&self.0, problems) {
            for entry in files::list(&session.path(), problems) {
                if let Some(id) = entry
                    .document_stem()
                    .and_then(|it| it.strip_suffix(".messages"))
                    && let Some(file) = entry.file(problems)
                {
                    let manifest =
                        SourceFile::find(session.path().join(format!("{id}.json")), problems);
                    if id == session.name || manifest.is_some() {
                        sessions.add(ChatFiles::new(id, &self.0, file, manifest));
                    } else {
                        sessions
                            .add_subagent(&session.name, ChatFiles::new(id, &self.0, file, None));
                    }
                }
            }
        }
        sessions.finish()
    }
}
