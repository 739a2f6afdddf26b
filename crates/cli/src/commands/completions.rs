//! `chatalog completions`.

use clap_complete::Shell;
use serde_json::json;

use crate::args::examples;
use crate::console::Console;
use crate::error::Result;

const EXAMPLES: &str = examples![
    "source <(chatalog completions bash)  # in ~/.bashrc",
    "chatalog completions fish > ~/.config/fish/completions/chatalog.fish",
    "source <(chatalog completions zsh)   # in ~/.zshrc, after compinit",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell
    shell: Shell,
}

pub(super) fn run(
    args: &Args,
    mut grammar: clap::Command,
    console: &mut Console<'_>,
) -> Result<()> {
    // Generate into a buffer, because the generator panics on a write error such as a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut grammar, "chatalog", &mut script);
    if console.json {
        console.document(&json!({"script": String::from_utf8_lossy(&script)}))?;
    } else {
        console.out.write_all(&script)?;
    }
    Ok(())
}
