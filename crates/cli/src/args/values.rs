//! Values that several commands take.

use std::path::{self, Path};

use chatalog::FolderUri;

use crate::error::{Failure, Result};

/// The help for an argument that names a session.
pub(super) const SESSION: &str = "A session's URI, a link, or the start or end of its id";

pub(super) fn from_one(text: &str) -> std::result::Result<usize, &'static str> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or("expected a whole number, 1 or more")
}

/// Agents record a folder's real path. One that no longer exists is taken as it is written.
pub(crate) fn folder(given: &Path) -> Result<FolderUri> {
    let parse = |path: &Path| FolderUri::try_from(path);
    let folder = match given.canonicalize() {
        Ok(real) => parse(&real),
        Err(_) => parse(given).or_else(|cause| parse(&path::absolute(given).map_err(|_| cause)?)),
    };
    folder.map_err(Failure::Workspace)
}
