//! The files that tool calls edited and the commits that they made, as keys in the index.
//!
//! A key is one token, whose first character no word has.

use std::fmt::Write;

use super::Term;
use crate::handoff::edits::edited_paths;
use crate::{FolderUri, InvalidValue, ToolCall, ToolContent, ToolStatus, ensure, without_colours};

/// The length to which Git abbreviates a hash, unless a repository is large.
const SHORT_HASH: usize = 7;
/// The most hashes that are indexed for one call, of those that it did not make.
const MENTIONED_HASHES: usize = 50;
const COMMITTING: [&str; 6] = ["commit", "cherry-pick", "revert", "merge", "rebase", "am"];

/// The tools that return the later output of a command that was still running.
const POLLING_TOOLS: [&str; 6] = [
    "get_terminal_output",
    "write_stdin",
    "wait",
    "BashOutput",
    "TaskOutput",
    "read_bash",
];

/// What a call adds to the index.
#[derive(Default)]
pub(super) struct Work {
    pub(super) keys: Vec<String>,
    /// The hashes in the output of Git, as words to find.
    pub(super) hashes: Vec<String>,
}

impl Work {
    /// `command` is the call's command, if it has one.
    pub(super) fn of(call: &ToolCall, command: &str) -> Self {
        let mut work = Self {
            keys: edited_paths(call).iter().map(|it| file_key(it)).collect(),
            ..Self::default()
        };
        let words = || command.split(|c: char| c.is_whitespace() || "\"';&|(/".contains(c));
        let is_poll = POLLING_TOOLS.contains(&call.tool_name.as_str());
        if !(is_poll || command.contains("git") && words().any(|it| it == "git")) {
            return work;
        }
        let mut made = Vec::new();
        for content in &call.content {
            let ToolContent::Text { text } = content else {
                continue;
            };
            // The output can be a string within JSON.
            for line in without_colours(text).lines().flat_map(|it| it.split("\\n")) {
                made.extend(announced_commit(line).map(str::to_owned));
                let room = MENTIONED_HASHES.saturating_sub(work.hashes.len());
                let hashes = line
                    .split(|c: char| !c.is_ascii_alphanumeric())
                    .filter(|it| is_hash(it));
                work.hashes.extend(
                    hashes
                        .filter(|_| {
                            !line.starts_with("index ")
                                && (!is_poll || announced_commit(line).is_some())
                        })
                        .take(room)
                        .map(str::to_owned),
                );
            }
        }
        let commits = is_poll
            || words()
                .skip_while(|it| *it != "git")
                .any(|it| COMMITTING.contains(&it));
        // A quiet commit prints nothing, so agents follow it with `git log` or `git rev-parse`.
        let is_quiet = words().any(|it| it == "commit")
            && words().any(|it| it == "--quiet" || it.starts_with("-q"));
        if made.is_empty()
            && is_quiet
            && matches!(call.status, ToolStatus::Completed { success: true, .. })
        {
            let is_shown = words()
                .skip_while(|it| *it != "commit")
                .any(|it| ["log", "rev-parse", "show"].contains(&it));
            made.extend(work.hashes.first().filter(|_| is_shown).cloned());
        }
        work.keys
            .extend(made.iter().filter(|_| commits).map(|it| commit_key(it)));
        work
    }
}

/// The hash in a line such as `[main (root-commit) 4f2a9c1] Subject`.
fn announced_commit(line: &str) -> Option<&str> {
    let inner = line.split_once("] ")?.0.rsplit_once('[')?.1;
    Some(inner.rsplit_once(' ')?.1).filter(|it| is_hash(it))
}

fn is_hash(word: &str) -> bool {
    (SHORT_HASH..=64).contains(&word.len()) && word.bytes().all(|it| it.is_ascii_hexdigit())
}

fn commit_key(hash: &str) -> String {
    format!("§c{}", hash.to_ascii_lowercase())
}

/// The parts of the path from last to first, so that the end of a path is the start of its key.
fn file_key(path: &str) -> String {
    let mut key = "§f".to_owned();
    for part in path
        .rsplit(['/', '\\'])
        .filter(|it| !["", "."].contains(it))
    {
        for byte in part.bytes() {
            let _never_fails = write!(key, "{byte:02x}");
        }
        key.push('x');
    }
    key
}

impl Term {
    fn of_key(key: String, is_prefix: bool) -> Self {
        Self {
            phrases: vec![vec![key]],
            is_prefix,
        }
    }

