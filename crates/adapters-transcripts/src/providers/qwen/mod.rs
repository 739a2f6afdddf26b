//! Qwen Code: `projects/<project>/chats/<id>.jsonl`, with subagents in `subagents/<id>/` beside `chats`.

mod records;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::records::Records;
use crate::dialect::{ChatFiles, Layout, Sessions};
use crate::problems::ReadProblems;
use crate::scan::environment::Environment;
use crate::scan::files::{self, Entry, SourceFile};

pub(crate) struct Qwen;

impl Layout for Qwen {
    type Dialect = Records;

    const PROVIDER: &str = "qwen";

    fn root(environment: &Environment) -> PathBuf {
        let runtime = environment.variable("QWEN_RUNTIME_DIR");
        let home = runtime.unwrap_or_else(|| environment.folder("QWEN_HOME", &[".qwen"]));
        home.join("projects")
    }

    fn discover(root: &Arc<Path>, sessions: &mut Sessions, problems: &mut ReadProblems) {
        for project in files::folders(root, problems) {
            let chats = project.path().join("chats");
            files::walk(&chats, 1, problems, &mut |entry, problems| {
                if let Some(chat) = main_chat(root, &entry, problems) {
                    sessions.add(chat);
                }
            });
            for session in files::folders(&project.path().join("subagents"), problems) {
                for entry in files::list(&session.path(), problems) {
                    if let Some(chat) = subagent_chat(root, &entry, problems) {
                        sessions.add_subagent(&session.name, chat);
                    }
                }
            }
        }
    }
}

fn main_chat(root: &Arc<Path>, entry: &Entry, problems: &mut ReadProblems) -> Option<ChatFiles> {
    // A second extension marks a side file, such as a ledger.
    let id = entry.transcript_stem().filter(|it| !it.contains('.'))?;
    let file = entry.file(problems)?;
    let is_archived = file.path.parent().is_some_and(|it| it.ends_with("archive"));
    let mut chat = ChatFiles::new(id, root, file, None);
    chat.is_archived = Some(is_archived);
    Some(chat)
}

fn subagent_chat(
    root: &Arc<Path>,
    entry: &Entry,
    problems: &mut ReadProblems,
) -> Option<ChatFiles> {
    let stem = entry.transcript_stem()?;
    let id = stem.strip_prefix("agent-")?;
    let file = entry.file(problems)?;
    let details = file.path.with_file_name(format!("{stem}.meta.json"));
    let details = SourceFile::find(details, problems);
    Some(ChatFiles::new(id, root, file, details))
}
