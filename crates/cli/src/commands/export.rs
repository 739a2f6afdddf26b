//! `chatalog export`.

use chatalog::{ExportFormat, ExportOptions, TurnRange};

use crate::args::{SESSION, examples};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::outcome::warn_of_unreadable;
use crate::view::text::count;

const EXAMPLES: &str = examples![
    "chatalog export dec04840 > session.md",
    "chatalog export dec04840 --format html --redact > session.html",
    "chatalog export 5c91cdd0 --turn 3..5 --no-tool-output",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = SESSION)]
    session: String,
    /// The format
    #[arg(long, default_value = "md")]
    format: Format,
    /// Replace what looks like a key, a token or a password. This can miss some, so read the result
    #[arg(long)]
    redact: bool,
    /// Write only these turns of one chat, with their subagents: N, N..M, N.. or ..M, counted from 1
    #[arg(long, value_name = "N..M")]
    turn: Option<TurnRange>,
    /// Leave out what tools returned
    #[arg(long)]
    no_tool_output: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Markdown
    #[value(alias = "markdown")]
    Md,
    /// The document of `show --json`
    Json,
    /// One web page that needs no other file and no network
    Html,
}

impl Args {
    fn options(&self, is_json: bool) -> ExportOptions {
        let mut options = ExportOptions::new(match self.format {
            _ if is_json => ExportFormat::Json,
            Format::Html => ExportFormat::Html,
            _ => ExportFormat::Markdown,
        });
        if self.redact {
            options = options.redact();
        }
        if self.no_tool_output {
            options = options.without_tool_output();
        }
        self.turn.into_iter().fold(options, ExportOptions::turns)
    }
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let is_json = console.json || args.format == Format::Json;
    let link = context.store.resolve(&args.session).await?;
    let mut export = context.store.export(&link, args.options(is_json)).await?;
    warn_of_unreadable(export.unreadable_chats(), console);
    while let Some(piece) = export.next_piece().await? {
        if is_json {
            console.encoded_piece(&piece)?;
        } else {
            console.verbatim(&piece)?;
        }
    }
    if is_json {
        console.encoded_piece("\n")?;
    }
    let secrets = count(export.secrets(), "secret");
    if args.redact {
        console.note(&format!(
            "Redacted {secrets}. Redaction can miss some, so read the export before you share it."
        ));
    } else if export.secrets() > 0 {
        console.warn(&format!(
            "the export seems to hold {secrets}; add --redact before you share it"
        ));
    }
    Ok(())
}
