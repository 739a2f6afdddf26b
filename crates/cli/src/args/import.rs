//! The arguments of the commands that bring sessions in from other programs.

#[cfg(feature = "legacy")]
use std::path::PathBuf;

use chatalog::ProviderId;

#[derive(Debug, clap::Args)]
pub(crate) struct ImportArgs {
    /// Import from this agent only: claude, codex, copilot, gemini or opencode. Separate several with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = ProviderId::from_name)]
    pub(crate) provider: Vec<ProviderId>,
    /// Migrate the profile of VS Code in this user data directory, instead of those that are found
    #[cfg(feature = "legacy")]
    #[arg(long, value_name = "DIR")]
    pub(crate) vscode: Vec<PathBuf>,
    /// Go on importing whatever changes, until interrupted
    #[arg(long)]
    pub(crate) watch: bool,
    /// Lift the deletion or exclusion of this session, so that what its agent still has is imported
    #[arg(long, value_name = "SESSION")]
    pub(crate) restore: Option<String>,
}

#[cfg(feature = "legacy")]
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum LegacyCommand {
    /// Back a profile up, import it, and mirror changes into it from now on
    Attach {
        /// VS Code's user data directory, such as ~/.config/Code
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Take in what changed there and write what it lacks; exit with 1 if anything is left over
    Sync,
    /// Say which profile is attached, and which sessions differ
    Status,
    /// Stop mirroring. Neither side is changed
    Detach,
}