    /// The terms of which a session that edited `path` has any. A call can name a file by a relative path,
    /// so some count only for a session in their folder.
    pub fn of_file(path: &str) -> Result<Vec<(Self, Option<FolderUri>)>, InvalidValue> {
        ensure(file_key(path) != file_key(""), "a file's path needs a name")?;
        let relative = path.match_indices(['/', '\\']).filter_map(|(at, _)| {
            let folder = FolderUri::parse(&path[..at]).ok()?;
            Some((Self::of_key(file_key(&path[at..]), false), Some(folder)))
        });
        Ok(relative
            .chain([(Self::of_key(file_key(path), true), None)])
            .collect())
    }

    /// The terms of which a session that made this commit has any, even if it saw a shorter hash.
    pub fn of_commit(hash: &str) -> Result<Vec<(Self, Option<FolderUri>)>, InvalidValue> {
        let is_valid =
            (4..=64).contains(&hash.len()) && hash.bytes().all(|it| it.is_ascii_hexdigit());
        ensure(is_valid, "a commit's hash has 4 to 64 hexadecimal digits")?;
        let terms = (SHORT_HASH.min(hash.len())..=hash.len())
            .map(|end| Self::of_key(commit_key(&hash[..end]), end == hash.len()));
        Ok(terms.map(|term| (term, None)).collect())
    }

    /// Whether this is the term for one of these keys.
    pub(super) fn is_among(&self, keys: &[String]) -> bool {
        let is_wanted =
            |key: &String, word: &String| key == word || self.is_prefix && key.starts_with(word);
        self.phrases
            .iter()
            .flatten()
            .any(|word| keys.iter().any(|key| is_wanted(key, word)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ToolCallId;

    fn call(name: &str, input: &str, output: &str) -> ToolCall {
        let mut call = ToolCall::running(ToolCallId::new("c"), name);
        call.tool_input = Some(input.to_owned());
        call.content.push(ToolContent::text(output));
        call.complete(true);
        call
    }

    #[test]
    fn a_file_is_found_by_whole_parts_at_the_end_of_its_path() {
        let finds = |edited: &str, path| {
            let keys = Work::of(&call("Edit", &format!(r#"{{"path":"{edited}"}}"#), ""), "").keys;
            let found = Term::of_file(path)
                .unwrap()
                .into_iter()
                .find(|(term, _)| term.is_among(&keys));
            found.map(|(_, folder)| folder.map(|it| it.display_path()))
        };
        for path in ["a.rs", "./src/a.rs", "/srv/shop/src/a.rs", r"src\a.rs"] {
            assert_eq!(finds("/srv/shop/src/a.rs", path), Some(None), "{path}");
        }
        for path in [".rs", "rc/a.rs", "src", "lib/a.rs"] {
            assert_eq!(finds("/srv/shop/src/a.rs", path), None, "{path}");
        }
        assert_eq!(
            finds("src/a.rs", "/srv/shop/src/a.rs"),
            Some(Some("/srv/shop".into()))
        );
        assert!(Term::of_file("./").is_err());
    }

    #[test]
    fn a_commit_counts_if_the_call_made_it_and_is_a_word_if_git_showed_it() {
        for (command, output, is_made) in [
            (
                "git commit -m Fix",
                "[main 4f2a9c1] Fix [x] it\n 1 file changed",
                true,
            ),
            (
                "cd a && git -C b commit",
                r#"{"output":"Hook [ok] ran\n[a/b (root-commit) 4f2a9c1] Fix\n"}"#,
                true,
            ),
            (
                "git commit -qm Fix; git log --oneline",
                "4f2a9c1 Fix\n1234567 Older",
                true,
            ),
            ("git log; git commit -q", "4f2a9c1 Older", false),
            ("git log --oneline", "4f2a9c1 Older", false),
        ] {
            let work = Work::of(&call("Bash", "{}", output), command);
            assert_eq!(work.hashes[0], "4f2a9c1");
            for (hash, is_it) in [
                ("4F2A", true),
                ("4f2a9c1de0", true),
                ("4f2a9c2", false),
                ("1234567", false),
            ] {
                let is_found = Term::of_commit(hash)
                    .unwrap()
                    .iter()
                    .any(|(term, _)| term.is_among(&work.keys));
                assert_eq!(is_found, is_made && is_it, "{command}: {hash}");
            }
        }
        let keys = |tool| {
            Work::of(&call(tool, "{}", "[main 4f2a9c1] Fix"), "")
                .keys
                .len()
        };
        assert_eq!([keys("write_stdin"), keys("Read")], [1, 0]);
        assert!(Term::of_commit("HEAD").is_err());
    }
}
