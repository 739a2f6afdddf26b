//! The state of a repository, as `git status` tells it.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use async_trait::async_trait;
use chatalog_ports::Repositories;
use tokio::task::spawn_blocking;

use crate::{FolderUri, GitState};

const TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Git;

#[async_trait]
impl Repositories for Git {
    async fn state(&self, folder: &FolderUri) -> Option<GitState> {
        let folder = PathBuf::from(folder.display_path());
        let mut git = spawn_blocking(move || {
            let is_repository =
                folder.is_absolute() && folder.ancestors().any(|it| it.join(".git").exists());
            let mut command = Command::new("git");
            command
                // Take no lock that could block the person's own Git commands, and start no file
                // system monitor.
                .args(["--no-optional-locks", "-c", "core.fsmonitor=false"])
                // Pass the folder as an argument. As the working directory, it would let a relative
                // `PATH` entry find another `git`.
                .arg("-C")
                .arg(folder)
                .args(["status", "--porcelain=v2", "--branch"])
                // Otherwise Git would fetch missing objects in a partial clone.
                .env("GIT_NO_LAZY_FETCH", "1")
                // Within a Git hook, these variables point to the hook's repository.
                .env_remove("GIT_DIR")
                .env_remove("GIT_INDEX_FILE")
                .env_remove("GIT_WORK_TREE")
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            is_repository.then(|| command.spawn().ok())?
        })
        .await
        .ok()??;

        let mut output = git.stdout.take()?;
        let read = spawn_blocking(move || {
            let mut bytes = Vec::new();
            output.read_to_end(&mut bytes).map(|_| bytes)
        });
        let status = tokio::time::timeout(TIMEOUT, read).await;
        spawn_blocking(move || git.kill().and_then(|()| git.wait()));
        parse(&String::from_utf8_lossy(&status.ok()?.ok()?.ok()?))
    }
}

/// Returns `None` if the output names no branch, as after a failure.
fn parse(status: &str) -> Option<GitState> {
    let header = |name: &str| {
        let prefix = format!("# branch.{name} ");
        status.lines().find_map(|line| line.strip_prefix(&prefix))
    };
    let mut state = GitState::default();
    let head = header("head")?;
    state.detached_head = head == "(detached)";
    state.branch = (!state.detached_head).then(|| head.to_owned());
    state.upstream_branch = header("upstream").map(str::to_owned);
    if let Some((ahead, behind)) = header("ab").and_then(|counts| counts.split_once(" -")) {
        (state.ahead, state.behind) = (ahead.parse().ok(), behind.parse().ok());
    }
    let changes = status.lines().filter(|line| !line.starts_with('#'));
    state.uncommitted_changes = changes.count().try_into().ok();
    Some(state)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_gives_the_branch_its_distance_and_the_changed_files() {
        let status = "# branch.oid 4f2a\n# branch.head fix\n# branch.upstream origin/fix\n\
                      # branch.ab +2 -1\n1 .M N... cart.js\n? notes.txt\n";
        let state = parse(status).unwrap();
        assert_eq!(state.branch.as_deref(), Some("fix"));
        assert_eq!(state.upstream_branch.as_deref(), Some("origin/fix"));
        let counts = [state.ahead, state.behind, state.uncommitted_changes];
        assert_eq!(counts, [Some(2), Some(1), Some(2)]);

        let detached = parse("# branch.head (detached)\n").unwrap();
        assert!(detached.detached_head && detached.branch.is_none());
        assert_eq!(parse(""), None);
    }
}
