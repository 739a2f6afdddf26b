//! `chatalog completions`.

use clap_complete::Shell;
use serde_json::json;

use crate::console::Console;
use crate::error::Result;

pub(crate) fn run(shell: Shell, console: &mut Console<'_>) -> Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::grammar(), "chatalog", &mut script);
    if console.json {
        console.document(&json!({"script": String::from_utf8_lossy(&script)}))?;
    } else {
        console.out.write_all(&script)?;
    }
    Ok(())
}
