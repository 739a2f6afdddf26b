//! `chatalog show`.

use super::Context;
use crate::args::ShowArgs;
use crate::console::Console;
use crate::error::Result;
use crate::view::conversation;

pub(super) async fn run(
    context: &Context,
    args: ShowArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let link = context.store.resolve(&args.session).await?;
    let conversation = context.store.conversation(&link).await?;
    if console.json {
        console.document(&conversation)?;
    } else {
        conversation::write(&conversation, context.now, args.full, console)?;
    }
    for chat in &conversation.unreadable_chats {
        console.warn(&format!(
            "the chat {} is left out: {}",
            chat.id, chat.message
        ));
    }
    Ok(())
}
