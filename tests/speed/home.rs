//! Runs the program with an empty environment and a home of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::Result;
use crate::corpus::Corpus;
use crate::measure::{Cost, process};

/// A generated history.
pub(crate) struct Home {
    pub(crate) folder: PathBuf,
    /// How often it was imported. Each import gets a new data directory, since removing the old
    /// one would leave the disk busy.
    imports: usize,
}

impl Home {
    pub(crate) fn new(work: &Path, sessions: usize, turns: usize) -> Result<Self> {
        let folder = work.join(format!("{sessions}x{turns}"));
        Self::written_by(folder, |home| Corpus::new().write(home, sessions, turns))
    }

    pub(crate) fn written_by(folder: PathBuf, write: impl FnOnce(&Path) -> Result) -> Result<Self> {
        write(&folder.join("home"))?;
        // Or the first import's syncs would pay for writing the history.
        #[cfg(unix)]
        process(&mut Command::new("sync"))?;
        Ok(Self { folder, imports: 0 })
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
            .env("HOME", self.folder.join("home"))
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
        self.imports += 1;
        self.run("import")
    }

    pub(crate) fn json(&self, args: &str) -> Result<Value> {
        Ok(serde_json::from_slice(
            &self.chatalog(args).output()?.stdout,
        )?)
    }

    /// A fast answer counts only if it is the right one.
    pub(crate) fn expect(&self, args: &str, sessions: usize) -> Result {
        let found = self.json(args)?["sessions"].as_array().map_or(0, Vec::len);
        (found == sessions)
            .then_some(())
            .ok_or(format!("`{args}` gave {found} sessions").into())
    }
}
