//! `chatalog serve`.

use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use chatalog::{AhpServer, Schedule};
use serde_json::json;

use crate::args::examples;
use crate::console::Console;
use crate::context::Context;
use crate::error::{Failure, Result};
use crate::platform::{Interrupts, create_private};

const EXAMPLES: &str = examples![
    "chatalog serve",
    "chatalog serve --listen 127.0.0.1:7411 --token-file token.txt",
    "chatalog serve --stdio --read-only",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The address and port for WebSocket connections. Port 0 means any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Keep the token in this file, which is created if need be. Without it, each run has a new token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Let the web pages of this origin connect, such as `http://localhost:3000`. Can be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Refuse every change by a client
    #[arg(long)]
    read_only: bool,
    /// Do not import the agents' history while serving
    #[arg(long)]
    no_import: bool,
    /// Serve one client on standard input and output, with one message on each line
    #[arg(long, conflicts_with_all = ["listen", "token_file", "allow_origin"])]
    pub(super) stdio: bool,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let mut interrupts = Interrupts::catch().map_err(Failure::System)?;
    let _upkeep = context.store.start_upkeep(Schedule::new());
    let server = context
        .store
        .ahp_server()
        .read_only(args.read_only)
        .imports(!args.no_import);
    if args.stdio {
        return Ok(server.serve_stdio(interrupts.next()).await?);
    }

    let token = args
        .token_file
        .as_deref()
        .map(read_token)
        .transpose()?
        .flatten();
    let new_file = args.token_file.filter(|_| token.is_none());
    let server = token.into_iter().fold(server, AhpServer::token);
    let server = args
        .allow_origin
        .into_iter()
        .fold(server, AhpServer::allow_origin);
    let listener = server.listen(args.listen).await?;
    if let Some(path) = new_file {
        let written =
            create_private(&path).and_then(|mut file| writeln!(file, "{}", listener.token()));
        written.map_err(|cause| Failure::TokenFile(path, cause))?;
    }
    if !args.listen.ip().is_loopback() {
        console.warn(
            "other machines can reach this address, and nothing is encrypted, not even the token",
        );
    }
    let url = listener.url();
    let line = if console.json {
        json!({"url": url}).to_string()
    } else {
        url
    };
    writeln!(console.out, "{line}")?;
    console.out.flush()?;
    Ok(listener.serve(interrupts.next()).await?)
}

/// `None` if the file does not exist.
fn read_token(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Failure::TokenFile(path.to_owned(), error)),
    }
}
