//! `chatalog search`.

use std::io;

use chatalog::{SearchHit, SearchMatch, SearchQuery, Timestamp};

use crate::args::{examples, parse_positive};
use crate::console::{BOLD, Console, DIM, PLAIN, WARNING};
use crate::context::Context;
use crate::error::Result;
use crate::filters::Filters;
use crate::view::table::{badges, folder_name, title};
use crate::view::text::{ago, truncate, width};

const EXAMPLES: &str = examples![
    "chatalog search basket total",
    r#"chatalog search '"free shipping"' 'disc*' --since 2w"#,
    "chatalog search --everything ECONNREFUSED",
    r"chatalog search --regex 'fn \w+_total\('",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// A session must have them all. '"two words"' is a phrase, and 'word*' a prefix
    #[arg(required = true, value_name = "WORDS")]
    words: Vec<String>,
    /// Also look through reasoning, written code, tool output and rewound turns. It is slower
    #[arg(long)]
    everything: bool,
    /// Take the words as one regular expression, and look for it in everything
    #[arg(long)]
    regex: bool,
    /// Show at most this many sessions
    #[arg(long, short = 'n', value_name = "N", value_parser = parse_positive, default_value = "50")]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let query = SearchQuery::new(args.words.join(" ")).limit(args.limit);
    let mut query = query.filter(args.filters.to_query(context.now)?);
    if args.everything {
        query = query.everything();
    }
    if args.regex {
        query = query.regex();
    }
    let found = context.store.search(query).await?;
    console.warn_each(&found.problems);
    if console.json {
        return Ok(console.document(&found)?);
    }
    if found.sessions.is_empty() && (args.everything || args.regex) {
        console.explain("No sessions match. Run `chatalog import` to bring in what is new.")?;
    } else if found.sessions.is_empty() {
        console.explain("No sessions match. Add --everything to look through tool output, written code and rewound turns too.")?;
        console.explain("End a word with * to match its start, or run `chatalog import` to bring in what is new.")?;
    }
    for (at, hit) in found.sessions.iter().enumerate() {
        if at > 0 {
            console.line(PLAIN, "")?;
        }
        write(hit, context.now, console)?;
    }
    Ok(())
}

fn write(hit: &SearchHit, now: Timestamp, console: &mut Console<'_>) -> io::Result<()> {
    let SearchHit { row, matches, .. } = hit;
    let mut facts = vec![row.provider.name().to_owned()];
    facts.extend(folder_name(row));
    facts.push(ago(row.modified_at, now));
    facts.extend(badges(row).map(|(_, badge)| badge.to_owned()));
    let id = format!("{}  ", row.session.id().short());
    line([(WARNING, id), (BOLD, title(row).to_owned())], console)?;
    line([(DIM, format!("  {}", facts.join(" · ")))], console)?;
    for found in matches {
        let style = |is_match| if is_match { WARNING.bold() } else { PLAIN };
        let pieces = found.snippet.pieces();
        let pieces = pieces.map(|(text, is_match)| (style(is_match), text));
        let label = (DIM, format!("  {}: ", location(found)));
        line([label].into_iter().chain(pieces), console)?;
    }
    Ok(())
}

fn location(found: &SearchMatch) -> String {
    let turn = found.turn_number.map(|number| format!("turn {number}"));
    let within = turn.unwrap_or(
        if found.rewound {
            "rewound turn"
        } else {
            "title"
        }
        .to_owned(),
    );
    if found.chat.is_default() {
        within
    } else {
        format!(
            "{}/{}, {within}",
            found.open_link.session().id().short(),
            found.chat.short()
        )
    }
}

/// Prints one line in several styles, truncated to the terminal's width.
fn line(
    pieces: impl IntoIterator<Item = (anstyle::Style, String)>,
    console: &mut Console<'_>,
) -> io::Result<()> {
    let mut room = console.screen.width.unwrap_or(usize::MAX);
    for (style, text) in pieces {
        console.write(style, &truncate(&text, room))?;
        room = room.saturating_sub(width(&text));
    }
    console.line(PLAIN, "")
}
