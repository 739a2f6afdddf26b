//! Timing things side by side, and printing the result.

use std::io::{Write, stdout};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

use crate::Result;

/// How often a command that takes milliseconds is run.
pub(crate) const QUICK_ROUNDS: usize = 41;

/// What one run of a process cost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    pub(crate) time: Duration,
    pub(crate) peak_bytes: u64,
}

pub(crate) fn process(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let used = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?
        .wait4()?;
    let time = start.elapsed();
    if !used.status.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(Cost {
        time,
        peak_bytes: used.rusage.maxrss,
    })
}

pub(crate) fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|_| start.elapsed())
}

/// The median of each contender. They take turns, so that a busy spell hits them alike.
pub(crate) fn medians<T: Ord + Copy, const N: usize>(
    rounds: usize,
    mut run: impl FnMut(usize) -> Result<T>,
) -> Result<[T; N]> {
    let mut results = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (contender, results) in results.iter_mut().enumerate() {
            results.push(run(contender)?);
        }
    }
    Ok(results.map(|mut all| *all.select_nth_unstable(rounds / 2).1))
}

/// The bytes of all files below a folder.
pub(crate) fn size(folder: &Path) -> Result<u64> {
    let entry = |entry: std::io::Result<std::fs::DirEntry>| match entry? {
        entry if entry.file_type()?.is_dir() => size(&entry.path()),
        entry => Ok(entry.metadata()?.len()),
    };
    std::fs::read_dir(folder)?.map(entry).sum()
}

/// A measured value.
#[derive(Clone, Copy)]
pub(crate) struct Figure(f64, &'static str);

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self(time.as_secs_f64() * 1000.0, "ms")
    }
}

#[expect(clippy::cast_precision_loss, reason = "three digits are printed")]
pub(crate) fn megabytes(bytes: u64) -> Figure {
    Figure(bytes as f64 / 1e6, "MB")
}

impl std::fmt::Display for Figure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self(value, unit) = *self;
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        write!(f, "{value:.decimals$} {unit}")
    }
}

/// Prints a row whose target is a ratio to another figure.
pub(crate) fn compare<T: Into<Figure>>(
    what: &str,
    [ours, other]: [T; 2],
    name: &str,
    most: f64,
) -> Result {
    let (ours, other): (Figure, Figure) = (ours.into(), other.into());
    let ratio = ours.0 / other.0;
    let verdict = verdict(ratio <= most);
    Ok(writeln!(
        stdout(),
        "| {what} | {ours} | {other} ({name}) | {ratio:.2}× | {most}×{verdict} |"
    )?)
}

/// Prints a row whose target is absolute.
pub(crate) fn bound(what: &str, ours: impl Into<Figure>, most: f64) -> Result {
    let ours @ Figure(value, unit) = ours.into();
    Ok(writeln!(
        stdout(),
        "| {what} | {ours} | | | {most} {unit}{} |",
        verdict(value <= most)
    )?)
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { ", **missed**" }
}
