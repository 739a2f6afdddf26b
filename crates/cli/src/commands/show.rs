//! `chatalog show`.

use chatalog::{TurnQuery, UnreadableChat};

use crate::args::{SESSION, examples, parse_positive};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::{conversation, pager};

const EXAMPLES: &str = examples![
    "chatalog show dec04840 --last 3",
    "chatalog show dec04840 --full",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[arg(help = SESSION)]
    session: String,
    /// Also print reasoning, notices and the input and output of tools in full
    #[arg(long)]
    full: bool,
    /// Print only the last N turns of one chat, with their subagents
    #[arg(long, value_name = "N", value_parser = parse_positive)]
    last: Option<usize>,
    /// Print only the turns before the one with this number, counted from 1
    #[arg(long, value_name = "TURN", value_parser = parse_positive)]
    before: Option<usize>,
    /// Never use a pager. Otherwise long output goes through `PAGER`, else less
    #[arg(long)]
    no_pager: bool,
}

impl Args {
    fn page(&self) -> Option<TurnQuery> {
        let bound =
            |count: Option<usize>| count.and_then(|it| it.try_into().ok()).unwrap_or(u32::MAX);
        let query = TurnQuery::last(bound(self.last)).before(bound(self.before.map(|it| it - 1)));
        self.last.or(self.before).map(|_| query)
    }
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let link = context.store.resolve(&args.session).await?;
    let conversation = match args.page() {
        Some(page) => context.store.conversation_page(&link, page).await?,
        None => context.store.conversation(&link).await?,
    };
    warn_of_unreadable(&conversation.unreadable_chats, console);
    let write = |console: &mut Console<'_>| {
        conversation::write(&conversation, context.now, args.full, console)
    };
    if console.json {
        console.document(&conversation)?;
    } else if args.no_pager {
        write(console)?;
    } else {
        pager::if_long(console, write)?;
    }
    Ok(())
}

pub(super) fn warn_of_unreadable(chats: &[UnreadableChat], console: &mut Console<'_>) {
    for UnreadableChat { id, message, .. } in chats {
        console.warn(&format!("the chat {id} is left out: {message}"));
    }
}
