//! Runs the program with an empty environment and a home of its own.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::Result;
use crate::corpus::Corpus;
use crate::measure::{Cost, process};

/// A history, and the data directories that it was imported into.
pub(crate) struct Home {
    pub(crate) folder: PathBuf,
    /// The home folder that has the agents' files.
    pub(crate) sources: PathBuf,
    /// How often it was imported. Each import gets a new data directory, since removing the old
    /// one would leave the disk busy.
    imports: usize,
}

impl Home {
    pub(crate) fn new(work: &Path, sessions: usize, turns: usize) -> Result<Self> {
        let folder = work.join(format!("{sessions}x{turns}"));
        Self::written_by(&folder, |home| Corpus::new().write(home, sessions, turns))
    }

    pub(crate) fn written_by(folder: &Path, write: impl FnOnce(&Path) -> Result) -> Result<Self> {
        write(&folder.join("home"))?;
        // Or the first import's syncs would pay for writing the history.
        #[cfg(unix)]
        process(&mut Command::new("sync"))?;
        Ok(Self::existing(folder, folder.join("home")))
    }

    pub(crate) fn existing(folder: &Path, sources: PathBuf) -> Self {
        Self {
            folder: folder.to_owned(),
            sources,
            imports: 0,
        }
    }

    pub(crate) fn imported(work: &Path, sessions: usize) -> Result<Self> {
        let mut home = Self::new(work, sessions, 1)?;
        home.import().map(|_| home)
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.folder.join(format!("data{}", self.imports))
    }

    pub(crate) fn command(&self, program: &Path, args: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.sources)
            .env("XDG_CACHE_HOME", self.folder.join("cache"))
            .args(args.split_whitespace());
        command
    }

    pub(crate) fn chatalog(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_chatalog-under-test").as_ref(), args);
        command.arg("--json").arg("--data-dir").arg(self.data());
        command
    }

    pub(crate) fn run(&self, args: &str) -> Result<Cost> {
        process(&mut self.chatalog(args))
    }

    pub(crate) fn import(&mut self) -> Result<Cost> {
        self.import_with("")
    }

    /// Imports into a new data directory, with this `config.toml`.
    pub(crate) fn import_with(&mut self, settings: &str) -> Result<Cost> {
        self.imports += 1;
        fs::create_dir(self.data())?;
        fs::write(self.data().join("config.toml"), settings)?;
        self.run("import")
    }

    pub(crate) fn json(&self, args: &str) -> Result<Value> {
        Ok(serde_json::from_slice(
            &self.chatalog(args).output()?.stdout,
        )?)
    }

    /// A fast answer counts only if it is the right one.
    pub(crate) fn expect(&self, args: &str, sessions: RangeInclusive<usize>) -> Result {
        let found = self.json(args)?["sessions"].as_array().map_or(0, Vec::len);
        sessions
            .contains(&found)
            .then_some(())
            .ok_or(format!("`{args}` gave {found} sessions").into())
    }
}
