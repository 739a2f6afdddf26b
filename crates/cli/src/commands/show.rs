//! `chatalog show` and `export`.

use chatalog::Conversation;

use super::Context;
use crate::args::{ExportArgs, Format, ShowArgs};
use crate::console::Console;
use crate::error::Result;
use crate::view::{conversation, pager};

pub(super) async fn run(
    context: &Context,
    args: ShowArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let whole = read(context, &args.session, console).await?;
    let conversation = args.page().into_iter().fold(whole, Conversation::page);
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

pub(super) async fn export(
    context: &Context,
    args: ExportArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let conversation = read(context, &args.session, console).await?;
    if console.json || args.format == Format::Json {
        console.document(&conversation)?;
    } else {
        console.verbatim(&conversation.markdown().to_string())?;
    }
    Ok(())
}

async fn read(context: &Context, session: &str, console: &mut Console<'_>) -> Result<Conversation> {
    let conversation = context
        .store
        .conversation(&context.store.resolve(session).await?)
        .await?;
    for chat in &conversation.unreadable_chats {
        console.warn(&format!(
            "the chat {} is left out: {}",
            chat.id, chat.message
        ));
    }
    Ok(conversation)
}
