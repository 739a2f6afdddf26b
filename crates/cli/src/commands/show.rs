//! `chatalog show`.

use chatalog::{ReadOptions, SessionLink, TurnQuery, TurnRange};

use crate::args::{SESSION, examples, parse_positive};
use crate::console::Console;
use crate::context::Context;
use crate::error::Result;
use crate::view::conversation::{Detail, View};
use crate::view::outcome::warn_of_unreadable;
use crate::view::pager;

const EXAMPLES: &str = examples![
    "chatalog show dec04840 --last 3",
    "chatalog show 5c91cdd0 --turn 2..4 --tools",
    "chatalog show dec04840/191d30b3 --full",
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct Args {
    #[arg(help = SESSION)]
    session: String,
    /// Print only these turns of one chat, with their subagents: N, N..M, N.. or ..M, counted from 1
    #[arg(long, value_name = "N..M", conflicts_with_all = ["last", "before"])]
    turn: Option<TurnRange>,
    /// Also print the turns that were undone
    #[arg(long)]
    rewound: bool,
    /// Also print whole diffs, and the first lines of reasoning and of the input and output of tools
    #[arg(long, conflicts_with = "full")]
    tools: bool,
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

    /// An option that chooses turns overrides the turn of a link.
    fn options(&self, link: &SessionLink) -> ReadOptions {
        let mut options = ReadOptions::new();
        if self.rewound {
            options = options.rewound();
        }
        match (self.turn, self.page(), link.turn()) {
            (Some(turns), ..) => options.turns(turns),
            (_, Some(page), _) => options.page(page),
            (.., Some(turn)) => options.turn(turn.clone()),
            _ => options,
        }
    }

    fn detail(&self) -> Detail {
        match (self.full, self.tools) {
            (true, _) => Detail::Full,
            (_, true) => Detail::Tools,
            _ => Detail::Brief,
        }
    }
}

pub(super) async fn run(context: &Context, args: Args, console: &mut Console<'_>) -> Result<()> {
    let link = context.store.resolve(&args.session).await?;
    let conversation = context
        .store
        .conversation_with(&link, args.options(&link))
        .await?;
    warn_of_unreadable(&conversation.unreadable_chats, console);
    let view = View {
        conversation: &conversation,
        detail: args.detail(),
        is_paged: args.page().is_some(),
        now: context.now,
    };
    let write = |console: &mut Console<'_>| view.write(console);
    if console.json {
        console.document(&conversation)?;
    } else if args.no_pager {
        write(console)?;
    } else {
        pager::if_long(console, write)?;
    }
    Ok(())
}
