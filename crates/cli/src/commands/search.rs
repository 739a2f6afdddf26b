//! `chatalog search`.

use std::io;

use chatalog::{SearchHit, SearchMatch, Timestamp};

use super::Context;
use crate::args::SearchArgs;
use crate::console::{CAUTION, Console, FAINT, PLAIN, STRONG};
use crate::error::Result;
use crate::view::table::{badges, folder_name, title};
use crate::view::text::{ago, fit, width};

pub(super) async fn run(
    context: &Context,
    args: SearchArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let found = context.store.search(args.into_query(context.now)?).await?;
    found
        .problems
        .iter()
        .for_each(|it| console.warn(&it.to_string()));
    if console.json {
        return Ok(console.document(&found)?);
    }
    if found.sessions.is_empty() {
        console.explain("No sessions match. End a word with * to match its start, or run `chatalog import` to bring in what is new.")?;
    }
    for (at, hit) in found.sessions.iter().enumerate() {
        if at > 0 {
            console.line(PLAIN, "")?;
        }
        write(hit, context.now, console)?;
    }
    Ok(())
}

fn write(
    SearchHit { row, matches, .. }: &SearchHit,
    now: Timestamp,
    console: &mut Console<'_>,
) -> io::Result<()> {
    let mut facts = vec![row.provider.name().to_owned()];
    facts.extend(folder_name(row));
    facts.push(ago(row.modified_at, now));
    facts.extend(badges(row).map(|(_, badge)| badge.to_owned()));
    let id = format!("{}  ", row.session.id().short());
    line([(CAUTION, id), (STRONG, title(row).to_owned())], console)?;
    line([(FAINT, format!("  {}", facts.join(" · ")))], console)?;
    for found in matches {
        let style = |is_match| if is_match { CAUTION.bold() } else { PLAIN };
        let pieces = found
            .snippet
            .pieces()
            .map(|(text, is_match)| (style(is_match), text));
        line(
            [(FAINT, format!("  {}: ", place(found)))]
                .into_iter()
                .chain(pieces),
            console,
        )?;
    }
    Ok(())
}

fn place(found: &SearchMatch) -> String {
    let within = found
        .turn_number
        .map_or("title".to_owned(), |number| format!("turn {number}"));
    if found.chat.is_default() {
        within
    } else {
        format!("chat {}, {within}", found.chat.short())
    }
}

/// One line in several styles, cut to fit.
fn line(
    pieces: impl IntoIterator<Item = (anstyle::Style, String)>,
    console: &mut Console<'_>,
) -> io::Result<()> {
    let mut room = console.screen.width.unwrap_or(usize::MAX);
    for (style, text) in pieces {
        write!(
            console.out,
            "{}",
            console.screen.paint(style, &fit(&text, room))
        )?;
        room = room.saturating_sub(width(&text));
    }
    console.line(PLAIN, "")
}
