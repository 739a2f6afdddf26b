//! Whole processes on histories of many sessions.

use std::path::Path;

use crate::Result;
use crate::corpus::Corpus;
use crate::home::Home;
use crate::measure::{QUICK_ROUNDS, bound, compare, medians, megabytes, size};

pub(crate) fn all_rows(work: &Path) -> Result {
    let home = Home::imported(work, 10_000)?;
    let [cost] = medians(QUICK_ROUNDS, |_| home.run("list --all"))?;
    home.expect("list --all", 10_000..=10_000)?;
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
    homes[0].expect(&search, 50..=50)?;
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
        home.expect(&args, 0..=0)?;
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
