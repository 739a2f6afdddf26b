//! The fields of a chat file that decide which chat the file belongs to.

use std::io::Read;

use chatalog_domain::{Problem, Timestamp};
use serde::{Deserialize, Serialize};

use super::content;
use crate::json::Object;
use crate::parse::document::Document;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::scan::files::SourceFile;

/// The prefixes of the built-in subagents' tasks.
const TASKS: [&str; 2] = [
    "Your task is to do a deep investigation of the codebase",
    "Your task is to answer the following question about Gemini CLI",
];

#[derive(Clone, Hash, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) id: String,
    pub(super) role: Role,
    /// The start time and the time of the last change. `None` for a JSON Lines file, whose header
    /// lacks the latter.
    pub(super) span: Option<(Timestamp, Timestamp)>,
}

/// Which agent's chat a file holds. Some versions store a subagent's file beside its parent's, with
/// the same id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Role {
    Main,
    Subagent,
    /// The file has no `kind`, but has a built-in subagent's task or a `complete_task` call.
    LikeSubagent,
    /// The file has no `kind`, and only one prompt.
    OnePrompt,
}

impl Header {
    /// Returns `None` if the file has no session id.
    pub(super) fn read(file: &SourceFile) -> Result<Option<Self>, Problem> {
        if file.is_document() {
            let document = Document::read(file, &mut ReadProblems::default())?;
            let session = document.fields();
            let span = session.time("startTime").zip(session.time("lastUpdated"));
            return Ok(Self::parse(&session).map(|header| Self { span, ..header }));
        }
        let truncated = || Self::parse(&Object::leading(&start_of(file)?));
        Ok(lines::header(file, Self::parse)?.or_else(truncated))
    }

    /// Whether this chat started and ended while `other` was running.
    pub(super) fn is_during(&self, other: &Self) -> bool {
        (self.span.zip(other.span)).is_some_and(|(own, other)| other.0 < own.0 && own.1 < other.1)
    }

    fn parse(record: &Object<'_>) -> Option<Self> {
        let id = (record.text("sessionId")).or(record.object("$set").text("sessionId"))?;
        let role = match &*record.str("kind") {
            "subagent" => Role::Subagent,
            "" => likely_role(record),
            _ => Role::Main,
        };
        let span = None;
        Some(Self { id, role, span })
    }
}

fn likely_role(session: &Object<'_>) -> Role {
    let messages: Vec<_> = session.get("messages").objects().collect();
    let prompts = messages.iter().filter(|it| it.str("type") == "user");
    let mut prompts = prompts.map(|it| content::text(it, "content"));
    let Some(first) = prompts.next() else {
        return Role::Main;
    };
    let mut calls = messages.iter().flat_map(|it| it.get("toolCalls").objects());
    if TASKS.iter().any(|task| first.starts_with(task))
        || calls.any(|call| call.str("name") == "complete_task")
    {
        Role::LikeSubagent
    } else if prompts.next().is_none() {
        Role::OnePrompt
    } else {
        Role::Main
    }
}

/// Reads the first bytes of a file, since a truncated header may still contain the session id.
fn start_of(file: &SourceFile) -> Option<String> {
    let mut start = Vec::new();
    let file = file.open().ok()?;
    file.take(4096).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}
