//! Whole processes on one very large session, beside the same on a session of 3 MB.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use chatalog::Timestamp;
use serde_json::{Value, json};

use crate::Result;
use crate::corpus::Corpus;
use crate::home::Home;
use crate::measure::{Cost, bound, compare, medians, megabytes};

const ROUNDS: usize = 11;
const SESSION: &str = "claude:/s";

/// Appends to a transcript of Claude Code, a record at a time so that this process stays small.
struct Transcript {
    path: PathBuf,
    name: String,
    records: i64,
}

/// A home with the session `s`.
struct Case {
    home: Home,
    session: Transcript,
}

type Fill<'a> = &'a dyn Fn(&mut Transcript, &mut Corpus) -> Result;

pub(crate) fn run(work: &Path) -> Result {
    let turns = |count, words| {
        move |it: &mut Transcript, corpus: &mut Corpus| it.turns(corpus, count, words)
    };
    let mut small = Case::new(work, "small", &turns(500, 400))?;
    small.home.import()?;
    let mut large = Case::new(work, "large", &turns(20_000, 1900))?;
    bound(
        "Memory of the first import of 20,000 turns in 300 MB",
        megabytes(large.home.import()?.peak_bytes),
        150.0,
    )?;
    let export = large.home.run(&format!("export {SESSION}"))?;
    bound("Memory of its export", megabytes(export.peak_bytes), 100.0)?;

    let append = |it: &mut Case| {
        it.session
            .record("user", &json!("One more"))
            .and_then(|()| it.home.run("import"))
    };
    beside(
        "Its import after one more line",
        &mut large,
        &mut small,
        append,
    )?;
    beside("Its last turn", &mut large, &mut small, |it| {
        it.home.run(&format!("show {SESSION} --last 1"))
    })?;
    beside("A search after its rename", &mut large, &mut small, |it| {
        it.session.records += 1;
        it.home
            .run(&format!("rename {SESSION} title{}", it.session.records))?;
        it.home.run("search title*")
    })?;

    let mut growing = Case::new(work, "calls", &|it, corpus| {
        it.record("user", &json!("Work"))?;
        (0..5000).try_for_each(|_| it.call("Bash", "command", &corpus.text(5), &corpus.text(400)))
    })?;
    growing.home.import()?;
    let call = |it: &mut Case| {
        it.session
            .call("Bash", "command", "ls", "Done")
            .and_then(|()| it.home.run("import"))
    };
    beside(
        "Import after one more call in a turn of 5,000",
        &mut growing,
        &mut small,
        call,
    )?;

    let mut subagents = Case::new(work, "subagents", &|it, corpus| {
        (0..1500).try_for_each(|_| it.subagent(corpus))
    })?;
    subagents.home.import()?;
    beside(
        "Import after one more line, with 1,500 subagents",
        &mut subagents,
        &mut small,
        append,
    )?;

    let (mut forked, _) = Case::forked(work, "forks", 200)?;
    beside(
        "Import after one more line, with 200 forks",
        &mut forked,
        &mut small,
        append,
    )?;
    deletion(work)?;
    summary(work)
}

fn beside(
    what: &str,
    large: &mut Case,
    small: &mut Case,
    run: impl Fn(&mut Case) -> Result<Cost>,
) -> Result {
    let costs = medians(ROUNDS, |at| run(if at == 0 { large } else { small }))?;
    compare(what, costs.map(|it| it.time), "3 MB", 2.0)
}

fn deletion(work: &Path) -> Result {
    let mut runs = Vec::new();
    for round in 0..5 {
        let (case, indexing) = Case::forked(work, &format!("deleted{round}"), 20)?;
        runs.push([
            case.home.run(&format!("delete --yes {SESSION}"))?.time,
            indexing.time,
        ]);
    }
    runs.sort_unstable();
    compare(
        "Deleting a session with 20 forks",
        runs[2],
        "indexing them",
        1.0,
    )
}

