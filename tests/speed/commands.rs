//! Whole processes on histories of many sessions.

use std::env;
use std::path::Path;

use crate::Result;
use crate::corpus::{Corpus, RARE_WORD};
use crate::home::Home;
use crate::measure::{bound, compare, medians, megabytes, process, size};

const QUICK_ROUNDS: usize = 41;

pub(crate) fn beside_the_peer(work: &Path) -> Result {
    let path = env::var_os("PATH").unwrap_or_default();
    let peer = env::split_paths(&path)
        .map(|folder| folder.join("fr"))
        .find(|it| it.is_file());
    let peer = peer.ok_or("the part `peer` needs `fr` on the PATH: pip install fast-resume")?;
    let mut home = Home::new(work, 2000, 10)?;
    let sources = size(&home.folder)?;

    let imports = medians(7, |contender| match contender {
        0 => home.import(),
        _ => process(&mut home.command(&peer, "--rebuild --json --limit 1")),
    })?;
    compare(
        "First import of 2,000 sessions, with the index",
        imports.map(|it| it.time),
        "peer",
        1.5,
    )?;
    let search = format!("search {RARE_WORD}");
    for (what, ours, theirs, sessions, most) in [
        ("List 50", "list", "--no-refresh".to_owned(), 50, 0.5),
        (
            "Refresh with no change, then list",
            "",
            String::new(),
            50,
            0.6,
        ),
        (
            "Search a rare word",
            &*search,
            format!("--no-refresh {RARE_WORD}"),
            20,
            0.9,
        ),
    ] {
        home.expect(ours, sessions)?;
        let costs = medians(QUICK_ROUNDS, |contender| match contender {
            0 => home.run(ours),
            _ => process(&mut home.command(&peer, &format!("--json --limit 50 {theirs}"))),
        })?;
        compare(what, costs.map(|it| it.time), "peer", most)?;
    }
    compare(
        "Data directory",
        [size(&home.data())?, sources].map(megabytes),
        "sources",
        1.0,
    )
}

pub(crate) fn all_rows(work: &Path) -> Result {
    let home = Home::imported(work, 10_000)?;
    let [cost] = medians(QUICK_ROUNDS, |_| home.run("list --all"))?;
    home.expect("list --all", 10_000)?;
    bound("All 10,000 rows as JSON", cost.time, 60.0)?;
    bound("Its memory", megabytes(cost.peak_bytes), 40.0)
}

pub(crate) fn growth(work: &Path) -> Result {
    let mut homes = [Home::new(work, 20_000, 10)?, Home::new(work, 2000, 10)?];
    let imports = medians(3, |contender| homes[contender].import())?;
    compare(
        "First import of 20,000 sessions",
        imports.map(|it| it.time),
        "2,000",
        12.0,
    )?;
    bound("Its memory", megabytes(imports[0].peak_bytes), 150.0)?;
    let search = format!("search {}", Corpus::new().commonest_word());
    homes[0].expect(&search, 50)?;
    let [cost] = medians(11, |_| homes[0].run(&search))?;
    bound(
        "Search the commonest word in 20,000 sessions",
        cost.time,
        100.0,
    )?;
    for by in ["day", "model", "session", "project"] {
        let usage = format!("usage --by {by}");
        let total = homes[0].json(&usage)?["total"]["outputTokens"].as_u64();
        total.filter(|it| *it > 0).ok_or("the report is empty")?;
        let [cost] = medians(11, |_| homes[0].run(&usage))?;
        bound(&format!("Their usage by {by}"), cost.time, 50.0)?;
    }
    Ok(())
}

pub(crate) fn scan(work: &Path) -> Result {
    let mut home = Home::new(work, 3100, 10)?;
    let sources = megabytes(size(&home.folder)?);
    home.import()?;
    for search in ["--everything nowhere_written", r"--regex \bno\w+_written\b"] {
        let args = format!("search {search}");
        home.expect(&args, 0)?;
        let [cost] = medians(11, |_| home.run(&args))?;
        bound(&format!("`{args}` in {sources}"), cost.time, 1000.0)?;
    }
    Ok(())
}

pub(crate) fn pages(work: &Path) -> Result {
    let homes = [
        (Home::imported(work, 100_000)?, 90_000),
        (Home::imported(work, 1000)?, 900),
    ];
    let mut cursors = Vec::new();
    for (home, depth) in &homes {
        let page = home.json(&format!("list --limit {depth}"))?;
        cursors.push(
            page["nextCursor"]
                .as_str()
                .ok_or("the list ended early")?
                .to_owned(),
        );
    }
    for (what, args) in [
        ("First page", "list"),
        ("Deep page", "list --cursor @"),
        (
            "Deep page of one provider",
            "list --provider codex --cursor @",
        ),
        (
            "Page of one folder",
            "list --workspace /srv/project7 --limit 25",
        ),
        ("Page of a filter that nothing passes", "list --unread"),
        (
            "Page of the oldest sessions",
            "list --created-before 2026-01-01T01:00:00Z",
        ),
    ] {
        let costs = medians(QUICK_ROUNDS, |at| {
            homes[at].0.run(&args.replace('@', &cursors[at]))
        })?;
        compare(
            &format!("{what}, at 100,000 sessions"),
            costs.map(|it| it.time),
            "1,000",
            1.5,
        )?;
    }
    Ok(())
}
