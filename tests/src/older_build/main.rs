//! Stands in for older builds of VS Code's Agent Host. It is written from the description of their
//! formats and shares no code with Chatalog.
//!
//! `older-build early|late|catalog PROFILE HOME` answers each request on stdin, a JSON array of
//! words, with a line of JSON on stdout. The answer to a write is its acknowledgement.

mod catalog;
mod disk;
mod host;
mod membership;
mod names;
mod provider;
mod schema;

use std::io::{self, Write};

use serde_json::Value;

use crate::host::Host;
use crate::schema::Build;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [build, profile, home] = &args[..] else {
        return Err("usage: older-build early|late|catalog PROFILE HOME".into());
    };
    let host = Host::new(Build::named(build)?, profile.into(), home.into());
    for line in io::stdin().lines() {
        let words: Vec<String> = serde_json::from_str(&line?)?;
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        say(&host.answer(&words)?)?;
    }
    Ok(())
}

fn say(answer: &Value) -> Result {
    Ok(writeln!(io::stdout(), "{answer}")?)
}