fn summary(work: &Path) -> Result {
    let mut case = Case::new(work, "summary", &|it, corpus| {
        let other =
            |number| Transcript::new(it.path.with_file_name(format!("other{number}.jsonl")));
        (0..150).try_for_each(|number| other(number)?.turns(corpus, 30, 400))
    })?;
    let first = case.home.import()?;
    let mut others = 0..;
    let [cost] = medians(ROUNDS, |_| {
        let leaf = format!("other{}-60", others.next().unwrap_or_default());
        case.session
            .append(&json!({"type": "summary", "summary": "Title", "leafUuid": leaf}))?;
        case.home.run("import")
    })?;
    compare(
        "Import after one summary, in a project of 150 sessions",
        [cost.time, first.time],
        "first import",
        0.25,
    )
}

impl Case {
    fn new(work: &Path, name: &str, fill: Fill<'_>) -> Result<Self> {
        let folder = work.join(name);
        let mut session = Transcript::new(folder.join("home/.claude/projects/shop/s.jsonl"))?;
        let home = Home::written_by(&folder, |_| fill(&mut session, &mut Corpus::new()))?;
        Ok(Self { home, session })
    }

    /// A session of 300 turns with forks, and the cost of indexing those.
    fn forked(work: &Path, name: &str, forks: usize) -> Result<(Self, Cost)> {
        let mut case = Self::new(work, name, &|it, corpus| it.turns(corpus, 300, 10))?;
        case.home.import()?;
        for _ in 0..forks {
            case.home.run(&format!("chat fork {SESSION}"))?;
        }
        let indexing = case.home.run("search nothing")?;
        Ok((case, indexing))
    }
}

impl Transcript {
    fn new(path: PathBuf) -> Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            path,
            name,
            records: 0,
        })
    }

    fn turns(&mut self, corpus: &mut Corpus, count: usize, output_words: usize) -> Result {
        for _ in 0..count {
            self.record("user", &json!(corpus.text(30)))?;
            self.call(
                "Bash",
                "command",
                &corpus.text(5),
                &corpus.text(output_words),
            )?;
            self.record(
                "assistant",
                &json!([{"type": "text", "text": corpus.text(120)}]),
            )?;
        }
        Ok(())
    }

    fn subagent(&mut self, corpus: &mut Corpus) -> Result {
        let task = corpus.text(30);
        self.record("user", &json!(corpus.text(30)))?;
        self.call("Agent", "prompt", &task, &corpus.text(50))?;
        let mut own = Self::new(
            self.path
                .with_file_name(format!("s/subagents/agent-{}.jsonl", self.records)),
        )?;
        own.record("user", &json!(task))?;
        own.call("Bash", "command", &corpus.text(5), &corpus.text(1200))
    }

    fn call(&mut self, name: &str, argument: &str, value: &str, output: &str) -> Result {
        let id = format!("{}-call{}", self.name, self.records);
        self.record(
            "assistant",
            &json!([{"type": "tool_use", "id": id, "name": name, "input": {argument: value}}]),
        )?;
        self.record(
            "user",
            &json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
        )
    }

    fn record(&mut self, kind: &str, content: &Value) -> Result {
        let parent = format!("{}-{}", self.name, self.records);
        self.records += 1;
        let id = format!("{}-{}", self.name, self.records);
        self.append(&json!({
            "type": kind, "uuid": id, "parentUuid": parent, "cwd": "/srv/shop",
            "timestamp": Timestamp::from_millis((1_767_225_600 + self.records) * 1000),
            "message": {"id": id, "content": content, "usage": {"input_tokens": 100, "output_tokens": 50}},
        }))
    }

    fn append(&self, record: &Value) -> Result {
        let mut file = File::options().create(true).append(true).open(&self.path)?;
        Ok(file.write_all(format!("{record}\n").as_bytes())?)
    }
}
