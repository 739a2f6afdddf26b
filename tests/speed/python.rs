//! Appending through the Python package, beside the library.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use chatalog::{Chatalog, NewSession, ProviderId, Turn, TurnId};
use serde_json::json;

use crate::Result;
use crate::corpus::Corpus;
use crate::measure::{compare, medians, time};

const ROUNDS: usize = 501;

pub(crate) fn run(work: &Path) -> Result {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let store = runtime.block_on(Chatalog::open(work.join("library")))?;
    let session = runtime.block_on(store.create_session(NewSession::new(ProviderId::local())))?;
    let chat = session.value.default_chat();

    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut python = Command::new("python3")
        .arg(tests.join("speed/append.py"))
        .arg(work.join("python"))
        .env("HOME", work)
        .env("PYTHONPATH", tests.join("../sdk/python"))
        .env("CHATALOG_BINARY", env!("CARGO_BIN_EXE_chatalog-under-test"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut input = python.stdin.take().ok_or("no input")?;
    let mut output = BufReader::new(python.stdout.take().ok_or("no output")?).lines();

    let (mut corpus, mut turns) = (Corpus::new(), 0);
    let appends = medians(ROUNDS, |contender| {
        let (prompt, reply) = (corpus.text(30), corpus.text(120));
        if contender == 0 {
            writeln!(input, "{}", json!([prompt, reply]))?;
            let nanos = output.next().ok_or("Python has ended")??;
            return Ok(Duration::from_nanos(nanos.parse()?));
        }
        turns += 1;
        let turn = Turn::exchange(TurnId::new(turns.to_string()), prompt, reply);
        time(|| Ok(runtime.block_on(chat.append_turn(turn))?))
    })?;
    drop(input);
    let stored: usize = output.next().ok_or("Python has ended")??.parse()?;
    if !python.wait()?.success() || stored != ROUNDS {
        return Err(format!("Python stored {stored} turns").into());
    }
    compare(
        "Appending a turn through Python",
        appends,
        "the library",
        2.0,
    )
}
