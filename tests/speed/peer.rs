//! Whole processes beside those of fast-resume.

use std::env;
use std::path::Path;

use crate::corpus::{Corpus, RARE_WORD};
use crate::home::Home;
use crate::measure::{QUICK_ROUNDS, compare, medians, megabytes, process, size};
use crate::{Result, coding};

/// On many short sessions.
pub(crate) fn short(work: &Path) -> Result {
    let corpus = Corpus::new();
    run(
        Home::new(work, 2000, 10)?,
        [RARE_WORD, corpus.commonest_word()],
        1.0,
    )
}

/// On sessions with the shape of published ones.
pub(crate) fn coding(work: &Path) -> Result {
    let corpus = Corpus::new();
    run(
        Home::written_by(work, coding::write)?,
        [RARE_WORD, corpus.commonest_word()],
        0.5,
    )
}

/// On the history under the folder `CHATALOG_BENCH_HOME`, in which `CHATALOG_BENCH_WORD` is rare.
pub(crate) fn own(work: &Path) -> Result {
    let Some(sources) = env::var_os("CHATALOG_BENCH_HOME") else {
        return Ok(());
    };
    let rare = env::var("CHATALOG_BENCH_WORD").map_err(|_| "set CHATALOG_BENCH_WORD too")?;
    run(Home::existing(work, sources.into()), [&rare, "the"], 0.5)
}

/// `most_size` is the target for the data directory, as a share of the sources.
fn run(mut home: Home, [rare, common]: [&str; 2], most_size: f64) -> Result {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut programs = env::split_paths(&path).map(|folder| folder.join("fr"));
    let peer = programs.find(|it| it.is_file());
    let peer = peer.ok_or("this part needs `fr` on the PATH: pip install fast-resume")?;

    let [without, theirs, with] = medians(7, |contender| match contender {
        0 => home.import_with("keep_originals = false"),
        1 => process(&mut home.command(&peer, "--rebuild --json --limit 1")),
        _ => home.import(),
    })?;
    compare(
        "First import without originals",
        [without.time, theirs.time],
        "peer",
        1.0,
    )?;
    compare("First import", [with.time, theirs.time], "peer", 1.3)?;

    let search = |word| (format!("search {word}"), format!("--no-refresh {word}"));
    for (what, (ours, theirs), most) in [
        ("List 50", ("list".into(), "--no-refresh".into()), 0.6),
        ("Refresh with no change, then list", Default::default(), 0.5),
        ("Search a rare word", search(rare), 0.6),
        ("Search a common word", search(common), 0.8),
    ] {
        let is_rare = ours.ends_with(rare);
        home.expect(&ours, if is_rare { 1..=49 } else { 50..=50 })?;
        let costs = medians(QUICK_ROUNDS, |contender| match contender {
            0 => home.run(&ours),
            _ => process(&mut home.command(&peer, &format!("--json --limit 50 {theirs}"))),
        })?;
        compare(what, costs.map(|it| it.time), "peer", most)?;
    }
    let sizes = [size(&home.data())?, size(&home.sources)?];
    compare("Data directory", sizes.map(megabytes), "sources", most_size)
}
