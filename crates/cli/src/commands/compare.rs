//! `chatalog compare`.

use std::fs;
use std::path::Path;

use chatalog::stream::{ActionLog, Order};
use serde_json::json;

use crate::args::CompareArgs;
use crate::console::{Console, PLAIN};
use crate::error::{Failure, Result};

pub(crate) fn run(args: &CompareArgs, console: &mut Console<'_>) -> Result<()> {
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
    let log = fs::read_to_string(path).map_err(|cause| Failure::file(path, cause))?;
    log.parse().map_err(|cause| Failure::file(path, cause))
}
