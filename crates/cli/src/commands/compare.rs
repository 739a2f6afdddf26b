//! `chatalog compare`.

use std::fs;
use std::path::{Path, PathBuf};

use chatalog::stream::{ActionLog, Order};
use serde_json::json;

use crate::args::examples;
use crate::console::{Console, PLAIN};
use crate::error::{Failure, Result};

const EXAMPLES: &str = examples!["chatalog compare before.jsonl after.jsonl"];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A file that `chatalog record --actions` wrote
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The file to compare it with
    #[arg(value_name = "B")]
    second: PathBuf,
    /// Also require the chats to interleave in the same way
    #[arg(long)]
    strict: bool,
}

pub(super) fn run(args: &Args, console: &mut Console<'_>) -> Result<()> {
    let order = if args.strict {
        Order::Strict
    } else {
        Order::PerChat
    };
    let Some(difference) = read(&args.first)?.compare(&read(&args.second)?, order) else {
        return Ok(console.result(&json!({"equal": true}), "The logs are equal.")?);
    };
    if console.json {
        console.document(&json!({"equal": false, "difference": difference}))?;
    } else {
        (difference.to_string().lines()).try_for_each(|line| console.line(PLAIN, line))?;
    }
    Err(Failure::Different)
}

fn read(path: &Path) -> Result<ActionLog> {
    let log = fs::read_to_string(path).map_err(|cause| Failure::action_file(path, cause))?;
    log.parse()
        .map_err(|cause| Failure::action_file(path, cause))
}
