//! A scratch home for the readers' tests, and a compact view of what they read.

mod outline;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use chatalog_domain::{History, Layer, Transcript};
use chatalog_ports::{Reading, SourceRecord};
use serde_json::Value;
use tempfile::TempDir;

use crate::format::{Format, SourceFiles};
use crate::problems::ReadProblems;
use crate::reading;
use crate::spill::Spill;
pub(crate) use outline::{outline, tokens};

pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(crate) fn write_records(&self, name: &str, records: &[Value]) -> PathBuf {
        self.write(name, lines(records))
    }
}

pub(crate) fn lines(records: &[Value]) -> String {
    records.iter().map(|it| it.to_string() + "\n").collect()
}

/// `record` with the members of `more` added.
pub(crate) fn with(mut record: Value, more: Value) -> Value {
    let (Some(fields), Value::Object(more)) = (record.as_object_mut(), more) else {
        panic!("only objects can be merged");
    };
    fields.extend(more);
    record
}

/// Reads a conversation, or its tail after a bookmark. Every turn passes through the spill.
pub(crate) fn read(files: &impl SourceFiles, bookmark: Option<&str>) -> Option<Reading> {
    let spill = Spill::new(&std::env::temp_dir());
    let mut reading = match bookmark {
        Some(bookmark) => reading::read_tail(files, bookmark, spill.clone(), None)?,
        None => reading::read_whole(files, spill.clone(), true, None).unwrap(),
    };
    let subagents = reading
        .transcript
        .subagents
        .iter_mut()
        .map(|it| &mut it.history);
    for history in subagents.chain([&mut reading.transcript.history]) {
        spill.restore_all(history);
    }
    Some(reading)
}

/// Reads every conversation, with the reader states saved by the `earlier` readings.
pub(crate) fn read_again(
    format: &impl Format,
    earlier: &BTreeMap<String, Reading>,
) -> BTreeMap<String, Reading> {
    let record = |(id, reading): (&String, &Reading)| SourceRecord {
        id: id.parse().unwrap(),
        fingerprint: chatalog_ports::Fingerprint(0),
        reader_state: reading.reader_state.clone(),
        is_session: true,
    };
    let known: Vec<_> = earlier.iter().map(record).collect();
    let sessions = format
        .discover(&known, &mut ReadProblems::default())
        .into_iter();
    sessions
        .map(|(id, source_files)| (id, read(&source_files, None).unwrap()))
        .collect()
}

pub(crate) fn read_all(format: &impl Format) -> BTreeMap<String, Reading> {
    read_again(format, &BTreeMap::new())
}

/// Reads the only conversation, and asserts that it has no problems.
pub(crate) fn read_one(format: &impl Format) -> Transcript {
    let mut all = read_all(format);
    let (_, reading) = all.pop_first().unwrap();
    assert_eq!((all.len(), reading.problems), (0, Vec::new()));
    reading.transcript
}

pub(crate) fn fact<'a>(transcript: &'a Transcript, key: &str) -> Option<&'a str> {
    transcript.metadata.text(Layer::Imported, key)
}

pub(crate) fn rewound(history: &History) -> Vec<String> {
    history.rewound.iter().map(outline::turn).collect()
}

/// Each subagent as `chat (title) from parent call: turns`.
pub(crate) fn subagents(transcript: &Transcript) -> Vec<String> {
    let describe = |it: &chatalog_domain::Subagent| {
        let title = it.title.as_ref().map_or("", |title| title.as_str());
        let spawn = it
            .spawn
            .as_ref()
            .map(|it| format!(" from {} {}", it.parent, it.call));
        let turns = outline(&it.history).join("; ");
        format!(
            "{} ({title}){}: {turns}",
            it.chat,
            spawn.unwrap_or_default()
        )
    };
    transcript.subagents.iter().map(describe).collect()
}
