//! The benchmark: `cargo bench -p chatalog-tests -- [PART]...`. `docs/performance.md` explains it.

mod coding;
mod commands;
mod corpus;
mod heavy;
mod home;
mod library;
mod measure;
mod peer;
#[cfg(feature = "postgres")]
mod postgres;
mod python;
mod serving;

use std::env;
use std::io::{Write, stdout};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

type Part = fn(&std::path::Path) -> Result;

fn main() -> Result {
    let chosen: Vec<_> = env::args()
        .skip(1)
        .filter(|it| !it.starts_with('-'))
        .collect();
    // Those that measure memory come first, since a child's peak starts at its parent's.
    let parts: [(&str, Part); _] = [
        ("heavy", heavy::run),
        ("serving", serving::run),
        ("growth", commands::growth),
        ("scan", commands::scan),
        ("rows", commands::all_rows),
        ("short", peer::short),
        ("coding", peer::coding),
        ("own", peer::own),
        ("library", library::run),
        ("python", python::run),
        ("pages", commands::pages),
        #[cfg(feature = "postgres")]
        ("postgres", postgres::run),
    ];
    if let Some(unknown) = chosen
        .iter()
        .find(|it| parts.iter().all(|(name, _)| name != it))
    {
        return Err(format!(
            "`{unknown}` is none of {}",
            parts.map(|(name, _)| name).join(", ")
        )
        .into());
    }
    writeln!(
        stdout(),
        "| What | Chatalog | Beside | Ratio | Target |\n|---|---|---|---|---|"
    )?;
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            writeln!(stdout(), "| **{name}** |")?;
            // On the project's disk, since a temporary folder may be in memory, where syncs are free.
            run(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?.path())?;
        }
    }
    Ok(())
}
