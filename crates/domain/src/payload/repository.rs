//! The Git and GitHub state of a session.

use std::iter::Sum;

use serde::{Deserialize, Serialize};
use validator::{Validate, ValidationError};

use crate::limits::{NAME_CHARS, PULL_REQUESTS, URI_CHARS};

/// The state of a Git repository.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct GitState {
    /// The branch that is checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub branch: Option<String>,
    /// The branch that `branch` started from.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub base_branch: Option<String>,
    /// The remote branch that `branch` tracks.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub upstream_branch: Option<String>,
    /// Commits that the upstream branch lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<u32>,
    /// Commits that only the upstream branch has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<u32>,
    /// Files with changes that are not committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncommitted_changes: Option<u32>,
    /// Whether a commit is checked out instead of a branch.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub detached_head: bool,
}

/// A session's links to GitHub.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct GitHubState {
    /// The repository's owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub owner: Option<String>,
    /// The repository's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[validate(length(min = 1, max = NAME_CHARS))]
    pub repo: Option<String>,
    /// The linked pull requests, latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[validate(length(max = PULL_REQUESTS), custom(function = "check_urls"))]
    pub pull_request_urls: Vec<String>,
    /// The state of the latest pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request_state: Option<PullRequestState>,
    /// The linked issues.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[validate(length(max = PULL_REQUESTS), custom(function = "check_urls"))]
    pub issue_urls: Vec<String>,
}

/// The state of a pull request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum PullRequestState {
    /// Neither merged nor closed.
    Open,
    /// Closed without being merged.
    Closed,
    /// Merged.
    Merged,
}

fn check_urls(urls: &[String]) -> Result<(), ValidationError> {
    let is_url = |url: &String| url.contains("://") && url.len() as u64 <= URI_CHARS;
    let valid = urls.iter().all(is_url);
    valid.then_some(()).ok_or(ValidationError::new("url"))
}

/// How a session's work was last merged or submitted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
#[non_exhaustive]
pub enum SourceControl {
    /// The work was merged locally.
    #[non_exhaustive]
    Merge {
        /// The merge commit.
        commit: String,
    },
    /// The work was submitted as a pull request.
    PullRequest,
}

impl SourceControl {
    /// A local merge with this commit.
    pub fn merge(commit: impl Into<String>) -> Self {
        let commit = commit.into();
        Self::Merge { commit }
    }
}

impl Validate for SourceControl {
    fn validate(&self) -> Result<(), validator::ValidationErrors> {
        let mut errors = validator::ValidationErrors::new();
        if matches!(self, Self::Merge { commit } if !(1..=NAME_CHARS).contains(&(commit.len() as u64)))
        {
            errors.add("commit", ValidationError::new("length"));
            return Err(errors);
        }
        Ok(())
    }
}

/// How many files and lines were changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Validate)]
#[serde(default)]
#[non_exhaustive]
pub struct Changes {
    /// Files created, edited or removed.
    pub files: u32,
    /// Lines added.
    pub additions: u32,
    /// Lines removed.
    pub deletions: u32,
}

impl Changes {
    /// The given totals.
    pub fn new(files: u32, additions: u32, deletions: u32) -> Self {
        Self {
            files,
            additions,
            deletions,
        }
    }

    /// Whether nothing was changed.
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

impl Sum for Changes {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |total, more| Self {
            files: total.files.saturating_add(more.files),
            additions: total.additions.saturating_add(more.additions),
            deletions: total.deletions.saturating_add(more.deletions),
        })
    }
}
