//! `chatalog resume`.

use std::path::Path;
use std::process::Command;

use super::Context;
use crate::args::ResumeArgs;
use crate::console::Console;
use crate::error::{Failure, Result};
use crate::platform::hand_over;

pub(super) async fn run(
    context: &Context,
    args: ResumeArgs,
    console: &mut Console<'_>,
) -> Result<()> {
    let chat = context
        .store
        .chat(&context.store.resolve(&args.session).await?);
    let resume = chat.resume_command().await.map_err(|error| match error {
        chatalog::Error::Invalid(cause) => Failure::NotResumable(cause.to_string()),
        other => other.into(),
    })?;
    if args.print || console.json {
        return Ok(console.result(&resume, &resume.to_string())?);
    }
    let mut command = Command::new(&resume.program);
    command.args(&resume.args);
    if let Some(folder) = &resume.folder {
        if !Path::new(folder).is_dir() {
            return Err(Failure::FolderGone(folder.clone()));
        }
        command.current_dir(folder);
    }
    Err(Failure::NoAgent(resume.program, hand_over(command)))
}
