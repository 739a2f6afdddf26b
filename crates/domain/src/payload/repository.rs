//! What a session did to its repository.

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
    /// Its pull requests, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[validate(length(max = PULL_REQUESTS), custom(function = "check_urls"))]
    pub pull_request_urls: Vec<String>,
}

fn check_urls(urls: &[String]) -> Result<(), ValidationError> {
    let is_url = |url: &String| url.contains("://") && url.len() as u64 <= URI_CHARS;
    let valid = urls.iter().all(is_url);
    valid.then_some(()).ok_or(ValidationError::new("url"))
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
