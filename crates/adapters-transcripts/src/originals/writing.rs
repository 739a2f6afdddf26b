//! Writing kept files into an agent's folder. Their names may come from another machine.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use chatalog_domain::Problem;
use chatalog_ports::Original;
use chatalog_sqlite_support::platform::{self, unless_missing};
use chatalog_sqlite_support::run_blocking;
use tempfile::NamedTempFile;

/// What the written files are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// They are made durable and get the present time, since agents delete old files.
    Revive,
    /// They get their old times, which a reader may fall back on.
    Read,
}

/// Writes the files that `root` lacks, in order, and returns their paths.
pub(crate) async fn write_all(
    root: &Path,
    files: Vec<Original>,
    purpose: Purpose,
) -> Result<Vec<PathBuf>, Problem> {
    let (folder, names) = (
        root.to_owned(),
        files
            .iter()
            .map(|it| it.info.name.clone())
            .collect::<Vec<_>>(),
    );
    let paths = run(root, move || {
        names
            .iter()
            .map(|name| checked_path(&folder, name))
            .collect::<io::Result<Vec<_>>>()
    })
    .await?;
    let mut written = Vec::new();
    for (file, path) in files.iter().zip(paths) {
        if write(file, &path, purpose).await? {
            written.push(path);
        }
    }
    Ok(written)
}

/// The folder directly in `root` may be a link, since people move their history. No deeper one may.
fn checked_path(root: &Path, name: &str) -> io::Result<PathBuf> {
    let mut path = root.to_owned();
    for (depth, part) in name.split('/').enumerate() {
        let is_plain = Path::new(part)
            .components()
            .eq([Component::Normal(part.as_ref())])
            && !part.contains('\0')
            && !(cfg!(windows) && part.contains(':'));
        if !is_plain || depth > 1 && path.is_symlink() {
            return Err(io::Error::other(format!(
                "the kept name {name:?} leads out of this folder"
            )));
        }
        path.push(part);
    }
    Ok(path)
}

/// Returns `false` if `path` exists already.
async fn write(original: &Original, path: &Path, purpose: Purpose) -> Result<bool, Problem> {
    let target = path.to_owned();
    let Some((file, temporary)) = run(path, move || begin(&target))
        .await?
        .map(NamedTempFile::into_parts)
    else {
        return Ok(false);
    };
    let file = Arc::new(file);
    for page in Original::pages(0..original.info.size) {
        let (bytes, file) = (original.content.read(page).await?, Arc::clone(&file));
        run(path, move || (&*file).write_all(&bytes)).await?;
    }
    let (target, modified) = (
        path.to_owned(),
        UNIX_EPOCH + Duration::from_nanos(original.info.modified),
    );
    run(path, move || {
        match purpose {
            Purpose::Revive => file.sync_all()?,
            Purpose::Read => file.set_modified(modified)?,
        }
        drop(file);
        match temporary.persist_noclobber(&target) {
            Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            persisted => persisted?,
        }
        let folder = target.parent().filter(|_| purpose == Purpose::Revive);
        folder.map_or(Ok(()), platform::sync_dir).and(Ok(true))
    })
    .await
}

/// The temporary name is fixed, so that the next attempt removes what a kill left.
fn begin(path: &Path) -> io::Result<Option<NamedTempFile>> {
    if unless_missing(path.symlink_metadata())?.is_some() {
        return Ok(None);
    }
    platform::create_private_parent(path)?;
    let name = format!(".{:x}.chatalog.tmp", crate::digest::digest(path));
    unless_missing(fs::remove_file(path.with_file_name(&name)))?;
    tempfile::Builder::new()
        .prefix(&name)
        .rand_bytes(0)
        .tempfile_in(path.with_file_name(""))
        .map(Some)
}

/// Runs `work` on a blocking thread, and attributes any error to `path`.
pub(crate) async fn run<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Problem> {
    let done = run_blocking(work)
        .await
        .unwrap_or_else(|stopped| Err(io::Error::other(stopped)));
    done.map_err(|error| Problem::new(path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leads_out_of_the_folder() {
        let root = tempfile::tempdir().unwrap();
        for name in [
            "../a",
            "/a",
            "p/../../a",
            "p//a",
            "p/./a",
            "p/",
            "",
            "p/a\0",
        ] {
            assert!(checked_path(root.path(), name).is_err(), "{name}");
        }
        assert_eq!(
            checked_path(root.path(), "p/a").unwrap(),
            root.path().join("p").join("a")
        );
    }

    #[cfg(unix)]
    #[test]
    fn only_the_top_folder_may_be_a_link() {
        let (root, moved) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(moved.path(), root.path().join("projects")).unwrap();
        std::os::unix::fs::symlink(root.path(), moved.path().join("link")).unwrap();
        assert!(checked_path(root.path(), "projects/shop/s.jsonl").is_ok());
        assert!(checked_path(root.path(), "projects/link/s.jsonl").is_err());
    }
}
