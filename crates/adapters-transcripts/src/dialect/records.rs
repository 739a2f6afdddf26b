//! What a provider's module says about its records.

use chatalog_domain::{Problem, Timestamp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ChatFiles, ChatReader};
use crate::build::ToolVocabulary;
use crate::digest::digest;
use crate::json::Object;
use crate::parse::document::Document;
use crate::problems::verdict::{Rule, Verdict};
use crate::problems::{Position, ReadProblems, Within};
use crate::scan::files::SourceFile;

/// What an agent's records mean. The value is what the reader remembers from one record to the next.
pub(crate) trait Dialect:
    Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// See [`SourceFiles::READER_VERSION`](crate::format::SourceFiles::READER_VERSION).
    const READER_VERSION: u32;

    /// The agent's tools that start subagents or ask the person.
    const TOOLS: &[ToolVocabulary] = &[];

    /// Whether the earlier turns of a JSON Lines file stay the same when it grows.
    const READS_TAILS: bool = false;

    /// When the record was written.
    fn time(record: &Object<'_>) -> Option<Timestamp>;

    /// Whether the agent never writes the same record twice on purpose, so that a repeat is damage.
    fn is_unique(record: &Object<'_>) -> bool;

    /// Adds a record to the chat. Return [`Verdict::Unused`] to have it judged by what it added.
    fn record(&mut self, record: &Object<'_>, out: &mut ChatReader) -> Verdict;

    /// Adds the content of [`ChatFiles::details`], after the last record.
    fn details(&mut self, _details: &Object<'_>, _out: &mut ChatReader) {}

    /// Reads a chat that is not a JSON Lines file.
    fn read_other(
        &mut self,
        files: &ChatFiles,
        _out: &mut ChatReader,
        _problems: &mut ReadProblems,
    ) -> Result<(), Problem> {
        Err(Problem::new(
            &files.records.path,
            "the file is not JSON Lines",
        ))
    }

    /// The further files that [`read_other`](Self::read_other) needs, each with a name that it keeps
    /// while the chat grows.
    fn other_files(_files: &ChatFiles) -> Vec<(String, SourceFile)> {
        Vec::new()
    }
}

impl ChatReader {
    /// Passes a record to the dialect, unless it is a repeat.
    pub(crate) fn read<D: Dialect>(
        &mut self,
        dialect: &mut D,
        text: &str,
        record: &Object<'_>,
    ) -> Verdict {
        if D::is_unique(record) && !self.seen.insert(digest(text)) {
            return Verdict::LeftOut(Rule::Duplicate);
        }
        self.judge(D::time(record), |out| dialect.record(record, out))
    }

    /// Reads a JSON document that has its records in `messages`, and returns the document.
    pub(crate) fn read_document(
        &mut self,
        dialect: &mut impl Dialect,
        file: &SourceFile,
        problems: &mut ReadProblems,
    ) -> Result<Document, Problem> {
        let document = Document::read(file, problems)?;
        let mut position = Position {
            path: file.path.as_path().into(),
            within: Within::Line(1),
        };
        for (item, line) in document.lines_of(document.items(Some("messages"), "role")) {
            position.within = Within::Line(line);
            let record = item.object();
            let verdict = if item.raw().starts_with('{') {
                self.read(dialect, item.raw(), &record)
            } else {
                Verdict::NO_CONTENT
            };
            problems.add_verdict(&position, &record, verdict);
        }
        Ok(document)
    }
}
